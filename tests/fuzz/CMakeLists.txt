# kiln_fuzzer(NAME SOURCES FILE... LIBRARIES TARGET...): fuzz_NAME, from NAME.cc. SOURCES are the
# parser's own files, which are built again with coverage and sanitizers. The rest is linked as it
# ships, so a fuzzer needs no build folder of its own.
function(kiln_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  set(sanitize -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  list(TRANSFORM arg_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)

  add_library(fuzzed_${name} OBJECT ${arg_SOURCES})
  # clang-tidy would check these files twice.
  set_target_properties(fuzzed_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(fuzzed_${name} PUBLIC ${sanitize} -O1 -gline-tables-only)
  target_link_options(fuzzed_${name} PUBLIC ${sanitize})
  target_link_libraries(fuzzed_${name} PUBLIC kiln_options ${arg_LIBRARIES})

  add_executable(fuzz_${name} ${name}.cc)
  target_link_libraries(fuzz_${name} PRIVATE fuzzed_${name})
endfunction()

kiln_fuzzer(cache_entries
  SOURCES server/daemon/cache/entry.cc server/daemon/cache/signed_entry.cc
  LIBRARIES kiln_cache)
kiln_fuzzer(worker_frames
  SOURCES proto/common/frames.cc server/job/job.cc
  LIBRARIES kiln_job)
kiln_fuzzer(thin_lto_jobs
  SOURCES client/kiln-dtlto/bitcode_block.cc client/kiln-dtlto/canonical_index.cc
          client/kiln-dtlto/job_file.cc
  LIBRARIES kiln_messages kiln_llvm_headers ${LLVM_LIBRARY_DIR}/libLLVMBitstreamReader.a
            ${LLVM_LIBRARY_DIR}/libLLVMSupport.a ${LLVM_LIBRARY_DIR}/libLLVMDemangle.a)
