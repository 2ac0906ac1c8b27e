add_library(kiln_pool STATIC fork.cc pool.cc process.cc spares.cc warm_parent.cc)
target_link_libraries(kiln_pool PUBLIC kiln_queue)
