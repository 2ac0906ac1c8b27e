// What is known of the registers at one place in a RISC-V function, whichever way led there.
#pragma once

#include <array>

#include "client/binary/riscv_steps.h"

namespace kiln::binary::riscv {

struct Value {
  enum Kind : uint8_t {
    kUnknown,
    kNumber,
    // Where sp was at the entry, plus `number`.
    kStack,
    // That, plus something unknown.
    kSomewhereInStack,
    // A multiple of the length of a vector.
    kScalable,
    // The address `number`, plus something unknown.
    kSomewhereInTable,
    // What was loaded from there, perhaps plus the table's address.
    kEntry,
  };

  bool operator==(const Value&) const = default;

  Kind kind = kUnknown;
  // Of an entry.
  uint8_t width = 0;
  uint64_t number = 0;
};

class Registers {
 public:
  // As they are at a function's entry.
  explicit Registers(const Layout& layout);

  const Value& operator[](uint8_t number) const { return values_[number]; }
  void Set(uint8_t number, const Value& value);
  // What the step would write.
  Value Result(const Step& step) const;
  // Learns what it can from going one way at a branch.
  void Pass(const Step& branch, bool is_taken);
  // How many values the latest branch let through, as a switch's test does, or 0.
  uint64_t cases() const { return cases_; }
  // Forgets those that a callee may change.
  void Clobber();
  // Keeps what holds in both. Returns whether that is less than before.
  bool Meet(const Registers& other);

 private:
  std::array<Value, kRegisters> values_;
  uint64_t cases_ = 0;
};

}  // namespace kiln::binary::riscv
