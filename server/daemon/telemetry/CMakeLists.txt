# spdlog is used as headers alone. Debian has prometheus-cpp and CivetWeb only as shared libraries.
find_package(spdlog REQUIRED)
find_library(PROMETHEUS_CORE prometheus-cpp-core REQUIRED)
find_library(CIVETWEB civetweb REQUIRED)

add_library(kiln_telemetry STATIC gauges.cc job_log.cc log.cc metrics.cc monitor.cc)
target_compile_definitions(kiln_telemetry PRIVATE SPDLOG_FMT_EXTERNAL FMT_HEADER_ONLY)
target_link_libraries(kiln_telemetry
  PUBLIC kiln_cache kiln_pool PRIVATE kiln_grpc ${PROMETHEUS_CORE} ${CIVETWEB})
