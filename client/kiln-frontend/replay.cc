#include "client/kiln-frontend/replay.h"

#include <map>

#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/Support/SourceMgr.h"

namespace kiln::frontend {
namespace {

using Entry = v1::Transcript::Entry;

// Prints as the original did, which knew the optimised function.
template <typename Base>
struct Printing final : Base {
  template <typename... Arguments>
  explicit Printing(const Entry& entry, Arguments&&... arguments)
      : Base(std::forward<Arguments>(arguments)...), printed(entry.printed()) {}
  void print(llvm::DiagnosticPrinter& printer) const override { printer << printed; }

  const std::string& printed;
};

// clang tells remarks apart by their kind, and reads only what this base class has.
struct Remark final : llvm::DiagnosticInfoOptimizationBase {
  using DiagnosticInfoOptimizationBase::DiagnosticInfoOptimizationBase;
  bool isEnabled() const override { return true; }
};

class Replayer {
 public:
  explicit Replayer(const llvm::Module& module)
      : module_(module), context_(module.getContext()), scratch_("", context_) {}

  void Say(const Entry& entry) {
    const auto kind = static_cast<llvm::DiagnosticKind>(entry.kind());
    const auto severity = static_cast<llvm::DiagnosticSeverity>(entry.severity());
    const llvm::Twine message(entry.message());
    if (entry.has_remark()) {
      SayRemark(entry, kind, severity);
    } else if (entry.has_assembly()) {
      SayAssembly(entry, severity);
    } else if (entry.has_resource()) {
      const auto& resource = entry.resource();
      context_.diagnose(Printing<llvm::DiagnosticInfoResourceLimit>(
          entry, FunctionOf(entry), resource.name().c_str(), resource.size(), resource.limit(),
          severity, kind));
    } else if (kind == llvm::DK_InlineAsm) {
      context_.diagnose(llvm::DiagnosticInfoInlineAsm(entry.cookie(), message, severity));
    } else if (kind == llvm::DK_DontCall) {
      context_.diagnose(llvm::DiagnosticInfoDontCall(entry.function(), entry.message(), severity,
                                                     entry.cookie()));
    } else if (kind == llvm::DK_Unsupported) {
      context_.diagnose(Printing<llvm::DiagnosticInfoUnsupported>(entry, FunctionOf(entry), message,
                                                                  LocationOf(entry), severity));
    } else {
      // clang has no more than the text of any other kind.
      context_.diagnose(Printing<llvm::DiagnosticInfo>(entry, llvm::DK_FirstPluginKind, severity));
    }
  }

 private:
  void SayRemark(const Entry& entry, llvm::DiagnosticKind kind, llvm::DiagnosticSeverity severity) {
    const v1::Transcript::Remark& said = entry.remark();
    Remark remark(kind, severity, said.pass().c_str(), said.name(), FunctionOf(entry),
                  LocationOf(entry));
    if (said.is_verbose()) remark.insert(Remark::setIsVerbose());
    bool is_extra = false;
    for (const auto& part : said.arguments()) {
      if (part.is_extra() && !std::exchange(is_extra, true)) remark.insert(Remark::setExtraArgs());
      Remark::Argument argument(part.key(), part.value());
      argument.Loc = LocationOf(part);
      remark.insert(std::move(argument));
    }
    context_.diagnose(remark);
  }

  void SayAssembly(const Entry& entry, llvm::DiagnosticSeverity severity) {
    using Sources = llvm::SourceMgr;
    const v1::Transcript::Assembly& assembly = entry.assembly();
    const Sources::DiagKind kind = severity == llvm::DS_Error     ? Sources::DK_Error
                                   : severity == llvm::DS_Warning ? Sources::DK_Warning
                                                                  : Sources::DK_Note;
    Sources sources;
    llvm::SMDiagnostic said(assembly.name(), kind, entry.message());
    if (assembly.has_offset() && assembly.offset() <= assembly.text().size()) {
      sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(assembly.text(), assembly.name()),
                                 {});
      const char* at = assembly.text().data() + assembly.offset();
      const char* line =
          at - sources.GetMessage(llvm::SMLoc::getFromPointer(at), kind, "").getColumnNo();
      llvm::SmallVector<llvm::SMRange> ranges;
      for (int i = 0; i + 1 < assembly.ranges_size(); i += 2) {
        ranges.emplace_back(llvm::SMLoc::getFromPointer(line + assembly.ranges(i)),
                            llvm::SMLoc::getFromPointer(line + assembly.ranges(i + 1)));
      }
      said = sources.GetMessage(llvm::SMLoc::getFromPointer(at), kind, entry.message(), ranges);
    }
    context_.diagnose(
        llvm::DiagnosticInfoSrcMgr(said, module_.getName(), assembly.is_inline(), entry.cookie()));
  }

  // clang finds a function by its name, and the optimiser may have made this one.
  const llvm::Function& FunctionOf(const Entry& entry) {
    const llvm::Function*& function = functions_[entry.function()];
    if (function == nullptr) {
      function =
          llvm::Function::Create(llvm::FunctionType::get(llvm::Type::getVoidTy(context_), false),
                                 llvm::Function::ExternalLinkage, entry.function(), scratch_);
    }
    return *function;
  }

  template <typename Message>
  llvm::DiagnosticLocation LocationOf(const Message& message) {
    if (!message.has_position()) return {};
    const v1::Transcript::Position& position = message.position();
    llvm::DISubprogram*& scope = scopes_[{position.file(), position.folder()}];
    if (scope == nullptr) {
      llvm::DIFile* file = builder_.createFile(position.file(), position.folder());
      scope = builder_.createFunction(file, "", "", file, 0, nullptr, 0);
    }
    return llvm::DebugLoc(
        llvm::DILocation::get(context_, position.line(), position.column(), scope));
  }

  const llvm::Module& module_;
  llvm::LLVMContext& context_;
  llvm::Module scratch_;
  llvm::DIBuilder builder_{scratch_};
  llvm::StringMap<const llvm::Function*> functions_;
  std::map<std::pair<llvm::StringRef, llvm::StringRef>, llvm::DISubprogram*> scopes_;
};

}  // namespace

void Replay(const v1::Transcript& transcript, const llvm::Module& module) {
  Replayer replayer(module);
  for (const Entry& entry : transcript.entries()) replayer.Say(entry);
}

}  // namespace kiln::frontend
