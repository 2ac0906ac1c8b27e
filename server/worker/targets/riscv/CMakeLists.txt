target_sources(kiln_targets PRIVATE isa.cc riscv.cc)
