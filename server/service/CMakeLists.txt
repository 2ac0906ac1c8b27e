# spdlog is used as headers alone, so that kilnd needs no C++ library at run time.
find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)

add_executable(kilnd
  admin_service.cc compiler_service.cc daemon.cc dispatcher.cc flags.cc flights.cc grpc_status.cc
  job_log.cc listener.cc main.cc stall_watch.cc)
target_compile_definitions(kilnd PRIVATE SPDLOG_FMT_EXTERNAL FMT_HEADER_ONLY)
target_link_libraries(kilnd PRIVATE
  kiln_cache kiln_pool kiln_stubs CLI11::CLI11 -l:libgrpc++_reflection.a)
kiln_program(kilnd)
add_dependencies(kilnd kiln-worker)
