add_library(kiln_binary STATIC
  debug_information.cc disassembler.cc elf.cc files.cc kernels.cc layout.cc riscv_frames.cc
  riscv_registers.cc riscv_steps.cc)
target_precompile_headers(kiln_binary PRIVATE
  <absl/status/statusor.h> <kiln/v1/response.pb.h> <llvm/Object/ELFObjectFile.h>)

set(components debuginfodwarf object)
foreach(back_end ${KILN_BACK_ENDS})
  list(APPEND components ${back_end}disassembler)
endforeach()
kiln_llvm_archives(archives ${components})
target_link_libraries(kiln_binary
  PUBLIC kiln_messages kiln_kernels kiln_llvm_headers kiln_options
  PRIVATE ${archives} -l:libz.a -l:libzstd.a)
