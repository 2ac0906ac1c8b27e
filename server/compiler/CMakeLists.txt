add_library(kiln_compiler STATIC
  assemble.cc capabilities.cc check_instrumentation.cc check_module.cc
  compilation.cc device_controls.cc diagnostics.cc
  emit.cc hsaco.cc
  kernel_metadata.cc link_libraries.cc llvm_options.cc measure.cc occupancy_limits.cc parse.cc
  pass_setup.cc pass_times.cc pipeline.cc remarks.cc reporter.cc subtargets.cc target.cc
  target_amdgpu.cc target_machine.cc target_riscv.cc text_positions.cc thin_lto.cc triple.cc)
target_precompile_headers(kiln_compiler PRIVATE
  <absl/status/statusor.h> <kiln/v1/service.pb.h> <llvm/IR/DiagnosticInfo.h>
  <llvm/IR/IntrinsicInst.h> <llvm/IR/Module.h> <llvm/Support/FormatVariadic.h>
  <llvm/Target/TargetMachine.h>)

# llvm-config names the archives without the shared libraries that LLVM's CMake targets add.
set(back_ends AMDGPU RISCV)
execute_process(
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-config --link-static --libfiles
          ${back_ends} debuginfodwarf irreader linker lto option passes
  OUTPUT_VARIABLE archives OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(archives)
list(FILTER archives EXCLUDE REGEX "Polly")
foreach(name lldELF lldCommon LLVMDTLTO)
  list(APPEND archives ${LLVM_LIBRARY_DIR}/lib${name}.a)
endforeach()
target_link_libraries(kiln_compiler
  PUBLIC kiln_job kiln_llvm_headers
  PRIVATE kiln_passes ${archives} -l:libz.a -l:libzstd.a)

# hsaco.cc explains both.
target_link_options(kiln_compiler INTERFACE -Wl,--wrap=open)
set(unused_back_ends ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM unused_back_ends ${back_ends})
foreach(back_end ${unused_back_ends})
  foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
    target_link_options(kiln_compiler INTERFACE
      -Wl,--defsym=LLVMInitialize${back_end}${part}=KilnUnusedTarget)
  endforeach()
endforeach()
