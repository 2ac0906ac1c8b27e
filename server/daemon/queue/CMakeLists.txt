add_library(kiln_queue STATIC queue.cc shares.cc)
target_link_libraries(kiln_queue PUBLIC kiln_job)
