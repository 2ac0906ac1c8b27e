kiln_generate_proto(tasks ${PROJECT_SOURCE_DIR} server/worker/search/tasks.proto)
add_library(kiln_search STATIC ${tasks}
  editor.cc inlining.cc outliner_fence.cc routines.cc searcher.cc switchboard.cc task_queue.cc
  task_runner.cc verdict.cc)
target_precompile_headers(kiln_search PRIVATE
  <absl/status/statusor.h> <kiln/v1/response.pb.h> <llvm/Passes/PassBuilder.h>)
target_link_libraries(kiln_search PUBLIC kiln_compile PRIVATE kiln_passes)
