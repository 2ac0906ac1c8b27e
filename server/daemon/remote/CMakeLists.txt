# libcurl is loaded when it is needed, as curl.h says, so only its header is used here.
find_package(CURL REQUIRED)
add_library(kiln_remote STATIC
  curl.cc http_store.cc redis_store.cc s3_store.cc server.cc store.cc stream.cc web_store.cc)
target_include_directories(kiln_remote SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
target_link_libraries(kiln_remote PUBLIC kiln_job PRIVATE -l:libhiredis.a -l:libre2.a)
