cmake_minimum_required(VERSION 3.25)

# Kiln needs Clang 22 anyway, as the oracle for its tests, so it is the default compiler.
if(NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  set(CMAKE_C_COMPILER clang-22)
  set(CMAKE_CXX_COMPILER clang++-22)
endif()
set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo or Debug")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "")

project(Kiln VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_link_options(-fuse-ld=lld)

include(GNUInstallDirs)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME programs)
option(KILN_WERROR "Treat warnings in Kiln's source as errors" OFF)
option(KILN_TUNE "Lay out the programs that hold LLVM by a profile, which makes them faster" ON)

# Every target of Kiln's own source links this. Includes are spelled from the repository's root.
add_library(kiln_options INTERFACE)
target_include_directories(kiln_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(kiln_options INTERFACE KILN_VERSION="${PROJECT_VERSION}")
target_compile_options(kiln_options INTERFACE
  -Wall -Wextra -Wshadow -Wimplicit-fallthrough $<$<CXX_COMPILER_ID:Clang>:-Wthread-safety>
  $<$<BOOL:${KILN_WERROR}>:-Werror>)

set(KILN_SANITIZE "" CACHE STRING "address or thread; tests/sanitize/run uses it")
if(KILN_SANITIZE)
  add_subdirectory(tests/sanitize)
endif()

find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)

# LLVM's headers alone. The worker links LLVM's archives; the plugin borrows its host's LLVM.
add_library(kiln_llvm_headers INTERFACE)
target_include_directories(kiln_llvm_headers SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})

# LLVM's name for each of Kiln's targets.
set(KILN_BACK_ENDS AMDGPU RISCV)

# kiln_llvm_archives(VARIABLE COMPONENT...): llvm-config names the archives without the shared
# libraries that LLVM's CMake targets add.
function(kiln_llvm_archives variable)
  execute_process(
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-config --link-static --libfiles ${ARGN}
    OUTPUT_VARIABLE archives OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(archives)
  list(FILTER archives EXCLUDE REGEX "Polly")
  set(${variable} ${archives} PARENT_SCOPE)
endfunction()

add_subdirectory(proto)
add_subdirectory(server)
add_subdirectory(client)
add_subdirectory(deploy)

option(KILN_TESTS "Build the unit tests and the benchmark's driver" OFF)
if(KILN_TESTS)
  add_subdirectory(tests)
endif()
