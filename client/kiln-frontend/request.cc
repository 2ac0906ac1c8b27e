#include "client/kiln-frontend/request.h"

#include "clang/Basic/TargetOptions.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/Intrinsics.h"
#include "llvm/Support/Path.h"
#include "proto/common/name_suffix.h"
#include "proto/common/text.h"

namespace kiln::frontend {
namespace {

using clang::CodeGenOptions;
using llvm::StringRef;
using v1::Pipeline;
using Codegen = v1::CodegenOptions;

v1::Output::Kind OutputOf(clang::frontend::ActionKind action) {
  switch (action) {
    case clang::frontend::EmitAssembly:
      return v1::Output::ASSEMBLY;
    case clang::frontend::EmitBC:
      return v1::Output::LLVM_BITCODE;
    case clang::frontend::EmitLLVM:
      return v1::Output::LLVM_IR;
    default:
      return v1::Output::OBJECT;
  }
}

void SetTarget(const clang::TargetOptions& options, v1::Target& target) {
  target.set_triple(ToUtf8(options.Triple));
  target.set_cpu(ToUtf8(options.CPU));
  target.set_abi(ToUtf8(options.ABI));
  for (const std::string& feature : options.FeaturesAsWritten) target.add_features(ToUtf8(feature));
}

void SetPipeline(const CodeGenOptions& code, Pipeline& pipeline) {
  constexpr Pipeline::Level kForSpeed[] = {Pipeline::O0, Pipeline::O1, Pipeline::O2, Pipeline::O3};
  constexpr Pipeline::Level kForSize[] = {Pipeline::O2, Pipeline::OS, Pipeline::OZ};
  pipeline.set_level(code.OptimizationLevel == 2 ? kForSize[code.OptimizeSize]
                                                 : kForSpeed[code.OptimizationLevel]);
  pipeline.set_vectorize_loops(code.VectorizeLoop);
  pipeline.set_vectorize_slp(code.VectorizeSLP);
  pipeline.set_unroll_loops(code.UnrollLoops);
  pipeline.set_merge_functions(code.MergeFunctions);
  pipeline.set_interchange_loops(code.InterchangeLoops);
  pipeline.set_fuse_loops(code.FuseLoops);
  pipeline.set_devirtualize_speculatively(code.DevirtualizeSpeculatively);
  if (code.getVecLib() == llvm::driver::VectorLibrary::SLEEF)
    pipeline.set_vector_library(Pipeline::SLEEF);
  if (code.PrepareForLTO) pipeline.set_lto(Pipeline::FULL_LTO);
  if (code.PrepareForThinLTO) {
    pipeline.set_lto(Pipeline::THIN_LTO);
    pipeline.set_split_lto_unit(code.EnableSplitLTOUnit);
  }
}

void SetDebugging(const CodeGenOptions& code, Codegen& codegen) {
  codegen.set_call_site_info(code.EmitCallSiteInfo);
  codegen.set_split_dwarf_file(code.SplitDwarfFile);
  codegen.set_force_dwarf_frame(code.ForceDwarfFrameSection);
  codegen.set_strict_dwarf(code.DebugStrictDwarf);
  codegen.set_dwarf64(code.Dwarf64);
  const llvm::DebuggerKind debugger = code.getDebuggerTuning();
  codegen.set_debugger_tuning(debugger == llvm::DebuggerKind::LLDB  ? Codegen::LLDB
                              : debugger == llvm::DebuggerKind::SCE ? Codegen::SCE
                              : debugger == llvm::DebuggerKind::DBX ? Codegen::DBX
                                                                    : Codegen::GDB);
  if (code.getCompressDebugSections() != llvm::DebugCompressionType::None) {
    codegen.set_debug_compression(
        code.getCompressDebugSections() == llvm::DebugCompressionType::Zlib ? Codegen::ZLIB
                                                                            : Codegen::ZSTD);
  }
}

void SetAssembler(const CodeGenOptions& code, v1::AssemblerOptions& assembler) {
  assembler.set_relax_all(code.RelaxAll);
  assembler.set_no_exec_stack(code.NoExecStack);
  assembler.set_fatal_warnings(code.FatalWarnings);
  assembler.set_no_warnings(code.NoWarn);
  assembler.set_terse(!code.AsmVerbose);
  assembler.set_drop_comments(!code.PreserveAsmComments);
  assembler.set_no_dwarf_directory(code.NoDwarfDirectoryAsm);
  assembler.set_external(code.DisableIntegratedAS);
  assembler.set_binutils_version(ToUtf8(code.BinutilsVersion));
}

void SetCodegen(const clang::CompilerInvocation& invocation, Codegen& codegen) {
  const CodeGenOptions& code = invocation.getCodeGenOpts();
  codegen.set_relocation_model(code.RelocationModel == llvm::Reloc::PIC_ ? Codegen::PIC
                                                                         : Codegen::STATIC);
  codegen.set_code_model(code.CodeModel == "small"    ? Codegen::SMALL
                         : code.CodeModel == "medium" ? Codegen::MEDIUM
                         : code.CodeModel == "large"  ? Codegen::LARGE
                                                      : Codegen::CODE_MODEL_UNSPECIFIED);
  codegen.set_fp_fusion(invocation.getLangOpts().getDefaultFPContractMode() ==
                                clang::LangOptions::FPM_Fast
                            ? Codegen::FAST
                            : Codegen::STANDARD);
  codegen.set_tls_descriptors(code.EnableTLSDESC);
  codegen.set_emulated_tls(code.EmulatedTLS);
  codegen.set_function_sections(code.FunctionSections);
  codegen.set_data_sections(code.DataSections);
  codegen.set_unique_section_names(code.UniqueSectionNames);
  codegen.set_separate_named_sections(code.SeparateNamedSections);
  codegen.set_addrsig(code.Addrsig);
  codegen.set_init_array(code.UseInitArray);
  codegen.set_zeros_in_bss(!code.NoZeroInitializedInBSS);
  codegen.set_loop_alignment(code.LoopAlignment);
  codegen.set_stack_size_section(code.StackSizeSection);
  codegen.set_stack_usage(!code.StackUsageOutput.empty());
  codegen.set_keep_local_labels(code.SaveTempLabels);
  codegen.set_crel(code.Crel);
  SetDebugging(code, codegen);
  SetAssembler(code, *codegen.mutable_assembler());
}

void SetLlvmOptions(const clang::FrontendOptions& front, v1::CompileRequest& request) {
  // The service checks these.
  for (StringRef option : front.LLVMArgs) {
    if (uint32_t version = 0; option.consume_front("--amdhsa-code-object-version=") &&
                              !option.getAsInteger(10, version)) {
      request.mutable_target()->set_code_object_version(version);
    } else {
      request.mutable_codegen()->add_llvm_options(ToUtf8(option));
    }
  }
}

void SetFrontEnd(const CodeGenOptions& code, v1::FrontEnd& front_end) {
  const auto pattern = [](const CodeGenOptions::OptRemark& remarks) {
    return remarks.hasValidPattern() ? ToUtf8(remarks.Pattern) : "";
  };
  front_end.set_passed(pattern(code.OptimizationRemark));
  front_end.set_missed(pattern(code.OptimizationRemarkMissed));
  front_end.set_analysis(pattern(code.OptimizationRemarkAnalysis));
  front_end.set_saves_remarks(!code.OptRecordFile.empty());
  front_end.set_use_list_order(code.EmitLLVMUseLists);
}

std::vector<StringRef> AssemblyOf(const llvm::Module& module) {
  std::vector<StringRef> texts = {module.getModuleInlineAsm()};
  for (const llvm::Function& function : module) {
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      if (const auto* call = dyn_cast<llvm::CallBase>(&instruction); call && call->isInlineAsm())
        texts.emplace_back(cast<llvm::InlineAsm>(call->getCalledOperand())->getAsmString());
    }
  }
  return texts;
}

// As `asm("llvm.NAME")` can declare one. The reader of bitcode would bring it up to date.
bool IsMisnamedIntrinsic(llvm::Function& function) {
  if (!function.isIntrinsic()) return false;
  llvm::SmallVector<llvm::Type*> types;
  return !llvm::Intrinsic::getIntrinsicSignature(&function, types) ||
         function.getName() != llvm::Intrinsic::getName(function.getIntrinsicID(), types,
                                                        function.getParent(),
                                                        function.getFunctionType());
}

}  // namespace

std::string BitcodeOf(const llvm::Module& module) {
  llvm::SmallVector<char, 0> bytes;
  llvm::BitcodeWriter writer(bytes);
  // The order of uses can change the code.
  writer.writeModule(module, /*ShouldPreserveUseListOrder=*/true);
  writer.writeStrtab();
  return {bytes.data(), bytes.size()};
}

std::variant<v1::CompileRequest, Local> RequestFor(const clang::CompilerInvocation& invocation,
                                                   llvm::Module& module) {
  const CodeGenOptions& code = invocation.getCodeGenOpts();
  v1::CompileRequest request;
  request.set_emit(OutputOf(invocation.getFrontendOpts().ProgramAction));
  const bool is_ir =
      request.emit() == v1::Output::LLVM_IR || request.emit() == v1::Output::LLVM_BITCODE;
  const std::vector<StringRef> assembly = AssemblyOf(module);
  if (llvm::any_of(assembly, IncludesFile)) return ReadsFile();
  if (llvm::any_of(assembly, [](StringRef text) { return text.contains_insensitive(".print"); }))
    return Unsupported("LLVM printed text");
  if (llvm::any_of(module, IsMisnamedIntrinsic)) return Unsupported("an intrinsic by an old name");

  SetTarget(invocation.getTargetOpts(), *request.mutable_target());
  SetPipeline(code, *request.mutable_pipeline());
  request.mutable_pipeline()->set_discard_value_names(
      module.getContext().shouldDiscardValueNames());
  SetCodegen(invocation, *request.mutable_codegen());
  request.mutable_codegen()->set_single_split_dwarf(
      !code.SplitDwarfFile.empty() &&
      (code.SplitDwarfOutput.empty() || request.emit() != v1::Output::OBJECT));
  SetLlvmOptions(invocation.getFrontendOpts(), request);
  SetFrontEnd(code, *request.mutable_front_end());
  request.mutable_front_end()->set_last_name_suffix(LastNameSuffix(module));

  v1::Input& input = *request.add_inputs();
  const std::string& name = module.getModuleIdentifier();
  const bool shows_name = request.emit() == v1::Output::LLVM_IR || request.codegen().stack_usage();
  if (shows_name && ToUtf8(name) != name) return Unsupported("source's name is not UTF-8");
  input.set_name(shows_name ? name : "module.bc");
  // The module has the source's path as it was given, even under -ffile-prefix-map. Code gets only
  // its last part, so without the rest two checkouts can share their results.
  const std::string source = module.getSourceFileName();
  if (!is_ir) module.setSourceFileName(llvm::sys::path::filename(source));
  input.set_data(BitcodeOf(module));
  module.setSourceFileName(source);
  return request;
}

Local ReadsFile() { return Unsupported("assembly that reads a file"); }

bool IncludesFile(StringRef assembly) {
  for (size_t dot = assembly.find('.'); dot != StringRef::npos; dot = assembly.find('.', dot + 1)) {
    const StringRef rest = assembly.substr(dot);
    if (rest.starts_with_insensitive(".incbin") || rest.starts_with_insensitive(".include"))
      return true;
  }
  return false;
}

}  // namespace kiln::frontend
