add_library(kiln_targets STATIC assemble.cc llvm_options.cc subtargets.cc target.cc target_info.cc)
target_precompile_headers(kiln_targets PRIVATE
  <absl/status/statusor.h> <kiln/v1/service.pb.h> <llvm/IR/DiagnosticInfo.h>
  <llvm/IR/IntrinsicInst.h> <llvm/IR/Module.h> <llvm/Support/FormatVariadic.h>
  <llvm/Target/TargetMachine.h>)

# A target's folder has its back end's name, in lower case.
foreach(back_end ${KILN_BACK_ENDS})
  string(TOLOWER ${back_end} folder)
  add_subdirectory(${folder})
endforeach()

kiln_llvm_archives(archives ${KILN_BACK_ENDS} debuginfodwarf irreader linker lto option passes)
foreach(name lldELF lldCommon LLVMDTLTO)
  list(APPEND archives ${LLVM_LIBRARY_DIR}/lib${name}.a)
endforeach()
target_link_libraries(kiln_targets
  PUBLIC kiln_diagnostics
  PRIVATE kiln_kernels ${archives} -l:libz.a -l:libzstd.a)

# amdgpu/hsaco.cc explains it.
set(unused_back_ends ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM unused_back_ends ${KILN_BACK_ENDS})
foreach(back_end ${unused_back_ends})
  foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
    target_link_options(kiln_targets INTERFACE
      -Wl,--defsym=LLVMInitialize${back_end}${part}=KilnUnusedTarget)
  endforeach()
endforeach()
