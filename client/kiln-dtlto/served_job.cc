#include "client/kiln-dtlto/served_job.h"

#include <unistd.h>

#include <algorithm>

#include "client/kiln-dtlto/canonical_index.h"
#include "client/kiln-dtlto/linker_command.h"
#include "client/support/files.h"
#include "client/support/launcher.h"
#include "client/support/reply_files.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Path.h"
#include "proto/common/file_io.h"
#include "proto/common/status.h"
#include "proto/common/text.h"

namespace kiln::dtlto {
namespace {

using v1::CodegenOptions;

// Looks one of LLVM's values up in a table of the request's equivalents.
template <typename From, typename To>
std::optional<To> Translate(From value, std::initializer_list<std::pair<From, To>> table) {
  const auto* found = std::ranges::find(table, value, &std::pair<From, To>::first);
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

v1::Pipeline::Level Level(unsigned number) {
  return std::array{v1::Pipeline::O0, v1::Pipeline::O1, v1::Pipeline::O2, v1::Pipeline::O3}[number];
}

// Returns the name of an option whose value the request cannot hold, or "".
std::string SetChoices(const llvm::lto::Config& config, v1::CompileRequest& request) {
  using Relocation = std::optional<llvm::Reloc::Model>;
  using Model = std::optional<llvm::CodeModel::Model>;
  const auto relocation = Translate<Relocation, CodegenOptions::RelocationModel>(
      config.RelocModel, {{std::nullopt, CodegenOptions::RELOCATION_MODEL_UNSPECIFIED},
                          {llvm::Reloc::Static, CodegenOptions::STATIC},
                          {llvm::Reloc::PIC_, CodegenOptions::PIC}});
  if (!relocation) return "-relocation-model";
  const auto model = Translate<Model, CodegenOptions::CodeModel>(
      config.CodeModel, {{std::nullopt, CodegenOptions::CODE_MODEL_UNSPECIFIED},
                         {llvm::CodeModel::Small, CodegenOptions::SMALL},
                         {llvm::CodeModel::Medium, CodegenOptions::MEDIUM},
                         {llvm::CodeModel::Large, CodegenOptions::LARGE}});
  if (!model) return "-code-model";
  const auto library = Translate<llvm::VectorLibrary, v1::Pipeline::VectorLibrary>(
      config.Options.VecLib, {{llvm::VectorLibrary::NoLibrary, v1::Pipeline::NO_VECTOR_LIBRARY},
                              {llvm::VectorLibrary::SLEEFGNUABI, v1::Pipeline::SLEEF}});
  if (!library) return "-vector-library";
  const auto debugger = Translate<llvm::DebuggerKind, CodegenOptions::DebuggerTuning>(
      config.Options.DebuggerTuning, {{llvm::DebuggerKind::LLDB, CodegenOptions::LLDB},
                                      {llvm::DebuggerKind::SCE, CodegenOptions::SCE},
                                      {llvm::DebuggerKind::DBX, CodegenOptions::DBX}});
  request.mutable_codegen()->set_relocation_model(*relocation);
  request.mutable_codegen()->set_code_model(*model);
  request.mutable_codegen()->set_debugger_tuning(debugger.value_or(CodegenOptions::GDB));
  request.mutable_pipeline()->set_vector_library(*library);
  return "";
}

void SetRest(const LinkSettings& link, v1::CompileRequest& request) {
  const llvm::lto::Config& config = link.config;
  v1::Target& target = *request.mutable_target();
  target.set_as_linker(true);
  target.set_cpu(config.CPU);
  target.mutable_features()->Add(config.MAttrs.begin(), config.MAttrs.end());

  v1::Pipeline& pipeline = *request.mutable_pipeline();
  pipeline.set_level(Level(config.OptLevel));
  pipeline.set_vectorize_loops(config.PTO.LoopVectorization);
  pipeline.set_vectorize_slp(config.PTO.SLPVectorization);
  pipeline.set_unroll_loops(config.PTO.LoopUnrolling);
  pipeline.set_discard_value_names(config.ShouldDiscardValueNames);

  const llvm::TargetOptions& options = config.Options;
  CodegenOptions& codegen = *request.mutable_codegen();
  codegen.set_level(Level(static_cast<unsigned>(config.CGOptLevel)));
  codegen.set_addrsig(options.EmitAddrsig);
  codegen.set_function_sections(options.FunctionSections);
  codegen.set_data_sections(options.DataSections);
  codegen.set_emulated_tls(options.EmulatedTLS);
  codegen.set_tls_descriptors(options.EnableTLSDESC);
  codegen.set_stack_size_section(options.EmitStackSizeSection);
  codegen.set_call_site_info(options.EmitCallSiteInfo);
  codegen.set_crel(options.MCOptions.Crel);

  // The service refuses any other option that it does not allow, and the job then runs here.
  const llvm::StringSet<> in_fields = {"code-model",
                                       "crel",
                                       "data-sections",
                                       "debugger-tune",
                                       "emulated-tls",
                                       "enable-tlsdesc",
                                       "mattr",
                                       "mcpu",
                                       "emit-call-site-info",
                                       "function-sections",
                                       "relocation-model",
                                       "stack-size-section",
                                       "vector-library"};
  for (const llvm::StringRef option : link.llvm_options) {
    if (!in_fields.contains(option.ltrim('-').split('=').first))
      codegen.add_llvm_options(ToUtf8(option));
  }
}

absl::Status AddInputs(const Job& job, v1::CompileRequest& request) {
  ASSIGN_OR_RETURN(std::string bytes, ReadFile(job.index));
  ASSIGN_OR_RETURN(CanonicalIndex index, Canonicalize(std::move(bytes)));
  for (const auto& [path, name] : index.names) {
    v1::Input& input = *request.add_inputs();
    input.set_name(name);
    input.set_role(path == job.module ? v1::Input::MODULE : v1::Input::THINLTO_IMPORT);
    ASSIGN_OR_RETURN(*input.mutable_data(), ReadFile(path));
  }
  v1::Input& input = *request.add_inputs();
  input.set_name("index");
  input.set_role(v1::Input::THINLTO_INDEX);
  input.set_data(std::move(index.bytes));
  request.mutable_local_symbols()->Add(job.local_symbols.begin(), job.local_symbols.end());
  return absl::OkStatus();
}

// Where LLD would write the job's split DWARF, or "".
std::string DwoFileOf(const LinkSettings& link, const Job& job) {
  llvm::SmallString<128> file(link.config.DwoDir);
  if (!file.empty()) llvm::sys::path::append(file, std::to_string(job.task) + ".dwo");
  return std::string(file);
}

}  // namespace

std::optional<Local> RunOnService(const LinkSettings& link, const Job& job) {
  if (!link.local_option.empty()) return Unsupported("flag --" + link.local_option);
  v1::CompileRequest request;
  if (const std::string option = SetChoices(link.config, request); !option.empty())
    return Unsupported("flag " + option);
  SetRest(link, request);
  const std::string dwo = DwoFileOf(link, job);
  if (dwo != ToUtf8(dwo)) return Unsupported("flag --dwo_dir");
  request.mutable_codegen()->set_split_dwarf_file(dwo);
  if (const absl::Status read = AddInputs(job, request); !read.ok())
    return Unsupported("unreadable input", Explain(read));

  absl::StatusOr<v1::CompileResponse> reply = CompileForLauncher(request);
  if (reply.ok()) reply->set_module_name(ToUtf8(job.module));
  if (std::optional<Local> local = WhyUnusable(reply, LlvmVersion())) return local;
  if (link.warnings_are_fatal && !link.hides_warnings && !reply->diagnostics().empty())
    return Unsupported("back end warned", Explain(reply));

  if (std::error_code error; !dwo.empty())
    std::filesystem::create_directories(link.config.DwoDir, error);
  const absl::Status written =
      WriteOutputs(*reply, {.main = job.object, .split_dwarf = dwo}, Links::kFollow);
  if (!written.ok()) return Unsupported("cannot write the output", Explain(written));
  if (!link.hides_warnings) WriteAll(STDERR_FILENO, Explain(reply));
  return std::nullopt;
}

}  // namespace kiln::dtlto
