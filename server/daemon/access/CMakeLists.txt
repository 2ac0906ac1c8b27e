add_library(kiln_access STATIC access.cc local_user.cc tls.cc tokens.cc)
target_link_libraries(kiln_access PUBLIC kiln_telemetry kiln_grpc)
