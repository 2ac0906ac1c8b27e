find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)

# LLVM's headers alone. The worker links LLVM's archives; the plugin borrows its host's LLVM.
add_library(kiln_llvm_headers INTERFACE)
target_include_directories(kiln_llvm_headers SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})

add_subdirectory(job)
add_subdirectory(compiler)
add_subdirectory(worker)
add_subdirectory(pool)
add_subdirectory(cache)
add_subdirectory(service)
