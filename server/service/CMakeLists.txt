# spdlog is used as headers alone. Debian has prometheus-cpp and CivetWeb only as shared libraries.
find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)
find_library(PROMETHEUS_CORE prometheus-cpp-core REQUIRED)
find_library(CIVETWEB civetweb REQUIRED)

add_executable(kilnd
  acceptor.cc access.cc admin_service.cc bounded_inflate.cc compiler_service.cc config_file.cc daemon.cc dispatcher.cc
  exchange.cc flags.cc flights.cc grpc_status.cc incremental_job.cc job_log.cc listener.cc local_user.cc log.cc
  main.cc metrics.cc monitor.cc readings.cc resources.cc secrets.cc setting_values.cc
  settings.cc stall_watch.cc
  tls.cc tokens.cc unit_lanes.cc)
target_compile_definitions(kilnd PRIVATE SPDLOG_FMT_EXTERNAL FMT_HEADER_ONLY)
# bounded_inflate.h explains it.
set(decompress _Z19grpc_msg_decompress26grpc_compression_algorithmP17grpc_slice_bufferS1_)
set_source_files_properties(bounded_inflate.cc PROPERTIES
  COMPILE_DEFINITIONS KILN_GRPC_DECOMPRESS="${decompress}")
target_link_options(kilnd PRIVATE -Wl,--wrap=${decompress})
target_link_libraries(kilnd PRIVATE
  kiln_ulimits  kiln_cache kiln_pool kiln_stubs CLI11::CLI11 -l:libgrpc++_reflection.a
  ${PROMETHEUS_CORE} ${CIVETWEB})
kiln_program(kilnd SHARED_RUNTIME)
# The worker has one thread, so a daemon under ThreadSanitizer borrows the ordinary one.
if(NOT KILN_SANITIZE STREQUAL thread)
  add_dependencies(kilnd kiln-worker)
endif()
