add_library(kiln_targets STATIC assemble.cc llvm_options.cc subtargets.cc target.cc target_info.cc)
target_precompile_headers(kiln_targets PRIVATE
  <absl/status/statusor.h> <kiln/v1/service.pb.h> <llvm/IR/DiagnosticInfo.h>
  <llvm/IR/IntrinsicInst.h> <llvm/IR/Module.h> <llvm/Support/FormatVariadic.h>
  <llvm/Target/TargetMachine.h>)

# LLVM's name for each target. Its folder has that name in lower case.
set(back_ends AMDGPU RISCV)
foreach(back_end ${back_ends})
  string(TOLOWER ${back_end} folder)
  add_subdirectory(${folder})
endforeach()

# llvm-config names the archives without the shared libraries that LLVM's CMake targets add.
execute_process(
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-config --link-static --libfiles
          ${back_ends} debuginfodwarf irreader linker lto option passes
  OUTPUT_VARIABLE archives OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(archives)
list(FILTER archives EXCLUDE REGEX "Polly")
foreach(name lldELF lldCommon LLVMDTLTO)
  list(APPEND archives ${LLVM_LIBRARY_DIR}/lib${name}.a)
endforeach()
target_link_libraries(kiln_targets
  PUBLIC kiln_diagnostics
  PRIVATE ${archives} -l:libz.a -l:libzstd.a)

# amdgpu/hsaco.cc explains it.
set(unused_back_ends ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM unused_back_ends ${back_ends})
foreach(back_end ${unused_back_ends})
  foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
    target_link_options(kiln_targets INTERFACE
      -Wl,--defsym=LLVMInitialize${back_end}${part}=KilnUnusedTarget)
  endforeach()
endforeach()
