add_library(kiln_cache STATIC
  disk_store.cc entry.cc key.cc memory_store.cc record_store.cc result_cache.cc shared_check.cc
  shared_readers.cc shared_store.cc signed_entry.cc usage.cc write_behind.cc)
target_link_libraries(kiln_cache PUBLIC kiln_remote PRIVATE -l:libzstd.a)
