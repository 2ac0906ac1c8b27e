// LLVM's disassembler for one processor. Not thread-safe.
#pragma once

#include <memory>

#include "client/binary/debug_information.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"

namespace kiln::binary {

// Null for a processor that LLVM does not know.
std::unique_ptr<llvm::MCSubtargetInfo> DescribeProcessor(const llvm::Triple& triple,
                                                         llvm::StringRef cpu,
                                                         llvm::StringRef features);

class Disassembler {
 public:
  struct Decoded {
    bool is_valid = false;
    // Never 0.
    uint64_t size = 0;
    llvm::MCInst instruction;
  };

  explicit Disassembler(std::unique_ptr<llvm::MCSubtargetInfo> processor);

  // The first instruction of `bytes`.
  Decoded Decode(llvm::StringRef bytes) const;
  // With single spaces.
  std::string Print(const llvm::MCInst& instruction) const;
  std::vector<Instruction> List(const Layout::Definition& function, const Layout& layout,
                                const DebugInformation& debug) const;

  const llvm::MCSubtargetInfo& processor() const { return *processor_; }
  const llvm::MCInstrInfo& instructions() const { return *instructions_; }
  const llvm::MCRegisterInfo& registers() const { return *registers_; }

 private:
  std::unique_ptr<llvm::MCSubtargetInfo> processor_;
  const llvm::Target& target_;
  std::unique_ptr<llvm::MCRegisterInfo> registers_;
  std::unique_ptr<llvm::MCInstrInfo> instructions_;
  std::unique_ptr<llvm::MCAsmInfo> syntax_;
  llvm::MCContext context_;
  std::unique_ptr<llvm::MCDisassembler> disassembler_;
  std::unique_ptr<llvm::MCInstPrinter> printer_;
};

}  // namespace kiln::binary
