#include "client/binary/riscv_registers.h"

namespace kiln::binary::riscv {
namespace {

// The least that any ABI aligns the stack to.
constexpr uint64_t kLeastAlignment = 4;

bool IsInStack(const Value& value) {
  return value.kind == Value::kStack || value.kind == Value::kSomewhereInStack;
}

Value Number(uint64_t number) { return {.kind = Value::kNumber, .number = number}; }

// For an operation that is not followed exactly.
Value Blend(const Value& a, const Value& b) {
  if (IsInStack(a) || IsInStack(b)) return {.kind = Value::kSomewhereInStack};
  const auto scales = [](const Value& one, const Value& other) {
    return one.kind == Value::kScalable &&
           (other.kind == Value::kScalable || other.kind == Value::kNumber);
  };
  return {.kind = scales(a, b) || scales(b, a) ? Value::kScalable : Value::kUnknown};
}

Value Sum(Value a, Value b) {
  if (a.kind == Value::kNumber) std::swap(a, b);
  if (b.kind != Value::kNumber) return Blend(a, b);
  switch (a.kind) {
    case Value::kNumber:
    case Value::kStack:
    case Value::kSomewhereInTable:
      a.number += b.number;
      return a;
    default:
      return a;
  }
}

// The sum of two registers, of which one may be a table's address.
Value Indexed(const Value& a, const Value& b) {
  if (a.kind == Value::kNumber && b.kind == Value::kUnknown)
    return {.kind = Value::kSomewhereInTable, .number = a.number};
  if (b.kind == Value::kNumber && a.kind == Value::kUnknown) return Indexed(b, a);
  return {};
}

}  // namespace

Registers::Registers(const Layout& layout) {
  values_[kZero] = Number(0);
  values_[kSp].kind = Value::kStack;
  if (const std::optional<uint64_t> pointer = layout.global_pointer())
    values_[kGp] = Number(*pointer);
}

void Registers::Set(uint8_t number, const Value& value) {
  if (number != kZero) values_[number] = value;
}

Value Registers::Result(const Step& step) const {
  const Value& first = values_[step.first];
  const Value& second = values_[step.second];
  const auto number = static_cast<uint64_t>(step.number);
  const Value in_table =
      step.second == kZero || step.first == kZero ? Value() : Indexed(first, second);
  switch (step.kind) {
    case Step::kSet:
      return Number(number);
    case Step::kAddNumber:
    case Step::kReturn:
      return Sum(first, Number(number));
    case Step::kAdd:
      return in_table.kind != Value::kUnknown ? in_table : Sum(first, second);
    case Step::kSubtract:
      return second.kind == Value::kNumber ? Sum(first, Number(-second.number))
                                           : Blend(first, second);
    case Step::kShift:
      return first.kind == Value::kNumber ? Number(first.number << number % 64)
                                          : Blend(first, Number(number));
    case Step::kMask:
      // At worst, aligning skips all but one unit.
      return first.kind == Value::kStack && step.number < 0
                 ? Sum(first, Number(number + kLeastAlignment))
                 : Blend(first, Number(number));
    case Step::kLoad:
      if (first.kind != Value::kSomewhereInTable) return {};
      return {.kind = Value::kEntry, .width = step.width, .number = first.number + number};
    case Step::kReadVectorLength:
      return {.kind = Value::kScalable};
    default:
      // Such as sh2add. One with a single source may load through it.
      return step.second == kZero               ? (first.kind == Value::kScalable ? first : Value())
             : in_table.kind != Value::kUnknown ? in_table
                                                : Blend(first, second);
  }
}

void Registers::Pass(const Step& branch, bool is_taken) {
  const bool is_below = (branch.test == Step::kIfBelow) == is_taken;
  const Value& limit = values_[is_below ? branch.second : branch.first];
  const bool is_limited = branch.test != Step::kOtherTest && limit.kind == Value::kNumber;
  cases_ = is_limited ? limit.number + (is_below ? 0 : 1) : 0;
}

void Registers::Clobber() {
  cases_ = 0;
  for (const uint8_t number : {1, 5, 6, 7, 10, 11, 12, 13, 14, 15, 16, 17, 28, 29, 30, 31})
    values_[number] = {};
}

bool Registers::Meet(const Registers& other) {
  bool changed = cases_ != 0 && cases_ != other.cases_;
  if (changed) cases_ = 0;
  for (auto&& [own, theirs] : llvm::zip_equal(values_, other.values_)) {
    if (own == theirs) continue;
    const Value both = {.kind = IsInStack(own) || IsInStack(theirs) ? Value::kSomewhereInStack
                                                                    : Value::kUnknown};
    changed |= std::exchange(own, both) != both;
  }
  return changed;
}

}  // namespace kiln::binary::riscv
