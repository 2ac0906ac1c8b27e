#include "client/kiln/compile_flags.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "proto/common/duration.h"
#include "proto/common/text.h"

namespace kiln {
namespace {

using v1::CodegenOptions;
using v1::Pipeline;

// Adds flags that each set a field of one message, under one heading of the help.
template <typename Message>
class Binder {
 public:
  Binder(CLI::App& command, Message* message, std::string group)
      : command_(command), message_(message), group_(std::move(group)) {}

  CLI::Option* Text(const std::string& name, const char* type, std::string* (Message::*field)(),
                    const std::string& help) {
    const auto set = [message = message_, field](const std::string& text) {
      *(message->*field)() = ToUtf8(text);
    };
    return Finish(command_.add_option_function<std::string>(name, set, help), type);
  }

  // May be repeated, and each value may be a comma-separated list.
  void List(const std::string& name, const char* type,
            google::protobuf::RepeatedPtrField<std::string>* (Message::*field)(),
            const std::string& help) {
    const auto add = [message = message_, field](const std::vector<std::string>& lists) {
      for (const std::string& list : lists) {
        for (const absl::string_view item : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
          (message->*field)()->Add(ToUtf8(std::string(absl::StripAsciiWhitespace(item))));
        }
      }
    };
    command_.add_option_function<std::vector<std::string>>(name, add, help)
        ->allow_extra_args(false)
        ->type_name(type)
        ->group(group_);
  }

  void Number(const std::string& name, void (Message::*set)(uint32_t), const std::string& help) {
    Finish(command_.add_option_function<uint32_t>(name, std::bind_front(set, message_), help), "N");
  }

  // The flag sets the field to `value`.
  void Switch(const std::string& name, void (Message::*set)(bool), bool value,
              const std::string& help) {
    command_.add_flag_callback(name, std::bind_front(set, message_, value), help)->group(group_);
  }

  // --NAME and --no-NAME.
  void Toggle(const std::string& name, void (Message::*set)(bool), const std::string& help) {
    Switch("--" + name, set, true, help);
    Switch("--no-" + name, set, false, "-fno-" + name);
  }

  template <typename Enum>
  void Choice(const std::string& name, void (Message::*set)(Enum),
              const std::vector<std::pair<std::string, Enum>>& choices, const std::string& help) {
    const std::string names = absl::StrJoin(
        choices, "|", [](std::string* out, const auto& choice) { *out += choice.first; });
    const auto choose = [=, message = message_](const std::string& text) {
      for (const auto& [choice, value] : choices) {
        if (choice == text) return (message->*set)(value);
      }
      throw CLI::ValidationError(name, "'" + text + "' is not one of " + names);
    };
    Finish(command_.add_option_function<std::string>(name, choose, help), names);
  }

 private:
  // As in clang, the last of a repeated flag wins.
  CLI::Option* Finish(CLI::Option* option, const std::string& type) {
    return option->take_last()->type_name(type)->group(group_);
  }

  CLI::App& command_;
  Message* message_;
  std::string group_;
};

void AddTargetFlags(CLI::App& command, v1::Target* message) {
  Binder target(command, message,
                "Target (by default, what the module says, and then what clang would)");
  target.Text("--target", "TRIPLE", &v1::Target::mutable_triple,
              "A riscv32, riscv64 or amdgcn triple");
  target.Text("--cpu", "CPU", &v1::Target::mutable_cpu,
              "A processor, or a target ID such as gfx90a:xnack+");
  target.List("--features", "LIST", &v1::Target::mutable_features,
              "As in --features=+m,+a,+f,+d,+c,+v,-relax");
  target.Text("--abi", "ABI", &v1::Target::mutable_abi, "RISC-V: lp64d, ilp32 and so on");
  target.Number("--code-object-version", &v1::Target::set_code_object_version, "AMDGPU: 4, 5 or 6");
}

void AddPipelineFlags(CLI::App& command, Pipeline* message) {
  Binder pipeline(command, message, "Optimisation");
  pipeline.Choice("-O", &Pipeline::set_level,
                  {{"0", Pipeline::O0},
                   {"1", Pipeline::O1},
                   {"2", Pipeline::O2},
                   {"3", Pipeline::O3},
                   {"s", Pipeline::OS},
                   {"z", Pipeline::OZ}},
                  "The level; the default is -O2");
  pipeline.Text("--passes", "PIPELINE", &Pipeline::mutable_passes,
                "Run these passes, written as for opt; -O then sets the back end alone");
  pipeline.Switch("--stock", &Pipeline::set_stock, true,
                  "Leave out Kiln's transforms: the output is clang's, byte for byte");
  pipeline.List("--disable-pass", "NAME", &Pipeline::mutable_disabled_passes,
                "Leave out one of Kiln's transforms");
  pipeline.Toggle("vectorize", &Pipeline::set_vectorize_loops,
                  "Vectorise loops; on at -O2, -O3 and -Os");
  pipeline.Toggle("slp-vectorize", &Pipeline::set_vectorize_slp,
                  "Vectorise straight-line code; on above -O1");
  pipeline.Toggle("unroll-loops", &Pipeline::set_unroll_loops,
                  "Unroll and interleave loops; on above -O1");
  pipeline.Choice("--vector-library", &Pipeline::set_vector_library,
                  {{"none", Pipeline::NO_VECTOR_LIBRARY}, {"sleef", Pipeline::SLEEF}}, "-fveclib");
}

void AddCodegenFlags(CLI::App& command, CodegenOptions* message) {
  using C = CodegenOptions;
  Binder codegen(command, message, "Code generation (with clang's spelling)");
  codegen.Choice("--relocation-model", &C::set_relocation_model,
                 {{"static", C::STATIC}, {"pic", C::PIC}}, "-fno-pic, -fPIC");
  codegen.Choice("--code-model", &C::set_code_model,
                 {{"medlow", C::SMALL}, {"medany", C::MEDIUM}, {"large", C::LARGE}}, "-mcmodel");
  codegen.Switch("--tls-descriptors", &C::set_tls_descriptors, true, "-mtls-dialect=desc");
  codegen.Switch("--emulated-tls", &C::set_emulated_tls, true, "-femulated-tls");
  codegen.Switch("--function-sections", &C::set_function_sections, true, "-ffunction-sections");
  codegen.Switch("--data-sections", &C::set_data_sections, true, "-fdata-sections");
  codegen.Switch("--no-unique-section-names", &C::set_unique_section_names, false,
                 "-fno-unique-section-names");
  codegen.Switch("--no-addrsig", &C::set_addrsig, false, "-fno-addrsig");
  codegen.Switch("--no-init-array", &C::set_init_array, false, "-fno-use-init-array");
  codegen.Switch("--no-zeros-in-bss", &C::set_zeros_in_bss, false, "-fno-zero-initialized-in-bss");
  codegen.Number("--align-loops", &C::set_loop_alignment, "-falign-loops");
  codegen.Switch("--stack-size-section", &C::set_stack_size_section, true, "-fstack-size-section");
  codegen.Choice("--fp-fusion", &C::set_fp_fusion, {{"standard", C::STANDARD}, {"fast", C::FAST}},
                 "-ffp-contract=on, fast");
  codegen.Switch("--call-site-info", &C::set_call_site_info, true,
                 "Describe call sites' parameters for debuggers");
  codegen.Choice("--debugger-tuning", &C::set_debugger_tuning,
                 {{"gdb", C::GDB}, {"lldb", C::LLDB}, {"sce", C::SCE}, {"dbx", C::DBX}},
                 "-ggdb, -glldb, -gsce, -gdbx");
  codegen.Choice("--compress-debug", &C::set_debug_compression,
                 {{"none", C::UNCOMPRESSED}, {"zlib", C::ZLIB}, {"zstd", C::ZSTD}}, "-gz");
  codegen.Switch("--keep-local-labels", &C::set_keep_local_labels, true, "-Wa,-L");
  codegen.Switch("--crel", &C::set_crel, true, "-Wa,--crel");
  codegen.List("--mllvm", "OPTION", &C::mutable_llvm_options,
               "-mllvm, as in --mllvm=-inline-threshold=500");
}

void AddRemarkFlags(CLI::App& command, CompileFlags& flags, std::string& all_kinds) {
  constexpr char kGroup[] = "Remarks";
  using v1::RemarkOptions;
  command
      .add_option("--remarks", all_kinds, "Print remarks of every kind from the passes that match")
      ->type_name("REGEX")
      ->group(kGroup);
  Binder remarks(command, flags.settings.mutable_remarks(), kGroup);
  remarks.Text("--remarks-passed", "REGEX", &RemarkOptions::mutable_passed, "-Rpass");
  remarks.Text("--remarks-missed", "REGEX", &RemarkOptions::mutable_missed, "-Rpass-missed");
  remarks.Text("--remarks-analysis", "REGEX", &RemarkOptions::mutable_analysis, "-Rpass-analysis");
  remarks.Number("--max-remarks", &RemarkOptions::set_limit,
                 "Print at most this many; the default is 10000");
  command
      .add_option("--save-remarks", flags.results.remarks_yaml,
                  "Save the remarks as LLVM's YAML; without a filter, all of them")
      ->type_name("PATH")
      ->group(kGroup);
}

// What follows from several flags together.
void ApplyImpliedFlags(CompileFlags& flags, std::string all_kinds) {
  v1::RemarkOptions& remarks = *flags.settings.mutable_remarks();
  ResultFlags& results = flags.results;
  results.print_remarks =
      !(all_kinds + remarks.passed() + remarks.missed() + remarks.analysis()).empty();
  remarks.set_yaml(!results.remarks_yaml.empty());
  if (remarks.yaml() && !results.print_remarks) {
    all_kinds = ".*";
    if (!results.json) remarks.set_limit(0);
  }
  for (std::string* filter :
       {remarks.mutable_passed(), remarks.mutable_missed(), remarks.mutable_analysis()}) {
    if (filter->empty()) *filter = ToUtf8(all_kinds);
  }
  if (flags.settings.time_passes() && !results.json) results.statistics = true;
}

}  // namespace

void AddResultFlags(CLI::App& command, ResultFlags& flags) {
  command
      .add_option("-o,--output", flags.output,
                  "The output file, a folder, or - for standard output")
      ->type_name("PATH");
  command.add_flag("--stats", flags.statistics, "Print times, sizes and each kernel's resources");
  command.add_flag("--json", flags.json,
                   "Print the reply, less the code, as JSON; one line each for several inputs");
  const auto set_timeout = [&flags](const std::string& text) {
    const auto timeout = ParseDuration(text);
    if (!timeout || timeout->count() == 0)
      throw CLI::ValidationError("--timeout",
                                 "'" + text + "' is not a duration such as 30s or 10m");
    flags.timeout = std::chrono::ceil<std::chrono::milliseconds>(*timeout);
  };
  command
      .add_option_function<std::string>("--timeout", set_timeout,
                                        "Stop a compile after this long; the default is 1h")
      ->type_name("TIME");
}

void AddCompileFlags(CLI::App& command, CompileFlags& flags) {
  using v1::CompileRequest;
  using v1::Output;
  command.add_option("INPUT", flags.inputs, "LLVM IR, as text or bitcode; - is standard input")
      ->required()
      ->type_name("");
  AddResultFlags(command, flags.results);

  flags.settings.set_emit(Output::OBJECT);
  Binder request(command, &flags.settings, "Options");
  request.Choice("--emit", &CompileRequest::set_emit,
                 {{"obj", Output::OBJECT},
                  {"asm", Output::ASSEMBLY},
                  {"llvm-ir", Output::LLVM_IR},
                  {"llvm-bc", Output::LLVM_BITCODE},
                  {"hsaco", Output::HSACO}},
                 "What to write; the default is obj");
  command
      .add_option("--link", flags.libraries,
                  "Link what the module needs from a device library; may be repeated")
      ->allow_extra_args(false)
      ->type_name("LIBRARY");
  request.Switch("--time-passes", &CompileRequest::set_time_passes, true,
                 "Add the time of each pass to the statistics");
  request.Switch("--text-positions", &CompileRequest::set_text_positions, true,
                 "Give positions in the IR's own text, in place of its debug information");
  request.Choice("--priority", &CompileRequest::set_priority,
                 {{"batch", CompileRequest::BATCH}, {"interactive", CompileRequest::INTERACTIVE}},
                 "An interactive job goes before batch jobs in the queue");
  request.Switch("--incremental", &CompileRequest::set_incremental, true,
                 "Compile only the functions that no earlier request has");
  request.Switch("--search", &CompileRequest::set_search, true,
                 "Try many settings on each function, for the smallest code or the least scratch");
  command
      .add_option("--force-setting", *flags.settings.mutable_forced_setting(),
                  "With --search: give every function this one setting, and measure nothing")
      ->needs("--search")
      ->type_name("NAME");
  request.Switch("--no-cache", &CompileRequest::set_no_cache, true,
                 "Compile afresh, and store nothing");
  command
      .add_option("--split-dwarf", flags.results.split_dwarf,
                  "Write most debug information to this .dwo file")
      ->type_name("PATH");
  command
      .add_option("--save-reproducer", flags.results.reproducer,
                  "Save the whole request, for `kiln replay`")
      ->type_name("PATH");
  command
      .add_option("-j,--jobs", flags.jobs,
                  "Inputs in flight at once; the default follows the server's workers")
      ->type_name("N");

  AddTargetFlags(command, flags.settings.mutable_target());
  AddPipelineFlags(command, flags.settings.mutable_pipeline());
  const auto all_kinds = std::make_shared<std::string>();
  AddRemarkFlags(command, flags, *all_kinds);
  AddCodegenFlags(command, flags.settings.mutable_codegen());
  command.callback([&flags, all_kinds] { ApplyImpliedFlags(flags, *all_kinds); });
}

}  // namespace kiln
