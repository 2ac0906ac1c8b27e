#include "server/daemon/dispatch/unit_settings.h"

#include <map>

#include "absl/strings/str_split.h"
#include "tests/unit/each_field.h"

namespace kiln {
namespace {

enum Class {
  // The daemon or the planner acts on it. Units see it through the IR or the prelude, or not at
  // all.
  kPlanner,
  // Every unit is told, and the joined object is right with it.
  kEveryUnit,
  // WholeReason refuses it.
  kWhole,
};

// A new field goes here, once you know what it does to a module that is cut. Each is classed by the
// value that SetToSomething gives it.
std::map<std::string, Class> Classes() {
  const std::tuple<Class, const char*, const char*> rows[] = {
      {kPlanner, "CompileRequest",
       "emit required_compiler_identity no_cache incremental priority text_positions "
       "local_symbols transient search forced_setting"},
      {kPlanner, "Input", "name role data"},
      {kPlanner, "Digest", "algorithm hash size_bytes"},
      {kPlanner, "Target", "triple cpu features abi code_object_version as_linker"},
      {kEveryUnit, "Pipeline",
       "stock disabled_passes vectorize_loops vectorize_slp unroll_loops vector_library "
       "discard_value_names split_lto_unit"},
      {kEveryUnit, "CodegenOptions",
       "relocation_model code_model tls_descriptors emulated_tls function_sections data_sections "
       "unique_section_names addrsig init_array zeros_in_bss loop_alignment stack_size_section "
       "fp_fusion call_site_info debugger_tuning debug_compression keep_local_labels llvm_options "
       "level single_split_dwarf"},
      {kEveryUnit, "AssemblerOptions",
       "no_exec_stack fatal_warnings no_warnings terse drop_comments no_dwarf_directory"},
      {kEveryUnit, "FrontEnd",
       "passed missed analysis last_name_suffix use_list_order measures_functions"},
      {kEveryUnit, "RemarkOptions", "passed missed analysis limit yaml"},
      {kWhole, "CompileRequest", "time_passes"},
      {kWhole, "Pipeline",
       "level passes lto merge_functions interchange_loops fuse_loops devirtualize_speculatively"},
      {kWhole, "CodegenOptions",
       "split_dwarf_file crel stack_usage separate_named_sections force_dwarf_frame strict_dwarf "
       "dwarf64"},
      {kWhole, "AssemblerOptions", "relax_all external binutils_version"},
      {kWhole, "FrontEnd", "saves_remarks"}};
  std::map<std::string, Class> classes;
  for (const auto& [kind, message, fields] : rows) {
    for (const absl::string_view field : absl::StrSplit(fields, ' '))
      classes[std::string("kiln.v1.") + message + "." + std::string(field)] = kind;
  }
  return classes;
}

Class ClassOf(v1::CompileRequest request) {
  if (request.emit() == v1::Output::KIND_UNSPECIFIED) request.set_emit(v1::Output::OBJECT);
  if (WholeReason(request) != nullptr) return kWhole;
  return SettingsOf(request).ByteSizeLong() > SettingsOf({}).ByteSizeLong() ? kEveryUnit : kPlanner;
}

TEST(UnitSettingsTest, EveryFieldIsClassedAndActsAsItsClass) {
  std::map<std::string, Class> unseen = Classes();
  v1::CompileRequest request;
  WithEachField(request, [&](const std::string& field) {
    const auto classed = unseen.extract(field);
    ASSERT_FALSE(classed.empty()) << "class " << field << " in Classes()";
    EXPECT_EQ(ClassOf(request), classed.mapped()) << field;
  });
  for (const auto& [field, kind] : unseen) ADD_FAILURE() << field << " is no longer a field";
}

TEST(UnitSettingsTest, SomeFieldsNeedTheWholeModuleForSomeValues) {
  const auto with = [](auto change) {
    v1::CompileRequest request;
    change(request);
    return ClassOf(request);
  };
  using Request = v1::CompileRequest;
  EXPECT_EQ(with([](Request& r) { r.set_emit(v1::Output::ASSEMBLY); }), kWhole);
  EXPECT_EQ(with([](Request& r) { r.add_inputs()->set_role(v1::Input::THINLTO_INDEX); }), kWhole);
  EXPECT_EQ(with([](Request& r) { r.mutable_pipeline()->set_level(v1::Pipeline::O0); }), kWhole);
  EXPECT_EQ(with([](Request& r) { r.mutable_pipeline()->set_level(v1::Pipeline::O3); }),
            kEveryUnit);
  EXPECT_EQ(with([](Request& r) { r.mutable_codegen()->add_llvm_options("-inline-threshold=9"); }),
            kWhole);
  EXPECT_EQ(with([](Request& r) {
              r.mutable_codegen()->set_debug_compression(v1::CodegenOptions::ZSTD);
            }),
            kWhole);
}

}  // namespace
}  // namespace kiln
