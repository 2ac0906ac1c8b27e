#include "client/binary/disassembler.h"

#include <mutex>

#include "absl/strings/str_cat.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/MC/MCInstrAnalysis.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/TargetParser.h"
#include "proto/common/text.h"

namespace kiln::binary {
namespace {

const llvm::Target& TargetOf(const llvm::Triple& triple) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUDisassembler();
    LLVMInitializeRISCVTargetInfo();
    LLVMInitializeRISCVTargetMC();
    LLVMInitializeRISCVDisassembler();
  });
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr) llvm::reportFatalInternalError(error.c_str());
  return *target;
}

// An offset in `from`, or a function's name, or "".
std::string Label(uint64_t address, const Layout::Definition& from, const Layout& layout) {
  if (address - from.address < from.size && address != from.address)
    return absl::StrCat("+", absl::Hex(address - from.address));
  const Layout::Definition* function = layout.FunctionAt(address);
  return ToUtf8(llvm::demangle(function != nullptr ? function->name : layout.ImportAt(address)));
}

}  // namespace

std::unique_ptr<llvm::MCSubtargetInfo> DescribeProcessor(const llvm::Triple& triple,
                                                         llvm::StringRef cpu,
                                                         llvm::StringRef features) {
  if (triple.isAMDGCN() ? llvm::AMDGPU::parseArchAMDGCN(cpu) == llvm::AMDGPU::GK_NONE
                        : !triple.isRISCV())
    return nullptr;
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      TargetOf(triple).createMCSubtargetInfo(triple, cpu, features));
}

Disassembler::Disassembler(std::unique_ptr<llvm::MCSubtargetInfo> processor)
    : processor_(std::move(processor)),
      target_(TargetOf(processor_->getTargetTriple())),
      registers_(target_.createMCRegInfo(processor_->getTargetTriple())),
      instructions_(target_.createMCInstrInfo()),
      syntax_(target_.createMCAsmInfo(*registers_, processor_->getTargetTriple(), {})),
      context_(processor_->getTargetTriple(), syntax_.get(), registers_.get(), processor_.get()),
      disassembler_(target_.createMCDisassembler(*processor_, context_)),
      printer_(target_.createMCInstPrinter(processor_->getTargetTriple(), 0, *syntax_,
                                           *instructions_, *registers_)) {}

Disassembler::Decoded Disassembler::Decode(llvm::StringRef bytes) const {
  Decoded decoded;
  decoded.is_valid = disassembler_->getInstruction(decoded.instruction, decoded.size,
                                                   llvm::arrayRefFromStringRef(bytes), 0,
                                                   llvm::nulls()) != llvm::MCDisassembler::Fail;
  if (decoded.size == 0) decoded.size = std::max<size_t>(bytes.size(), 1);
  return decoded;
}

std::string Disassembler::Print(const llvm::MCInst& instruction) const {
  std::string text;
  llvm::raw_string_ostream stream(text);
  printer_->printInst(&instruction, 0, "", *processor_, stream);
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(text, words);
  return llvm::join(words, " ");
}

std::vector<Instruction> Disassembler::List(const Layout::Definition& function,
                                            const Layout& layout,
                                            const DebugInformation& debug) const {
  const std::unique_ptr<llvm::MCInstrAnalysis> analysis(
      target_.createMCInstrAnalysis(instructions_.get()));
  const llvm::StringRef bytes = layout.BytesOf(function);
  std::vector<Instruction> listing;
  std::optional<Layout::Relocation> earlier;
  for (uint64_t offset = 0; offset < bytes.size();) {
    const Decoded decoded = Decode(bytes.substr(offset));
    const uint64_t address = function.address + offset;
    std::string text = ".bytes " + llvm::toHex(bytes.substr(offset, std::min(decoded.size, 8UL)));
    if (decoded.is_valid) {
      text = Print(decoded.instruction);
      uint64_t target = 0;
      const bool jumps =
          analysis->evaluateBranch(decoded.instruction, address, decoded.size, target);
      analysis->updateState(decoded.instruction, address);
      const auto own = layout.RelocationAt(address);
      // A call through a register has its relocation on the instruction before.
      const bool through_register = text.ends_with(')') || llvm::isAlpha(text[text.rfind(' ') + 1]);
      const auto relocation = own ? own : through_register ? earlier : std::nullopt;
      earlier = own;
      const std::string label =
          jumps ? Label(relocation ? relocation->target : target, function, layout) : "";
      if (!label.empty() && !through_register) text.resize(text.rfind(' '));
      if (!label.empty()) absl::StrAppend(&text, " <", label, ">");
    }
    const DebugInformation::Position position = debug.OfInstruction(address);
    listing.push_back(
        {static_cast<uint32_t>(offset), std::move(text), position.file.str(), position.line});
    offset += decoded.size;
  }
  return listing;
}

}  // namespace kiln::binary
