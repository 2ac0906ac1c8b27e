add_library(kiln_cache STATIC disk_store.cc entry.cc key.cc result_cache.cc usage.cc)
target_link_libraries(kiln_cache PUBLIC kiln_job PRIVATE -l:libzstd.a)
