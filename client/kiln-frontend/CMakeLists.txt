kiln_generate_proto(protocol ${PROJECT_SOURCE_DIR} client/kiln-frontend/snapshots/runner.proto)
add_executable(kiln-frontend ${protocol}
  attributes.cc build.cc cc1.cc editor.cc job_runner.cc local_flags.cc main.cc observer.cc
  parent.cc plan.cc repeatable.cc replay.cc request.cc served_job.cc
  snapshots/holder.cc snapshots/key.cc snapshots/main_file.cc snapshots/points.cc
  snapshots/runner.cc snapshots/shelf.cc snapshots/supervisor.cc)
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
  kiln_answers kiln_snapshot_folder ${archives} -l:libz.a -l:libzstd.a -l:libseccomp.a)

# kiln_wrap(FILE MACRO SYMBOL_PART...): FILE takes the calls of a function of clang's or LLVM's,
# whose symbol it knows as MACRO.
function(kiln_wrap file macro)
  string(CONCAT symbol ${ARGN})
  set_property(SOURCE ${file} APPEND PROPERTY COMPILE_DEFINITIONS ${macro}="${symbol}")
  target_link_options(kiln-frontend PRIVATE -Wl,--wrap=${symbol})
endfunction()

kiln_wrap(cc1.cc KILN_EMIT_BACKEND_OUTPUT
  _ZN5clang17emitBackendOutputERNS_16CompilerInstanceERNS_14CodeGenOptionsEN4llvm9StringRefEPNS4_
  6ModuleENS_13BackendActionENS4_18IntrusiveRefCntPtrINS4_3vfs10FileSystemEEESt10unique_ptrINS4_
  17raw_pwrite_streamESt14default_deleteISE_EEPNS_15BackendConsumerE)
kiln_wrap(attributes.cc KILN_ADD_TARGET
  _ZN5clang7CodeGen13CodeGenModule27GetCPUAndFeaturesAttributesENS_10GlobalDeclERN4llvm
  11AttrBuilderEb)
kiln_wrap(attributes.cc KILN_MERGE_ATTRIBUTES
  _ZN5clang7CodeGen40mergeDefaultFunctionDefinitionAttributesERN4llvm8FunctionERKNS_
  14CodeGenOptionsERKNS_11LangOptionsERKNS_13TargetOptionsEb)
kiln_wrap(snapshots/main_file.cc KILN_CREATE_FILE
  _ZN4llvm9DIBuilder10createFileENS_9StringRefES1_St8optionalINS_6DIFile12ChecksumInfoIS1_EEES2_
  IS1_E)
set_source_files_properties(snapshots/main_file.cc PROPERTIES COMPILE_OPTIONS -fno-access-control)
set_source_files_properties(snapshots/main_file.cc ${protocol} PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON)

# observer.cc stands before the C library.
foreach(call access chdir fopen fopen64 getenv ioctl isatty localtime lstat mkdir open opendir
        readlink realpath rename stat)
  target_link_options(kiln-frontend PRIVATE -Wl,--wrap=${call})
endforeach()
kiln_program(kiln-frontend TUNED)
