kiln_generate_proto(protocol ${PROJECT_SOURCE_DIR} server/job/worker.proto)
add_library(kiln_job STATIC build_id.cc job.cc outcome.cc ${protocol})
target_link_libraries(kiln_job PUBLIC kiln_messages kiln_options)
