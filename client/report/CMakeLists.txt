add_subdirectory(page)

kiln_generate_proto(formats ${PROJECT_SOURCE_DIR} client/report/budget.proto
  client/report/output/page.proto client/report/report.proto client/report/output/sarif.proto)
add_library(kiln_report STATIC ${formats}
  budget.cc build.cc call_graph.cc call_stacks.cc commands.cc comparison.cc findings.cc module.cc
  saved_replies.cc sizes.cc survey.cc
  gate/gate.cc gate/program_gate.cc
  output/changes.cc output/document.cc output/listings.cc output/page.cc output/program_tables.cc
  output/records.cc output/sarif.cc output/side_by_side.cc output/source_files.cc output/summary.cc)
target_precompile_headers(kiln_report PRIVATE
  <filesystem> <absl/status/statusor.h> <absl/strings/str_cat.h> <kiln/v1/response.pb.h>)
set_source_files_properties(${formats} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
target_link_libraries(kiln_report PUBLIC kiln_support kiln_binary)
