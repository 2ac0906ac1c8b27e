add_executable(kiln-worker
  crash_handler.cc job_process.cc main.cc memory.cc sandbox.cc warm_up.cc)
target_link_libraries(kiln-worker PRIVATE kiln_incremental kiln_search -l:libseccomp.a)
kiln_program(kiln-worker TUNED)
