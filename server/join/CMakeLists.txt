add_library(kiln_join STATIC
  amdgpu_notes.cc join.cc joined_object.cc settle_symbols.cc unwind_table.cc)
target_link_libraries(kiln_join PUBLIC kiln_base kiln_llvm_headers PRIVATE kiln_options)
