add_executable(kiln-frontend
  build.cc cc1.cc editor.cc job_runner.cc local_flags.cc main.cc observer.cc parent.cc plan.cc
  repeatable.cc replay.cc request.cc served_job.cc)
target_precompile_headers(kiln-frontend PRIVATE
  <clang/Driver/Compilation.h> <clang/Driver/Driver.h> <clang/Frontend/CompilerInvocation.h>
  <client/driver/front_end.pb.h> <llvm/IR/Module.h>)

# Kiln's back ends finish what the service declines, and this machine's has the host half of HIP.
set(back_ends ${KILN_BACK_ENDS} ${LLVM_NATIVE_ARCH})
list(REMOVE_DUPLICATES back_ends)
list(TRANSFORM back_ends REPLACE "(.+)" "KILN_BACK_END(\\1)" OUTPUT_VARIABLE calls)
list(JOIN calls "" calls)
set_source_files_properties(main.cc PROPERTIES COMPILE_DEFINITIONS "KILN_BACK_ENDS=${calls}")

kiln_llvm_archives(archives ${back_ends} coverage frontenddriver frontendhlsl frontendopenmp
  irreader linker lto option passes plugins windowsdriver)
foreach(name CodeGen Frontend Driver Options Serialization Parse Sema APINotes Analysis
        AnalysisLifetimeSafety ASTMatchers Edit AST Lex Basic Support)
  list(APPEND archives ${LLVM_LIBRARY_DIR}/libclang${name}.a)
endforeach()
target_link_libraries(kiln-frontend PRIVATE
  kiln_answers ${archives} -l:libz.a -l:libzstd.a -l:libseccomp.a)

# cc1.cc takes the place of clang's back end, and observer.cc stands before the C library.
string(CONCAT emit _ZN5clang17emitBackendOutputERNS_16CompilerInstanceERNS_14CodeGenOptionsEN4llvm
  9StringRefEPNS4_6ModuleENS_13BackendActionENS4_18IntrusiveRefCntPtrINS4_3vfs10FileSystemEEE
  St10unique_ptrINS4_17raw_pwrite_streamESt14default_deleteISE_EEPNS_15BackendConsumerE)
set_source_files_properties(cc1.cc PROPERTIES
  COMPILE_DEFINITIONS KILN_EMIT_BACKEND_OUTPUT="${emit}")
foreach(call ${emit} access chdir fopen fopen64 getenv ioctl isatty localtime lstat mkdir open
        opendir readlink realpath rename stat)
  target_link_options(kiln-frontend PRIVATE -Wl,--wrap=${call})
endforeach()
kiln_program(kiln-frontend)
