target_sources(kiln_targets PRIVATE isa.cc linked_size.cc riscv.cc save_restore.cc search_settings.cc)
