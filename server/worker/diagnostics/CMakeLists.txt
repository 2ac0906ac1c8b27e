add_library(kiln_diagnostics STATIC diagnostics.cc remarks.cc transcript.cc)
target_link_libraries(kiln_diagnostics PUBLIC kiln_job kiln_llvm_headers)
