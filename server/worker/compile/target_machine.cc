#include "server/worker/compile/target_machine.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/TargetRegistry.h"
#include "server/job/job.h"
#include "server/worker/compile/emit.h"
#include "server/worker/diagnostics/errors.h"
#include "server/worker/targets/target_info.h"

namespace kiln {
namespace {

using v1::CodegenOptions;

llvm::CodeGenOptLevel Level(const v1::CompileRequest& job) {
  const v1::Pipeline::Level own = job.codegen().level();
  switch (own != v1::Pipeline::LEVEL_UNSPECIFIED ? own : job.pipeline().level()) {
    case v1::Pipeline::O0:
      return llvm::CodeGenOptLevel::None;
    case v1::Pipeline::O1:
      return llvm::CodeGenOptLevel::Less;
    case v1::Pipeline::O3:
      return llvm::CodeGenOptLevel::Aggressive;
    default:
      return llvm::CodeGenOptLevel::Default;
  }
}

std::optional<llvm::CodeModel::Model> CodeModel(const CodegenOptions& options,
                                                const llvm::Module& module) {
  switch (options.code_model()) {
    case CodegenOptions::SMALL:
      return llvm::CodeModel::Small;
    case CodegenOptions::MEDIUM:
      return llvm::CodeModel::Medium;
    case CodegenOptions::LARGE:
      return llvm::CodeModel::Large;
    default:
      return module.getCodeModel();
  }
}

llvm::Reloc::Model RelocationModel(const v1::CompileRequest& job, const llvm::Module& module) {
  const CodegenOptions& options = job.codegen();
  const llvm::Triple& triple = module.getTargetTriple();
  const bool pic_by_default =
      !job.target().as_linker() &&
      (triple.isOSLinux() || triple.isOSFuchsia() || triple.isOSHaiku() || triple.isOSOpenBSD());
  const bool pic =
      options.relocation_model() == CodegenOptions::RELOCATION_MODEL_UNSPECIFIED
          ? TargetInfo::Of(triple).facts.is_always_pic ||
                module.getPICLevel() != llvm::PICLevel::NotPIC ||
                (pic_by_default && CodeModel(options, module) != llvm::CodeModel::Large)
          : options.relocation_model() == CodegenOptions::PIC;
  return pic ? llvm::Reloc::PIC_ : llvm::Reloc::Static;
}

// clang's -fno-pic lets the module assume that what it declares is near. No back end undoes that.
bool WasBuiltWithoutPic(const llvm::Module& module) {
  return module.getPICLevel() == llvm::PICLevel::NotPIC &&
         llvm::any_of(module.globals(), [](const llvm::GlobalVariable& global) {
           return global.isDeclaration() && global.isDSOLocal() && global.hasDefaultVisibility();
         });
}

llvm::DebuggerKind Debugger(CodegenOptions::DebuggerTuning tuning) {
  switch (tuning) {
    case CodegenOptions::LLDB:
      return llvm::DebuggerKind::LLDB;
    case CodegenOptions::SCE:
      return llvm::DebuggerKind::SCE;
    case CodegenOptions::DBX:
      return llvm::DebuggerKind::DBX;
    default:
      return llvm::DebuggerKind::GDB;
  }
}

llvm::DebugCompressionType Compression(CodegenOptions::DebugCompression compression) {
  switch (compression) {
    case CodegenOptions::ZLIB:
      return llvm::DebugCompressionType::Zlib;
    case CodegenOptions::ZSTD:
      return llvm::DebugCompressionType::Zstd;
    default:
      return llvm::DebugCompressionType::None;
  }
}

llvm::TargetOptions Options(const Target& target, const v1::CompileRequest& job) {
  const CodegenOptions& codegen = job.codegen();
  const llvm::Triple& triple = target.triple;
  llvm::TargetOptions options;
  options.EnableTLSDESC =
      codegen.has_tls_descriptors() ? codegen.tls_descriptors() : triple.hasDefaultTLSDESC();
  options.EmulatedTLS =
      codegen.has_emulated_tls() ? codegen.emulated_tls() : triple.hasDefaultEmulatedTLS();
  options.FunctionSections = codegen.function_sections();
  options.DataSections = codegen.data_sections();
  options.UniqueSectionNames = codegen.unique_section_names();
  options.EmitAddrsig =
      codegen.has_addrsig() ? codegen.addrsig() : !triple.isAndroid() && !triple.isOSNetBSD();
  options.UseInitArray = codegen.init_array();
  options.NoZerosInBSS = !codegen.zeros_in_bss();
  options.LoopAlignment = codegen.loop_alignment();
  options.EmitStackSizeSection = codegen.stack_size_section();
  options.AllowFPOpFusion = codegen.fp_fusion() == CodegenOptions::FAST
                                ? llvm::FPOpFusion::Fast
                                : llvm::FPOpFusion::Standard;
  options.EmitCallSiteInfo = codegen.call_site_info();
  options.DebuggerTuning = Debugger(codegen.debugger_tuning());
  options.SeparateNamedSections = codegen.separate_named_sections();
  options.ForceDwarfFrameSection = codegen.force_dwarf_frame();
  options.DebugStrictDwarf = codegen.strict_dwarf();
  if (codegen.stack_usage()) options.StackUsageOutput = StackUsageCapture::kFileName;
  if (job.pipeline().vector_library() == v1::Pipeline::SLEEF) {
    options.VecLib = llvm::VectorLibrary::SLEEFGNUABI;
  }

  const v1::AssemblerOptions& asked = codegen.assembler();
  options.DisableIntegratedAS = asked.external();
  options.BinutilsVersion = llvm::TargetMachine::parseBinutilsVersion(asked.binutils_version());
  llvm::MCTargetOptions& assembler = options.MCOptions;
  assembler.ABIName = target.abi;
  assembler.MCRelaxAll = asked.relax_all();
  assembler.MCNoExecStack = asked.no_exec_stack();
  assembler.MCFatalWarnings = asked.fatal_warnings();
  assembler.MCNoWarn = asked.no_warnings();
  assembler.AsmVerbose = !asked.terse();
  assembler.PreserveAsmComments = !asked.drop_comments();
  assembler.MCUseDwarfDirectory = asked.no_dwarf_directory()
                                      ? llvm::MCTargetOptions::DisableDwarfDirectory
                                      : llvm::MCTargetOptions::EnableDwarfDirectory;
  assembler.Dwarf64 = codegen.dwarf64();
  assembler.SplitDwarfFile = codegen.split_dwarf_file();
  assembler.CompressDebugSections = Compression(codegen.debug_compression());
  assembler.MCSaveTempLabels = codegen.keep_local_labels();
  assembler.Crel = codegen.crel();
  return options;
}

// The settings that an architecture's back end would ignore or abort on.
absl::Status CheckApplicable(const llvm::Triple& triple, const v1::CompileRequest& job,
                             const llvm::Module& module) {
  const auto model = CodeModel(job.codegen(), module);
  if (const auto stated = module.getCodeModel(); stated && stated != model) {
    return Rejected(
        "the module was built for another code model than the request's; rebuild it with clang's "
        "-mcmodel, or leave the code model out of the request");
  }
  const TargetInfo& info = TargetInfo::Of(triple);
  const CodegenOptions& codegen = job.codegen();
  for (const llvm::StringRef option : codegen.llvm_options()) {
    if (llvm::any_of(TargetInfo::All(), [&](const TargetInfo* other) {
          return other != &info && option.ltrim('-').starts_with(other->facts.option_prefix);
        })) {
      return WrongRequest("the LLVM option '{0}' is not for {1}; leave it out", option,
                          triple.getArchName());
    }
  }
  // In a ThinLTO job, the linker has decided what is near.
  if (codegen.relocation_model() == CodegenOptions::PIC && !info.facts.is_always_pic &&
      WasBuiltWithoutPic(module) && CountInputs(job, v1::Input::THINLTO_INDEX) == 0) {
    return Rejected(
        "the module was built with -fno-pic, so its code cannot be made position-independent; "
        "rebuild it with -fPIC");
  }
  if (job.emit() == v1::Output::HSACO && info.HsacoLinker() == nullptr) {
    return WrongRequest("an hsaco is an AMDGPU code object, but the target is {0}; emit an object",
                        triple.str());
  }
  return info.CheckSettings(job, triple, RelocationModel(job, module), model);
}

}  // namespace

absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> CreateTargetMachine(
    const Target& target, const v1::CompileRequest& job, const llvm::Module& module) {
  RETURN_IF_ERROR(CheckApplicable(target.triple, job, module));
  TargetInfo::Of(target.triple).SetLlvmOptions(target);
  return std::unique_ptr<llvm::TargetMachine>(
      Architecture(target.triple)
          .target()
          .createTargetMachine(target.triple, target.cpu, llvm::join(target.features, ","),
                               Options(target, job), RelocationModel(job, module),
                               CodeModel(job.codegen(), module), Level(job)));
}

}  // namespace kiln
