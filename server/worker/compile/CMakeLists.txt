add_library(kiln_compile STATIC
  bound_advice.cc capabilities.cc check_instrumentation.cc check_module.cc compilation.cc
  emit.cc excerpt.cc lean.cc link_libraries.cc measure.cc parse.cc pass_setup.cc pass_times.cc
  pipeline.cc referee.cc reporter.cc target_machine.cc text_positions.cc thin_lto.cc trial.cc)
target_precompile_headers(kiln_compile REUSE_FROM kiln_targets)
target_link_libraries(kiln_compile PUBLIC kiln_targets PRIVATE kiln_passes)
