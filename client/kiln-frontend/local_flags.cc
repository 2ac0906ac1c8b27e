#include "client/kiln-frontend/local_flags.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/JSON.h"

namespace kiln::frontend {
namespace {

using llvm::StringRef;

struct Setting {
  bool is_set;
  // How the flags that set it begin, with spaces between. The first stands in if the command has
  // none of them, as when a configuration file sets it.
  StringRef flags;
};

std::optional<Local> FirstSet(llvm::ArrayRef<Setting> settings, Words words) {
  const auto* found =
      llvm::find_if(settings, [](const Setting& setting) { return setting.is_set; });
  if (found == settings.end()) return std::nullopt;
  std::string typed;
  for (const StringRef word : words) {
    const auto sets_it = [&](StringRef flag) {
      return word.starts_with(flag) || word.contains(("," + flag).str()) ||
             word.starts_with(("-Xclang=" + flag).str());
    };
    if (llvm::any_of(llvm::split(found->flags, ' '), sets_it)) typed += (" " + word).str();
  }
  return Unsupported("flag" + (typed.empty() ? " " + found->flags.split(' ').first.str() : typed));
}

// These leave nothing for a pass of clang's to do.
bool HasSanitizerPass(const clang::LangOptions& language) {
  using Kind = clang::SanitizerKind;
  constexpr clang::SanitizerMask kFrontEnds = Kind::Undefined | Kind::Integer | Kind::Nullability |
                                              Kind::ImplicitConversion | Kind::FloatDivideByZero |
                                              Kind::Vptr | Kind::CFI | Kind::CFICastStrict |
                                              Kind::Leak | Kind::SafeStack | Kind::ShadowCallStack;
  return static_cast<bool>(language.Sanitize.Mask & ~kFrontEnds);
}

}  // namespace

std::optional<Local> WhyOnlyClang(const Job& job, Words words) {
  namespace action = clang::frontend;
  const clang::FrontendOptions& front = job.invocation->getFrontendOpts();
  const clang::CodeGenOptions& code = job.invocation->getCodeGenOpts();
  const bool is_known_action =
      llvm::is_contained({action::EmitObj, action::EmitAssembly, action::EmitBC, action::EmitLLVM,
                          action::PrintPreprocessedInput, action::GenerateModuleInterface},
                         front.ProgramAction);
  if (!is_known_action) return Unsupported("a step that is not a compile");
  if (std::string error; !llvm::TargetRegistry::lookupTarget(
          llvm::Triple(job.invocation->getTargetOpts().Triple), error))
    return Unsupported("host is another machine");
  const auto has = [&](StringRef flag) {
    return llvm::any_of(words, [&](StringRef word) { return word.starts_with(flag); });
  };
  return FirstSet(
      {{!front.Plugins.empty() || !front.AddPluginActions.empty(), "-fplugin -load -add-plugin"},
       {!code.PassPlugins.empty(), "-fpass-plugin"},
       // These tell of the compiler's own run.
       {job.invocation->getHeaderSearchOpts().Verbose != 0, "-v --verbose"},
       {!front.TimeTracePath.empty(), "-ftime-trace"},
       {code.TimePasses || code.TimePassesStatsFile, "-ftime-report -stats-file-timers"},
       {front.ShowStats || !front.StatsFile.empty(), "-save-stats -print-stats -stats-file"},
       {has("-fproc-stat-report"), "-fproc-stat-report"},
       {has("-gen-reproducer"), "-gen-reproducer"},
       {front.ShowHelp || front.ShowVersion || front.PrintSupportedCPUs ||
            front.PrintSupportedExtensions || front.PrintEnabledExtensions,
        "-help -version -print- --print-"},
       {front.FixAndRecompile || !front.ASTMergeFiles.empty() || front.EmitSymbolGraph ||
            front.UseClangIRPipeline,
        "-fixit-recompile -ast-merge -emit-symbol-graph -fclangir"}},
      words);
}

std::optional<Local> WhyNotCarried(const clang::CompilerInvocation& invocation, Words words) {
  using Options = clang::CodeGenOptions;
  const Options& code = invocation.getCodeGenOpts();
  const clang::LangOptions& language = invocation.getLangOpts();
  const clang::FrontendOptions& front = invocation.getFrontendOpts();
  const bool is_source = front.Inputs[0].getKind().getLanguage() != clang::Language::LLVM_IR;
  const bool is_bitcode = front.ProgramAction == clang::frontend::EmitBC;
  using llvm::driver::VectorLibrary;
  return FirstSet(
      {{HasSanitizerPass(language), "-fsanitize="},
       {code.hasSanitizeCoverage(), "-fsanitize-coverage -fsanitize="},
       {code.hasSanitizeBinaryMetadata(), "-fexperimental-sanitize-metadata"},
       {code.SanitizeSkipHotCutoffs.getAllScaled(1'000'000) || code.AllowRuntimeCheckSkipHotCutoff,
        "-fsanitize-skip-hot-cutoff -fallow-runtime-check-skip-hot-cutoff"},
       {!code.CoverageNotesFile.empty() || !code.CoverageDataFile.empty(),
        "--coverage -coverage -ftest-coverage -fprofile-arcs"},
       {code.hasProfileInstr(), "-fprofile-generate -fprofile-instr -fcs-profile-generate"},
       {!code.ProfileInstrumentUsePath.empty(), "-fprofile-use -fprofile-instr-use"},
       {!code.SampleProfileFile.empty(), "-fprofile-sample-use -fauto-profile"},
       {!code.MemoryProfileOutput.empty() || !code.MemoryProfileUsePath.empty(),
        "-fmemory-profile"},
       {code.PseudoProbeForProfiling != 0, "-fpseudo-probe-for-profiling"},
       {code.DebugInfoForProfiling != 0, "-fdebug-info-for-profiling"},
       {code.DiagnosticsWithHotness != 0, "-fdiagnostics-show-hotness"},
       // LLVM has no place for that format in an ELF object, and says so.
       {code.OptRecordFormat == "bitstream", "-fsave-optimization-record=bitstream"},
       {code.FatLTO != 0, "-ffat-lto-objects"},
       {code.UnifiedLTO != 0, "-funified-lto"},
       {(code.PrepareForLTO || code.PrepareForThinLTO) && !is_bitcode, "-flto -foffload-lto"},
       {!code.ThinLTOIndexFile.empty(), "-fthinlto-index"},
       {!code.ThinLinkBitcodeFile.empty(), "-fthin-link-bitcode"},
       {code.LinkBitcodePostopt != 0, "-mlink-builtin-bitcode-postopt"},
       {language.HIPStdPar != 0, "--hipstdpar"},
       {language.ObjCAutoRefCount != 0, "-fobjc-arc"},
       {code.DisableLLVMPasses != 0, "-disable-llvm-"},
       {code.DebugPassManager || !code.DebugPass.empty(), "-fdebug-pass -mdebug-pass"},
       {code.VerifyEach || code.EnableDIPreservationVerify, "-llvm-verify-each -fverify-debuginfo"},
       {code.getAssignmentTrackingMode() != Options::AssignmentTrackingOpts::Enabled,
        "-fexperimental-assignment-tracking"},
       // Bitcode does not hold the numbers that make the names of later values unique.
       {is_source && !code.DiscardValueNames && front.ProgramAction != clang::frontend::EmitObj,
        "-fno-discard-value-names"},
       {!code.LimitFloatPrecision.empty(), "-flimited-precision -mlimit-float-precision"},
       {language.getThreadModel() != clang::LangOptions::ThreadModelKind::POSIX, "-mthread-model"},
       {!code.FloatABI.empty(), "-mfloat-abi"},
       {code.getExceptionHandling() != Options::ExceptionHandlingKind::None,
        "-fsjlj-exceptions -fseh-exceptions -fdwarf-exceptions -fwasm-exceptions -exception-model"},
       {code.getEmitDwarfUnwind() != llvm::EmitDwarfUnwindType::Default, "-femit-dwarf-unwind"},
       {code.EmitSFrameUnwind != 0, "--gsframe"},
       {code.EmitCodeView != 0, "-gcodeview"},
       {code.BBAddrMap || (!code.BBSections.empty() && code.BBSections != "none"),
        "-fbasic-block-"},
       {code.SplitMachineFunctions != 0, "-fsplit-machine-functions"},
       {code.PartitionStaticDataSections != 0, "-fpartition-static-data-sections"},
       {code.CallGraphSection != 0, "-fexperimental-call-graph-section"},
       {code.XRayInstrumentFunctions && !code.XRayFunctionIndex, "-fno-xray-function-index"},
       {code.HotPatch || code.JMCInstrument, "-fms-hotpatch -fjmc"},
       {code.OutputAsmVariant != 3, "--output-asm-variant"},
       {!llvm::is_contained({VectorLibrary::NoLibrary, VectorLibrary::SLEEF}, code.getVecLib()),
        "-fveclib"},
       {code.CodeModel == "tiny" || code.CodeModel == "kernel", "-mcmodel"},
       {code.RelocationModel != llvm::Reloc::Static && code.RelocationModel != llvm::Reloc::PIC_,
        "-mrelocation-model -fropi -frwpi -mdynamic-no-pic"},
       // A request holds these as UTF-8.
       {!llvm::json::isUTF8(code.SplitDwarfFile), "-gsplit-dwarf"}},
      words);
}

}  // namespace kiln::frontend
