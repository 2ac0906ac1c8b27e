add_library(kiln_rpc STATIC
  acceptor.cc admin_service.cc bounded_inflate.cc compiler_service.cc exchange.cc grpc_status.cc
  listener.cc records_service.cc stall_watch.cc)
target_link_libraries(kiln_rpc PUBLIC kiln_access kiln_dispatch kiln_stubs)

# bounded_inflate.h explains it.
set(decompress _Z19grpc_msg_decompress26grpc_compression_algorithmP17grpc_slice_bufferS1_)
set_source_files_properties(bounded_inflate.cc PROPERTIES
  COMPILE_DEFINITIONS KILN_GRPC_DECOMPRESS="${decompress}")
target_link_options(kiln_rpc INTERFACE -Wl,--wrap=${decompress})
