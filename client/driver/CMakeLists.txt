# kiln_built_file(VARIABLE FILE): the initialiser of a BuiltFile, for clang_build.h.
function(kiln_built_file variable file)
  execute_process(COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-readelf --notes ${file}
    OUTPUT_VARIABLE notes COMMAND_ERROR_IS_FATAL ANY)
  if(NOT notes MATCHES "Build ID: ([0-9a-f]+)")
    message(FATAL_ERROR "${file} has no build id, by which kiln-cc must know it; use Debian's")
  endif()
  set(${variable} "{\"${file}\", \"${CMAKE_MATCH_1}\"}" PARENT_SCOPE)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endfunction()

set(so so.${LLVM_VERSION_MAJOR}.${LLVM_VERSION_MINOR})
file(REAL_PATH ${LLVM_LIBRARY_DIR}/libLLVM.so shared_llvm)
kiln_built_file(clang_program ${LLVM_TOOLS_BINARY_DIR}/clang)
kiln_built_file(clang_library ${LLVM_LIBRARY_DIR}/libclang-cpp.${so})
kiln_built_file(llvm_library ${shared_llvm})
configure_file(clang_build.h.in ${KILN_GENERATED_DIR}/client/driver/clang_build.h @ONLY)

# What kiln-frontend shares with the programs that run it.
kiln_generate_proto(protocol ${PROJECT_SOURCE_DIR}
  client/driver/front_end.proto client/driver/record.proto)
add_library(kiln_answers STATIC ${protocol} answers.cc)
target_link_libraries(kiln_answers PUBLIC kiln_messages kiln_options kiln_llvm_headers
  ${LLVM_LIBRARY_DIR}/libLLVMSupport.a ${LLVM_LIBRARY_DIR}/libLLVMDemangle.a)

add_library(kiln_driver STATIC
  front_end_process.cc linked_clang.cc process_watch.cc snapshots.cc user_command.cc)
target_link_libraries(kiln_driver PUBLIC kiln_answers kiln_support)
