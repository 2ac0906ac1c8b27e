// RISC-V instructions, reduced to what bears on the stack and on where code goes next.
#pragma once

#include "client/binary/disassembler.h"

namespace kiln::binary::riscv {

// Registers, by number.
inline constexpr uint8_t kZero = 0, kRa = 1, kSp = 2, kGp = 3, kT0 = 5, kFramePointer = 8,
                         kRegisters = 32;

struct Step {
  enum Kind : uint8_t {
    // Writes something to `to`, from its sources.
    kOther,
    // to = number
    kSet,
    // to = first + number
    kAddNumber,
    // to = first OP second
    kAdd,
    kSubtract,
    // to = first OP number
    kShift,
    kMask,
    // to = the `width` bytes at first + number
    kLoad,
    kReadVectorLength,
    // To the address `number`, or on.
    kBranch,
    // To first + number. `to` gets the address to return to.
    kJump,
    // After adding `number` to sp.
    kReturn,
    kUnknown,
  };

  // When a branch is taken, comparing `first` with `second` without their signs.
  enum Test : uint8_t { kOtherTest, kIfBelow, kIfNotBelow };

  uint64_t address;
  int64_t number = 0;
  Kind kind = kOther;
  uint8_t size = 0;
  uint8_t to = kZero;
  uint8_t first = kZero;
  uint8_t second = kZero;
  uint8_t width = 0;
  Test test = kOtherTest;
};

// For what the file says that it needs, and whatever else can be told apart from that.
std::unique_ptr<llvm::MCSubtargetInfo> ProcessorOf(const llvm::object::ELFObjectFileBase& file);

// `bytes` are those at `address`.
Step ReadStep(uint64_t address, llvm::StringRef bytes, const Disassembler& disassembler,
              const Layout& layout);

}  // namespace kiln::binary::riscv
