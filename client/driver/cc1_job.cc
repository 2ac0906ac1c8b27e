#include "client/driver/cc1_job.h"

#include <algorithm>
#include <map>

#include "absl/strings/numbers.h"
#include "client/driver/front_end_flags.h"
#include "client/support/targets.h"
#include "proto/common/text.h"

namespace kiln::cc {
namespace {

using v1::CodegenOptions;
using v1::Pipeline;

template <typename Enum>
using Names = std::map<std::string_view, Enum>;

// Sets a field to the value that `name` stands for, and says whether there is one.
template <typename Message, typename Enum>
bool Choose(Message& message, void (Message::*set)(Enum), std::string_view name,
            const Names<Enum>& names) {
  const auto found = names.find(name);
  if (found != names.end()) (message.*set)(found->second);
  return found != names.end();
}

// Gathers the flags that reach the back end. It starts from cc1's defaults, not the driver's.
class BackEndFlags {
 public:
  explicit BackEndFlags(SplitJob& job)
      : job_(job),
        target_(*job.request.mutable_target()),
        pipeline_(*job.request.mutable_pipeline()),
        codegen_(*job.request.mutable_codegen()) {
    pipeline_.set_vectorize_loops(false);
    pipeline_.set_vectorize_slp(false);
    codegen_.set_addrsig(false);
    codegen_.set_tls_descriptors(false);
    codegen_.set_emulated_tls(false);
  }

  // Each Take method returns whether it knows the flag.
  bool Take(const std::string& flag) { return TakeSwitch(flag) || TakeSetting(flag); }

  bool Take(const std::string& flag, const std::string& value) {
    if (flag == "-triple") {
      target_.set_triple(ToUtf8(value));
    } else if (flag == "-target-cpu") {
      if (!value.starts_with("generic-rv")) target_.set_cpu(ToUtf8(value));
    } else if (flag == "-target-abi") {
      target_.set_abi(ToUtf8(value));
    } else if (flag == "-target-feature") {
      TakeFeature(value);
    } else if (flag == "-mrelocation-model") {
      return Choose(codegen_, &CodegenOptions::set_relocation_model, value,
                    {{"static", CodegenOptions::STATIC}, {"pic", CodegenOptions::PIC}});
    } else if (flag == "-mllvm") {
      // The server checks these. The version has a flag of its own too.
      if (!value.starts_with("--amdhsa-code-object-version="))
        codegen_.add_llvm_options(ToUtf8(value));
    } else if (flag == "-split-dwarf-file") {
      codegen_.set_split_dwarf_file(ToUtf8(value));
      return codegen_.split_dwarf_file() == value;
    } else if (flag == "-split-dwarf-output") {
      job_.dwo = value;
    } else if (flag == "-o") {
      job_.object = value;
    } else if (flag == "-x") {
      is_opencl_ = value == "cl" || value == "clcpp";
      return is_opencl_ || value == "c" || value == "c++" || value == "hip" ||
             value == "cpp-output" || value == "c++-cpp-output" || value == "hip-cpp-output";
    } else {
      return false;
    }
    return true;
  }

  void Finish() {
    if (pipeline_.level() == Pipeline::LEVEL_UNSPECIFIED)
      pipeline_.set_level(is_opencl_ ? Pipeline::O2 : Pipeline::O0);
    codegen_.set_call_site_info(describes_variables_ && pipeline_.level() != Pipeline::O0 &&
                                TargetHas(target_.triple(), &TargetFamily::describes_call_sites));
  }

 private:
  void TakeFeature(const std::string& feature) {
    if (!TargetHas(target_.triple(), &TargetFamily::lists_unused_extensions) ||
        feature.starts_with('+') || feature == "-relax" || feature.starts_with("-unaligned-"))
      target_.add_features(ToUtf8(feature));
  }

  bool TakeSwitch(const std::string& flag) {
    using C = CodegenOptions;
    static const std::map<std::string_view, std::pair<void (C::*)(bool), bool>> codegen_switches = {
        {"-enable-tlsdesc", {&C::set_tls_descriptors, true}},
        {"-femulated-tls", {&C::set_emulated_tls, true}},
        {"-ffunction-sections", {&C::set_function_sections, true}},
        {"-fdata-sections", {&C::set_data_sections, true}},
        {"-fno-unique-section-names", {&C::set_unique_section_names, false}},
        {"-faddrsig", {&C::set_addrsig, true}},
        {"-fno-use-init-array", {&C::set_init_array, false}},
        {"-fno-zero-initialized-in-bss", {&C::set_zeros_in_bss, false}},
        {"-fstack-size-section", {&C::set_stack_size_section, true}},
        {"-msave-temp-labels", {&C::set_keep_local_labels, true}},
        {"--crel", {&C::set_crel, true}}};
    static const std::map<std::string_view, std::pair<void (Pipeline::*)(bool), bool>>
        pipeline_switches = {{"-vectorize-loops", {&Pipeline::set_vectorize_loops, true}},
                             {"-vectorize-slp", {&Pipeline::set_vectorize_slp, true}},
                             {"-funroll-loops", {&Pipeline::set_unroll_loops, true}},
                             {"-fno-unroll-loops", {&Pipeline::set_unroll_loops, false}},
                             {"-discard-value-names", {&Pipeline::set_discard_value_names, true}}};
    if (const auto codegen = codegen_switches.find(flag); codegen != codegen_switches.end()) {
      (codegen_.*codegen->second.first)(codegen->second.second);
    } else if (const auto pipeline = pipeline_switches.find(flag);
               pipeline != pipeline_switches.end()) {
      (pipeline_.*pipeline->second.first)(pipeline->second.second);
    } else if (flag == "-w") {
      job_.ignores_warnings = true;
    } else {
      return false;
    }
    return true;
  }

  bool TakeSetting(std::string_view flag) {
    using C = CodegenOptions;
    if (flag.starts_with("-O")) {
      return Choose(pipeline_, &Pipeline::set_level, flag.substr(2),
                    {{"0", Pipeline::O0},
                     {"1", Pipeline::O1},
                     {"g", Pipeline::O1},
                     {"2", Pipeline::O2},
                     {"3", Pipeline::O3},
                     {"fast", Pipeline::O3},
                     {"s", Pipeline::OS},
                     {"z", Pipeline::OZ}});
    }
    const std::string_view name = flag.substr(0, flag.find('=') + 1);
    const std::string value(flag.substr(name.size()));
    if (name == "-mcmodel=")
      return Choose(codegen_, &C::set_code_model, value,
                    {{"small", C::SMALL}, {"medium", C::MEDIUM}, {"large", C::LARGE}});
    if (name == "-ffp-contract=") {
      return Choose(codegen_, &C::set_fp_fusion, value,
                    {{"off", C::STANDARD},
                     {"on", C::STANDARD},
                     {"fast-honor-pragmas", C::STANDARD},
                     {"fast", C::FAST}});
    }
    if (name == "-debugger-tuning=")
      return Choose(codegen_, &C::set_debugger_tuning, value, {{"gdb", C::GDB}, {"lldb", C::LLDB}});
    if (name == "--compress-debug-sections=") {
      return Choose(codegen_, &C::set_debug_compression, value,
                    {{"none", C::UNCOMPRESSED}, {"zlib", C::ZLIB}, {"zstd", C::ZSTD}});
    }
    if (name == "-fveclib=")
      return Choose(pipeline_, &Pipeline::set_vector_library, value,
                    {{"none", Pipeline::NO_VECTOR_LIBRARY}, {"SLEEF", Pipeline::SLEEF}});
    if (name == "-debug-info-kind=") {
      describes_variables_ = !value.starts_with("line-");
      return true;
    }
    uint32_t number = 0;
    if (!absl::SimpleAtoi(value, &number)) return false;
    if (name == "-falign-loops=") codegen_.set_loop_alignment(number);
    if (name == "-mcode-object-version=") target_.set_code_object_version(number);
    return name == "-falign-loops=" || name == "-mcode-object-version=";
  }

  SplitJob& job_;
  v1::Target& target_;
  Pipeline& pipeline_;
  CodegenOptions& codegen_;
  bool is_opencl_ = false;
  bool describes_variables_ = false;
};

std::string ValueOf(const Command& job, std::string_view flag) {
  const auto found = std::ranges::find(job, flag);
  return found == job.end() || found + 1 == job.end() ? "" : found[1];
}

}  // namespace

std::variant<SplitJob, Local> Split(const Command& job, LlvmOptions llvm_options) {
  constexpr std::string_view kGenerating[] = {"-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc"};
  const auto action = std::ranges::find_first_of(job, kGenerating);
  if (job.size() < 2 || job[1] != "-cc1" || action == job.end()) return NoCompile();
  if (FindTarget(ValueOf(job, "-triple")) == nullptr) return OtherTarget();

  // cc1 would replace it by words that nobody has checked, even where it is a flag's value.
  if (std::ranges::any_of(job, [](const std::string& word) { return word.starts_with('@'); }))
    return Unsupported("argument that starts with @");

  SplitJob split;
  std::vector<size_t> withheld;
  BackEndFlags back_end(split);
  // The program comes first, and the source last.
  for (size_t i = 1; i + 1 < job.size(); ++i) {
    const std::string& flag = job[i];
    if (&flag == &*action || back_end.Take(flag)) continue;
    if (back_end.Take(flag, job[i + 1])) {
      if (flag == "-mllvm" && llvm_options == LlvmOptions::kForRequestAlone) withheld.push_back(i);
      ++i;
    } else if (const std::optional<int> values = FrontEndFlagValues(flag)) {
      i += *values;
    } else {
      return Unsupported(flag == "-x" ? "language " + job[i + 1]
                                      : "flag " + flag.substr(0, flag.find('=')));
    }
  }
  back_end.Finish();
  split.source = job.back();
  if (*action != "-emit-obj") return Unsupported("flag " + *action);
  if (split.dwo.empty() != split.request.codegen().split_dwarf_file().empty())
    return Unsupported("flag -gsplit-dwarf=single");
  // A local compile might have to read it again, or write there after this one has.
  if (std::error_code error; !std::filesystem::is_regular_file(split.source, error) ||
                             split.object == "-" || ValueOf(job, "-dependency-file") == "-") {
    return Unsupported("source or output is not a file");
  }

  split.front_end = job;
  split.front_end[action - job.begin()] = "-emit-llvm";
  for (auto at = withheld.rbegin(); at != withheld.rend(); ++at)
    split.front_end.erase(split.front_end.begin() + *at, split.front_end.begin() + *at + 2);
  // The order of uses can change the code. The last -o wins.
  split.front_end.insert(split.front_end.end(),
                         {"-emit-llvm-uselists", "-disable-llvm-passes", "-o", "-"});
  return split;
}

}  // namespace kiln::cc
