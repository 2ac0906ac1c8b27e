add_library(kiln_dispatch STATIC
  dispatcher.cc planned_job.cc single_flight.cc unit_executor.cc unit_settings.cc ways.cc)
target_link_libraries(kiln_dispatch PUBLIC kiln_telemetry)
