#include "server/daemon/dispatch/unit_settings.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "server/job/job.h"

namespace kiln {

const char* WholeReason(const v1::CompileRequest& job) {
  const v1::CodegenOptions& codegen = job.codegen();
  const v1::Pipeline& pipeline = job.pipeline();
  const v1::AssemblerOptions& assembler = codegen.assembler();
  const auto sets_threshold = [](const std::string& option) {
    return absl::StrContains(option, "inline") && absl::StrContains(option, "-threshold");
  };
  const std::pair<bool, const char*> reasons[] = {
      {job.emit() != v1::Output::OBJECT && job.emit() != v1::Output::HSACO,
       "only objects can be joined"},
      {!job.pipeline().passes().empty(), "it has a pipeline of its own"},
      {job.pipeline().level() == v1::Pipeline::O0, "-O0 leaves too little work to save"},
      {CountInputs(job, v1::Input::THINLTO_INDEX) > 0, "it is a ThinLTO job"},
      {job.time_passes(), "it asks for the times of passes"},
      {!codegen.split_dwarf_file().empty(), "it splits its debug information"},
      {codegen.debug_compression() != v1::CodegenOptions::DEBUG_COMPRESSION_UNSPECIFIED &&
           codegen.debug_compression() != v1::CodegenOptions::UNCOMPRESSED,
       "it compresses its debug information"},
      {codegen.crel(), "it asks for compact relocations"},
      {codegen.stack_usage(), "it asks for stack usage"},
      {job.front_end().saves_remarks(), "it saves every remark"},
      {pipeline.lto() != v1::Pipeline::NO_LTO, "it is for a link to optimise"},
      {pipeline.merge_functions() || pipeline.interchange_loops() || pipeline.fuse_loops() ||
           pipeline.devirtualize_speculatively(),
       "it adds a pass to the pipeline"},
      {codegen.dwarf64() || codegen.strict_dwarf() || codegen.force_dwarf_frame() ||
           std::ranges::count(codegen.llvm_options(), "-generate-type-units") > 0,
       "it asks for another form of debug information"},
      {codegen.separate_named_sections(), "it separates named sections"},
      {assembler.relax_all() || assembler.external() || !assembler.binutils_version().empty(),
       "it changes how the assembler works"},
      {std::ranges::any_of(codegen.llvm_options(), sets_threshold),
       "it sets an inlining threshold"}};
  const auto* found =
      std::ranges::find_if(reasons, [](const auto& reason) { return reason.first; });
  return found == std::end(reasons) ? nullptr : found->second;
}

const char* IdleReason(const v1::CompileRequest& job) {
  if (job.emit() == v1::Output::LLVM_IR || job.emit() == v1::Output::LLVM_BITCODE)
    return "its output is IR";
  if (!job.pipeline().passes().empty()) return "it has a pipeline of its own";
  if (job.pipeline().level() == v1::Pipeline::O0) return "it is not optimised";
  return CountInputs(job, v1::Input::THINLTO_INDEX) > 0 ? "it is a ThinLTO job" : nullptr;
}

v1::CompileRequest TrialSettingsOf(const v1::CompileRequest& job) {
  v1::CompileRequest settings;
  settings.set_search(true);
  *settings.mutable_pipeline() = job.pipeline();
  v1::CodegenOptions& codegen = *settings.mutable_codegen() = job.codegen();
  codegen.clear_split_dwarf_file();
  codegen.clear_single_split_dwarf();
  codegen.clear_stack_usage();
  return settings;
}

v1::CompileRequest SettingsOf(const v1::CompileRequest& job) {
  v1::CompileRequest settings;
  *settings.mutable_pipeline() = job.pipeline();
  *settings.mutable_codegen() = job.codegen();
  *settings.mutable_remarks() = job.remarks();
  if (job.has_front_end()) {
    v1::FrontEnd& front_end = *settings.mutable_front_end() = job.front_end();
    // Units have names of their own, and are always measured.
    front_end.set_last_name_suffix(0);
    front_end.clear_measures_functions();
  }
  return settings;
}

}  // namespace kiln
