add_library(kiln_passes OBJECT
  alloca_plan.cc alloca_uses.cc evl_iv.cc evl_loop.cc flatten_allocas.cc lanes.cc
  lower_strided_buffers.cc narrow_buffer_iv.cc narrow_masked_mem.cc pointer_choice.cc registry.cc
  transform.cc vector_idiom.cc)
target_link_libraries(kiln_passes PUBLIC kiln_llvm_headers PRIVATE kiln_options)

# Links no LLVM: opt and clang supply theirs when they load it.
add_library(KilnPasses MODULE plugin.cc)
target_link_libraries(KilnPasses PRIVATE kiln_passes kiln_options)
set_target_properties(KilnPasses PROPERTIES PREFIX "")
install(TARGETS KilnPasses LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
