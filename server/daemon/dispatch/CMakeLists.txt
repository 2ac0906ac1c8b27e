add_library(kiln_dispatch STATIC
  dispatcher.cc incremental_job.cc single_flight.cc unit_executor.cc unit_settings.cc)
target_link_libraries(kiln_dispatch PUBLIC kiln_telemetry)
