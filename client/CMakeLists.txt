add_library(kiln_client STATIC
  library/channel.cc library/client.cc library/compile_stream.cc library/connection.cc
  library/credentials.cc library/find_program.cc library/private_daemon.cc
  library/private_folder.cc library/tls_diagnosis.cc)
add_library(Kiln::client ALIAS kiln_client)
set_target_properties(kiln_client PROPERTIES EXPORT_NAME client)
target_compile_features(kiln_client PUBLIC cxx_std_20)
target_include_directories(kiln_client PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(kiln_client
  PUBLIC kiln_messages
  PRIVATE kiln_stubs $<BUILD_INTERFACE:kiln_options>)

# What the programs share.
add_library(kiln_snapshot_folder STATIC support/snapshot_folder.cc)
target_link_libraries(kiln_snapshot_folder PUBLIC kiln_messages kiln_options)
add_library(kiln_support STATIC
  support/ancestors.cc support/files.cc support/function_text.cc support/launcher.cc
  support/launcher_variables.cc support/local_runs.cc support/notable_remarks.cc support/outage.cc
  support/reply_files.cc support/reply_text.cc support/search_text.cc support/response_files.cc support/subprocess.cc)
target_link_libraries(kiln_support PUBLIC kiln_client kiln_options kiln_ulimits
  # A program that reads response files links LLVM's tokenizer.
  PRIVATE kiln_llvm_headers)

add_subdirectory(binary)
add_subdirectory(report)

find_package(CLI11 REQUIRED)
kiln_generate_proto(cache_report ${PROJECT_SOURCE_DIR} client/kiln/cache_report.proto)
add_executable(kiln ${cache_report}
  kiln/cache_command.cc kiln/compile_command.cc kiln/compile_flags.cc kiln/console.cc
  kiln/destinations.cc kiln/main.cc kiln/reproducer.cc
  kiln/server_commands.cc)
target_link_libraries(kiln PRIVATE kiln_support kiln_snapshot_folder CLI11::CLI11)
kiln_program(kiln)

add_executable(kiln-report kiln-report/main.cc)
target_link_libraries(kiln-report PRIVATE kiln_report CLI11::CLI11)
kiln_program(kiln-report)

add_subdirectory(driver)
add_subdirectory(kiln-frontend)

add_executable(kiln-cc
  kiln-cc/ccache.cc kiln-cc/conditions.cc kiln-cc/direct_hits.cc kiln-cc/main.cc
  kiln-cc/result_files.cc kiln-cc/saved_reply.cc kiln-cc/served_command.cc)
target_link_libraries(kiln-cc PRIVATE kiln_driver)
kiln_program(kiln-cc)

# Takes the shared LLVM that LLD uses, so that a job which runs here is compiled as LLD would.
add_executable(kiln-dtlto
  kiln-dtlto/bitcode_block.cc kiln-dtlto/canonical_index.cc kiln-dtlto/job_file.cc
  kiln-dtlto/link_settings.cc kiln-dtlto/linker_command.cc kiln-dtlto/local_job.cc
  kiln-dtlto/local_symbols.cc kiln-dtlto/main.cc kiln-dtlto/served_job.cc)
target_link_libraries(kiln-dtlto PRIVATE kiln_support kiln_llvm_headers LLVM)
kiln_program(kiln-dtlto SHARED_RUNTIME)

# Takes LLVM's LSP transport, and no compiler.
add_executable(kiln-lsp
  kiln-lsp/analysis.cc kiln-lsp/assembly_lines.cc kiln-lsp/compile_commands.cc
  kiln-lsp/front_end.cc kiln-lsp/gcc.cc kiln-lsp/listing_files.cc kiln-lsp/main.cc
  kiln-lsp/open_file.cc kiln-lsp/presentation.cc
  kiln-lsp/safe_command.cc kiln-lsp/server.cc kiln-lsp/source_text.cc)
target_compile_definitions(kiln-lsp PRIVATE KILN_LLVM_TOOLS="${LLVM_TOOLS_BINARY_DIR}")
target_link_libraries(kiln-lsp PRIVATE kiln_driver CLI11::CLI11
  ${LLVM_LIBRARY_DIR}/libLLVMSupportLSP.a)
kiln_program(kiln-lsp)

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Kiln)
write_basic_package_version_file(KilnConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS kiln_client kiln_messages kiln_stubs EXPORT KilnTargets COMPONENT dev)
install(EXPORT KilnTargets NAMESPACE Kiln:: DESTINATION ${package_dir} COMPONENT dev)
install(FILES KilnConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/KilnConfigVersion.cmake
  DESTINATION ${package_dir} COMPONENT dev)
install(DIRECTORY include/kiln TYPE INCLUDE COMPONENT dev)
