#include "client/kiln-dtlto/link_settings.h"

#include <algorithm>
#include <span>

#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/Remarks/HotnessThresholdParser.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/MemoryBuffer.h"
#include "proto/common/status.h"

namespace kiln::dtlto {
namespace {

using llvm::StringRef;
using llvm::lto::Config;

// One of LLD's options, without its dashes. "--plugin-opt=NAME" is NAME.
struct Option {
  StringRef name;
  StringRef value;
};

absl::Status Refused(const llvm::Twine& what) {
  return absl::UnimplementedError((what + "; leave it out, or link without a distributor").str());
}

// Every other option's value and every input passes for an option too, with a name that means
// nothing here.
std::vector<Option> SplitOptions(const Command& words) {
  const llvm::StringSet<> may_take_next_word = {
      "load-pass-plugin",   "mllvm",      "opt-remarks-filename",
      "opt-remarks-format", "plugin-opt", "opt-remarks-hotness-threshold",
      "opt-remarks-passes"};
  std::vector<Option> options;
  for (size_t i = 0; i < words.size(); ++i) {
    StringRef word = words[i];
    if (!word.consume_front("--") && !word.consume_front("-")) continue;
    auto [name, value] = word.split('=');
    if (may_take_next_word.contains(word) && i + 1 < words.size()) value = words[++i];
    if (name == "plugin-opt" && !value.starts_with("-")) std::tie(name, value) = value.split('=');
    options.push_back({name, value});
  }
  return options;
}

// The options that tell LLD's back end something which the service cannot be told.
using Setter = void (*)(Config&, StringRef value);
const llvm::StringMap<Setter>& LocalOptions() {
  constexpr Setter kSampleProfile = [](Config& c, StringRef file) { c.SampleProfile = file; };
  constexpr Setter kProfile = [](Config& c, StringRef file) { c.CSIRProfile = file; };
  constexpr Setter kInstrument = [](Config& c, StringRef) { c.RunCSIRInstr = true; };
  constexpr Setter kDebugPasses = [](Config& c, StringRef) { c.DebugPassManager = true; };
  static const llvm::StringMap<Setter> options = {
      {"sample-profile", kSampleProfile},
      {"lto-sample-profile", kSampleProfile},
      {"cs-profile-path", kProfile},
      {"lto-cs-profile-file", kProfile},
      {"cs-profile-generate", kInstrument},
      {"lto-cs-profile-generate", kInstrument},
      {"debug-pass-manager", kDebugPasses},
      {"lto-debug-pass-manager", kDebugPasses},
      {"lto-newpm-passes", [](Config& c, StringRef passes) { c.OptPipeline = passes; }},
      {"lto-aa-pipeline", [](Config& c, StringRef passes) { c.AAPipeline = passes; }},
      {"load-pass-plugin", [](Config& c, StringRef file) { c.PassPlugins.emplace_back(file); }},
      {"opt-remarks-filename", [](Config& c, StringRef file) { c.RemarksFilename = file; }},
      {"opt-remarks-passes", [](Config& c, StringRef passes) { c.RemarksPasses = passes; }},
      {"opt-remarks-format", [](Config& c, StringRef format) { c.RemarksFormat = format; }},
      {"opt-remarks-with-hotness", [](Config& c, StringRef) { c.RemarksWithHotness = true; }},
      {"opt-remarks-hotness-threshold",
       [](Config& c, StringRef text) {
         c.RemarksHotnessThreshold =
             llvm::expectedToOptional(llvm::remarks::parseHotnessThresholdOption(text)).value_or(0);
       }},
      {"lto-basic-block-address-map", [](Config& c, StringRef) { c.Options.BBAddrMap = true; }},
      {"lto-unique-basic-block-section-names",
       [](Config& c, StringRef) { c.Options.UniqueBasicBlockSectionNames = true; }},
  };
  return options;
}

absl::Status SetBlockSections(StringRef value, llvm::TargetOptions& options) {
  if (value.empty() || value == "labels") return absl::OkStatus();
  if (value == "all" || value == "none") {
    options.BBSections =
        value == "all" ? llvm::BasicBlockSection::All : llvm::BasicBlockSection::None;
    return absl::OkStatus();
  }
  auto list = llvm::MemoryBuffer::getFile(value);
  if (!list) return Refused("cannot read " + value + " for --lto-basic-block-sections");
  options.BBSections = llvm::BasicBlockSection::List;
  options.BBSectionsFuncListBuf = std::move(*list);
  return absl::OkStatus();
}

// The flags that the user gave in --thinlto-remote-compiler-arg.
absl::Status ReadRemoteFlags(std::span<const std::string> flags, LinkSettings& link) {
  const llvm::StringMap<const char*> as_llvm_option = {
      {"-femulated-tls", "-emulated-tls"},
      {"-mtls-dialect=desc", "-enable-tlsdesc"},
      {"-fstack-size-section", "-stack-size-section"}};
  for (auto flag = flags.begin(); flag != flags.end(); ++flag) {
    if (flag->starts_with("-Wno-")) continue;
    if (*flag == "-mllvm" && flag + 1 != flags.end()) {
      link.llvm_options.push_back(*++flag);
    } else if (as_llvm_option.contains(*flag)) {
      link.llvm_options.emplace_back(as_llvm_option.at(*flag));
    } else {
      return Refused("LLD's own ThinLTO has nothing like the remote compiler's flag " + *flag);
    }
    link.has_remote_flags = true;
  }
  return absl::OkStatus();
}

// LLD has worked out the level and whether the image is position-independent. Its other flags
// repeat its command line.
absl::Status ReadCompilerFlags(const Command& compiler, LinkSettings& link) {
  constexpr char kLastOfLlds[] = "-Wno-unused-command-line-argument";
  link.config.RelocModel = llvm::Reloc::Static;
  for (auto next = std::ranges::find(compiler, "-c"); next != compiler.end(); ++next) {
    StringRef flag = *next;
    if (flag == kLastOfLlds) return ReadRemoteFlags({next + 1, compiler.end()}, link);
    if (flag == "-O0" || flag == "-O1" || flag == "-O2" || flag == "-O3") {
      link.config.OptLevel = flag.back() - '0';
    } else if (flag == "-fpic") {
      link.config.RelocModel = llvm::Reloc::PIC_;
    } else if (flag.consume_front("--target=")) {
      link.triple = flag;
    }
  }
  return absl::OkStatus();
}

// In the order in which LLD sets them, since the last of two wins.
std::vector<std::string> LlvmOptionsOf(const std::vector<Option>& options) {
  std::vector<std::string> llvm_options;
  for (const StringRef source : {"mcpu", "plugin-opt", "mllvm"}) {
    for (const auto& [name, value] : options) {
      if (name == source) llvm_options.push_back((name == "mcpu" ? "-mcpu=" : "") + value.str());
    }
  }
  return llvm_options;
}

absl::Status ApplyLlvmOptions(const std::vector<std::string>& options, Config& config) {
  static const llvm::codegen::RegisterCodeGenFlags code_gen_flags;
  for (const std::string& option : options) {
    const char* arguments[] = {"kiln-dtlto", option.c_str()};
    if (!llvm::cl::ParseCommandLineOptions(2, arguments, "", &llvm::nulls()))
      return Refused("LLVM does not take the option " + option);
  }
  config.Options = llvm::codegen::InitTargetOptionsFromCodeGenFlags(llvm::Triple());
  config.Options.EmitAddrsig = config.Options.FunctionSections = config.Options.DataSections = true;
  config.Options.BBAddrMap = config.Options.UniqueBasicBlockSectionNames = false;
  config.CPU = llvm::codegen::getCPUStr();
  config.MAttrs = llvm::codegen::getMAttrs();
  config.CodeModel = llvm::codegen::getExplicitCodeModel();
  return absl::OkStatus();
}

// Of --NAME and --no-NAME, only the last counts.
void DropOverridden(std::vector<Option>& options) {
  llvm::StringSet<> turned_off;
  for (Option& option : llvm::reverse(options)) {
    if (option.name.starts_with("no-")) turned_off.insert(option.name.drop_front(3));
    if (turned_off.contains(option.name)) option = {};
  }
}

absl::Status ApplyLinkerOption(const Option& option, LinkSettings& link) {
  auto [name, value] = option;
  Config& config = link.config;
  if (const Setter set = LocalOptions().lookup(name)) {
    set(config, value);
    if (link.local_option.empty()) link.local_option = name;
  } else if (name == "lto-basic-block-sections") {
    link.local_option = name;
    return SetBlockSections(value, config.Options);
  } else if (name.ends_with("emit-asm") || name.ends_with("emit-llvm")) {
    return Refused("a distributor writes objects, so it cannot honour " + name);
  } else if (name == "r" || name == "relocatable") {
    // In a partial link, each module keeps its own relocation model.
    config.RelocModel = std::nullopt;
  } else if (name.consume_front("lto-CGO")) {
    config.CGOptLevel = llvm::CodeGenOpt::parseLevel(name.back()).value_or(config.CGOptLevel);
  } else if (name == "dwo_dir") {
    config.DwoDir = value;
  } else if (name.ends_with("lto-pgo-warn-mismatch")) {
    config.PGOWarnMismatch = !name.starts_with("no-");
  }
  config.DisableVerify |= name == "disable-verify";
  link.warnings_are_fatal |= name == "fatal-warnings";
  link.hides_warnings |= name == "no-warnings" || name == "w";
  link.is_cached_by_linker |= name == "thinlto-cache-dir";
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<LinkSettings>> ReadLinkSettings(const Command& linker,
                                                               const Command& compiler) {
  std::vector<Option> options = SplitOptions(linker);
  DropOverridden(options);
  auto link = std::make_unique<LinkSettings>();
  link->llvm_options = LlvmOptionsOf(options);
  RETURN_IF_ERROR(ReadCompilerFlags(compiler, *link));
  Config& config = link->config;
  RETURN_IF_ERROR(ApplyLlvmOptions(link->llvm_options, config));

  config.PTO.LoopVectorization = config.PTO.SLPVectorization = config.OptLevel > 1;
  // Even at -O0, LLD's back end works as hard as at -O2.
  config.CGOptLevel =
      config.OptLevel == 3 ? llvm::CodeGenOptLevel::Aggressive : llvm::CodeGenOptLevel::Default;
  for (const Option& option : options) RETURN_IF_ERROR(ApplyLinkerOption(option, *link));
  if (const auto model = llvm::codegen::getExplicitRelocModel()) config.RelocModel = model;
  return link;
}

}  // namespace kiln::dtlto
