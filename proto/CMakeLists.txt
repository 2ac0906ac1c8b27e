# The API, and the few helpers that both ends of the wire need.

find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)
find_package(PkgConfig REQUIRED)

# kiln_static_packages(TARGET PACKAGE...): links pkg-config packages from their archives. Loading
# gRPC's and Abseil's many shared libraries takes longer than a small compile.
function(kiln_static_packages target)
  pkg_check_modules(${target} REQUIRED ${ARGN})
  set(archives ${${target}_STATIC_LIBRARIES})
  list(REMOVE_DUPLICATES archives)
  list(REMOVE_ITEM archives dl rt m pthread atomic)
  list(TRANSFORM archives REPLACE "(.+)" "-l:lib\\1.a")
  add_library(${target} INTERFACE)
  # LLD searches archives in any order, so they need no link group.
  target_link_libraries(${target} INTERFACE ${archives})
endfunction()

kiln_static_packages(kiln_base protobuf libcrypto
  absl_cleanup absl_statusor absl_str_format absl_strings absl_time)
kiln_static_packages(kiln_grpc grpc++)

# kiln_program(TARGET [SHARED_RUNTIME] [TUNED]): how every shipped program is linked, for a quick
# start. One that loads a C++ library must share the C++ runtime with it. deploy/tuning makes the
# final form of a tuned one.
function(kiln_program target)
  target_link_options(${target} PRIVATE -no-pie -Wl,--gc-sections,--as-needed,--build-id=sha1)
  # A sanitizer can intercept only what is in a shared library.
  if(NOT KILN_SANITIZE AND NOT SHARED_RUNTIME IN_LIST ARGN)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
  endif()
  if(KILN_TUNE AND TUNED IN_LIST ARGN)
    set_target_properties(${target} PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/untuned)
    target_link_options(${target} PRIVATE -Wl,--emit-relocs,-znow)
  else()
    install(TARGETS ${target})
  endif()
endfunction()

# kiln_generate_proto(SOURCES_VARIABLE ROOT [GRPC] FILE...): files are relative to ROOT.
set(KILN_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated CACHE INTERNAL "")
file(MAKE_DIRECTORY ${KILN_GENERATED_DIR})
function(kiln_generate_proto sources root)
  cmake_parse_arguments(PARSE_ARGV 2 arg GRPC "" "")
  set(suffix pb)
  set(flags --cpp_out=${KILN_GENERATED_DIR})
  if(arg_GRPC)
    set(suffix grpc.pb)
    set(flags --grpc_out=${KILN_GENERATED_DIR} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN})
  endif()
  set(generated)
  file(GLOB api_files ${PROJECT_SOURCE_DIR}/proto/kiln/v1/*.proto)
  foreach(file ${arg_UNPARSED_ARGUMENTS})
    string(REGEX REPLACE "proto$" ${suffix} stem ${KILN_GENERATED_DIR}/${file})
    add_custom_command(OUTPUT ${stem}.cc ${stem}.h
      COMMAND ${PROTOC} -I${PROJECT_SOURCE_DIR}/proto -I${root} ${flags} ${file}
      DEPENDS ${root}/${file} ${api_files} VERBATIM)
    list(APPEND generated ${stem}.cc)
  endforeach()
  set_source_files_properties(${generated} PROPERTIES COMPILE_OPTIONS -w)
  set(${sources} ${generated} PARENT_SCOPE)
endfunction()

set(api kiln/v1/request.proto kiln/v1/response.proto kiln/v1/service.proto)
kiln_generate_proto(messages ${CMAKE_CURRENT_SOURCE_DIR} ${api})
add_library(kiln_messages STATIC ${messages}
  common/address.cc common/digest.cc common/environment.cc common/file_io.cc common/frames.cc
  common/own_folder.cc common/text.cc common/text_file.cc common/unix_socket.cc)
target_include_directories(kiln_messages SYSTEM PUBLIC $<BUILD_INTERFACE:${KILN_GENERATED_DIR}>)
# A user's program gets the shared libraries, which it may already have loaded.
target_link_libraries(kiln_messages
  PUBLIC $<BUILD_INTERFACE:kiln_base> $<INSTALL_INTERFACE:PkgConfig::KilnDependencies>
  PRIVATE $<BUILD_INTERFACE:kiln_options>)

# A program that uses it links LLVM's AMDGPU archives.
add_library(kiln_kernels STATIC common/kernel_metadata.cc common/occupancy_limits.cc)
target_link_libraries(kiln_kernels PRIVATE kiln_messages kiln_options kiln_llvm_headers)

add_library(kiln_ulimits STATIC common/ulimits.cc)
target_link_libraries(kiln_ulimits PRIVATE kiln_messages kiln_options)
target_link_options(kiln_ulimits INTERFACE
  -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=pthread_create)

kiln_generate_proto(stubs ${CMAKE_CURRENT_SOURCE_DIR} GRPC kiln/v1/service.proto)
add_library(kiln_stubs STATIC ${stubs})
target_link_libraries(kiln_stubs PUBLIC kiln_messages $<BUILD_INTERFACE:kiln_grpc>)

install(FILES ${api} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/kiln/v1 COMPONENT dev)
install(DIRECTORY ${KILN_GENERATED_DIR}/kiln TYPE INCLUDE COMPONENT dev
  FILES_MATCHING PATTERN "*.pb.h" PATTERN "*.grpc.pb.h" EXCLUDE)
