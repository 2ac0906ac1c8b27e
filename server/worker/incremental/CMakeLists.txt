add_subdirectory(ir_codec)
add_subdirectory(join)
add_subdirectory(debug)

kiln_generate_proto(units ${PROJECT_SOURCE_DIR} server/worker/incremental/units.proto)
add_library(kiln_incremental STATIC ${units}
  assembly.cc copying_emitter.cc cuttable.cc emitter.cc groups.cc late_facts.cc module_facts.cc
  planner.cc report.cc restorer.cc simplifier.cc simplifying_emitter.cc stable_names.cc symbols.cc
  unit_compiler.cc unit_module.cc unit_passes.cc unit_queue.cc)
target_precompile_headers(kiln_incremental PRIVATE
  <absl/status/statusor.h> <kiln/v1/response.pb.h> <llvm/IR/DebugInfoMetadata.h>
  <llvm/IR/Instructions.h> <llvm/IR/Module.h>)
target_link_libraries(kiln_incremental
  PUBLIC kiln_compile PRIVATE kiln_debug kiln_ir_codec kiln_join kiln_passes)
