add_executable(kiln-worker job_process.cc last_words.cc main.cc memory.cc sandbox.cc warm_up.cc)
target_link_libraries(kiln-worker PRIVATE kiln_incremental -l:libseccomp.a)
kiln_program(kiln-worker)
