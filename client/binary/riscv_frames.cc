#include "client/binary/riscv_frames.h"

#include <deque>
#include <set>

#include "client/binary/riscv_registers.h"
#include "llvm/ADT/StringExtras.h"
#include "proto/common/text.h"

namespace kiln::binary::riscv {
namespace {

using Gap = Frame::Gap;

// A routine that returns through t0 is straight code.
constexpr int kMaxStepsOfRoutine = 1 << 16;
// Stands for the depth of the whole frame, where sp is not known.
constexpr int64_t kDeepest = INT64_MAX;
// No frame is this large, and sums of such depths cannot overflow.
constexpr int64_t kMaxDepth = int64_t{1} << 40;

std::vector<Step> StepsOf(const Layout::Definition& function, const Layout& layout,
                          const Disassembler& disassembler) {
  std::vector<Step> steps;
  const llvm::StringRef bytes = layout.BytesOf(function);
  for (uint64_t offset = 0; offset < bytes.size(); offset += steps.back().size)
    steps.push_back(
        ReadStep(function.address + offset, bytes.substr(offset), disassembler, layout));
  return steps;
}

class Walk {
 public:
  // It adds to `tables` the addresses of those that it finds. One ends where another starts.
  Walk(const Layout::Definition& function, const std::vector<Step>& steps, const Layout& layout,
       const Disassembler& disassembler, std::set<uint64_t>& tables)
      : function_(function),
        steps_(steps),
        layout_(layout),
        disassembler_(disassembler),
        tables_(tables),
        is_leader_(steps.size()),
        is_reached_(steps.size()) {
    for (const Step& step : steps_) {
      writes_t0_ |= step.to == kT0;
      const bool is_direct = step.kind == Step::kJump && step.first == kZero;
      if (const auto target =
              step.kind == Step::kBranch || is_direct ? IndexOf(step.number) : std::nullopt)
        is_leader_[*target] = true;
    }
  }

  Frame Run() {
    Reach(0, Registers(layout_));
    Settle();
    // What is left is reached through a table that could not be read, or by an exception.
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (is_reached_[i] || !elsewhere_) continue;
      Reach(i, Registers(*elsewhere_));
      is_guess_ = true;
      Settle();
    }
    frame_.bytes += most_pushed_;
    for (auto& [key, call] : calls_) {
      call.depth = std::min(call.depth, frame_.bytes);
      frame_.calls.push_back(std::move(call));
    }
    for (const auto& [key, depth] : gaps_)
      frame_.gaps.push_back({key.second, std::min(depth, frame_.bytes), key.first});
    return std::move(frame_);
  }

 private:
  uint64_t AsAddress(uint64_t number) const {
    const bool is_narrow = layout_.is_linked() && layout_.file().getBytesInAddress() == 4;
    return is_narrow ? static_cast<uint32_t>(number) : number;
  }

  std::optional<size_t> IndexOf(uint64_t number) const {
    const uint64_t address = AsAddress(number);
    const auto step = std::ranges::lower_bound(steps_, address, {}, &Step::address);
    if (step == steps_.end() || step->address != address) return std::nullopt;
    return step - steps_.begin();
  }

  static int64_t Depth(const Registers& registers) {
    return registers[kSp].kind == Value::kStack ? static_cast<int64_t>(-registers[kSp].number)
                                                : kDeepest;
  }

  void Note(const Step& step, Gap::Kind kind, const Registers& registers) {
    gaps_[{step.address, kind}] = Depth(registers);
  }

  void Reach(size_t index, const Registers& registers) {
    const auto [state, is_new] = states_.try_emplace(index, registers);
    is_leader_[index] = true;
    const bool differs = state->second[kSp] != registers[kSp];
    if (differs && is_guess_) return;
    if (differs && Depth(state->second) != kDeepest && Depth(registers) != kDeepest)
      Note(steps_[index], Gap::kDynamicFrame, registers);
    if (is_new || state->second.Meet(registers)) waiting_.insert(index);
  }

  // A call may not return, and a table may have ended. So such a way is taken last, and only if the
  // stack agrees with what the others have found.
  void Settle() {
    while (!waiting_.empty() || !doubtful_.empty()) {
      if (!waiting_.empty()) {
        Follow(waiting_.extract(waiting_.begin()).value());
        continue;
      }
      const auto [index, registers] = doubtful_.front();
      doubtful_.pop_front();
      const auto known = states_.find(index);
      // A frame pointer shows a frame that may really have grown.
      if (known == states_.end() || known->second[kSp] == registers[kSp] ||
          (known->second[kFramePointer].kind == Value::kStack &&
           known->second[kFramePointer] == registers[kFramePointer]))
        Reach(index, registers);
    }
  }

  void Follow(size_t index) {
    Registers registers = states_.at(index);
    pushed_ = 0;
    for (;; ++index) {
      is_reached_[index] = true;
      const Step& step = steps_[index];
      const bool was_call = step.kind == Step::kJump && step.to != kZero;
      if (!Take(step, registers)) return;
      if (index + 1 == steps_.size()) {
        // Assembly may run on into the next function.
        const Step end = {.address = step.address + step.size};
        const bool may_run_on =
            !function_.has_size || (!was_call && function_.type != llvm::ELF::STT_FUNC);
        if (may_run_on && !is_guess_ && layout_.FunctionAt(end.address) != nullptr)
          Call(end, end.address, registers);
        return;
      }
      if (was_call) {
        doubtful_.emplace_back(index + 1, registers);
        return;
      }
      if (is_leader_[index + 1]) return Reach(index + 1, registers);
    }
  }

  // False if the next instruction does not follow.
  bool Take(const Step& step, Registers& registers) {
    switch (step.kind) {
      case Step::kBranch:
        registers.Pass(step, /*is_taken=*/true);
        GoTo(step, step.number, registers);
        registers.Pass(step, /*is_taken=*/false);
        return true;
      case Step::kJump:
        return Jump(step, registers);
      case Step::kReturn:
        return false;
      case Step::kUnknown:
        Note(step, Gap::kNotFollowed, registers);
        return true;
      default:
        Execute(step, step, registers);
        return true;
    }
  }

  // `site` is the step itself, or the call of the routine that has it.
  void Execute(const Step& step, const Step& site, Registers& registers) {
    Value result = registers.Result(step);
    if (step.to != kSp) return registers.Set(step.to, result);
    if (registers[step.first].kind == Value::kScalable ||
        registers[step.second].kind == Value::kScalable)
      return Note(site, Gap::kScalableFrame, registers);
    if (registers[kSp].kind == Value::kSomewhereInStack) Push(step, registers);
    // Start-up code gives itself a stack, whose address may take two instructions.
    const bool ends_address = step.first == kSp && step.address == after_upper_part_ &&
                              (step.kind == Step::kAddNumber || step.kind == Step::kLoad);
    if (step.kind == Step::kSet) after_upper_part_ = step.address + step.size;
    if (result.kind == Value::kNumber || ends_address) result = {.kind = Value::kStack};
    // A frame that has grown may be shrunk again to an address that was kept in memory.
    if (result.kind == Value::kUnknown && registers[kSp].kind == Value::kSomewhereInStack) return;
    registers.Set(kSp, result);
    const int64_t depth = Depth(registers);
    if (depth > -kMaxDepth && depth < kMaxDepth) {
      frame_.bytes = std::max(frame_.bytes, depth);
      return;
    }
    Note(site, result.kind == Value::kSomewhereInStack ? Gap::kDynamicFrame : Gap::kNotFollowed,
         registers);
    registers.Set(kSp, {.kind = Value::kSomewhereInStack});
  }

  // As for a call's arguments.
  void Push(const Step& step, Registers registers) {
    for (uint8_t number = 0; number < kRegisters; ++number) {
      if (registers[number].kind == Value::kStack) registers.Set(number, {});
    }
    registers.Set(kSp, {.kind = Value::kStack});
    registers.Set(kSp, registers.Result(step));
    if (const int64_t depth = Depth(registers); depth > 0 && depth < kMaxDepth)
      most_pushed_ = std::max(most_pushed_, pushed_ += depth);
  }

  bool Jump(const Step& step, Registers& registers) {
    const Value& base = registers[step.first];
    const uint64_t target = AsAddress(base.number + step.number);
    if (step.to == kZero) {
      if (base.kind == Value::kNumber) {
        GoTo(step, target, registers);
      } else if (step.first != kRa && (step.first != kT0 || writes_t0_)) {
        JumpThroughRegister(step, registers);
      }
      return false;
    }
    if (base.kind == Value::kNumber && step.to == kT0) {
      if (!RunRoutine(step, target, registers)) Note(step, Gap::kNotFollowed, registers);
      return true;
    }
    if (base.kind == Value::kNumber) {
      Call(step, target, registers);
    } else {
      Note(step, Gap::kIndirectCall, registers);
    }
    registers.Clobber();
    MayGoElsewhere(registers);
    return true;
  }

  void MayGoElsewhere(const Registers& registers) {
    if (!elsewhere_ || (!has_unread_table_ && Depth(registers) > Depth(*elsewhere_))) {
      elsewhere_ = registers;
    } else if (Depth(registers) == Depth(*elsewhere_)) {
      elsewhere_->Meet(registers);
    }
  }

  void GoTo(const Step& step, uint64_t target, const Registers& registers) {
    if (const std::optional<size_t> index = IndexOf(target)) return Reach(*index, registers);
    // GCC branches past its last instruction where a case cannot be.
    if (AsAddress(target) == function_.address + function_.size &&
        layout_.BytesAt(AsAddress(target)).empty())
      return;
    Call(step, AsAddress(target), registers);
  }

  void Call(const Step& step, uint64_t target, const Registers& registers) {
    const int64_t depth = Depth(registers);
    const auto callees = layout_.CalleesAt(target, function_);
    for (const Layout::Definition* callee : callees) {
      // Linkers send a call of a missing weak function to itself, or to 0. It is never made.
      if (callee == &function_ && target != function_.address && step.address - target <= 4)
        continue;
      const auto index = static_cast<uint32_t>(callee - layout_.functions().data());
      calls_[{step.address, index}] = {.depth = depth, .callee = index};
    }
    const llvm::StringRef name = layout_.ImportAt(target);
    // That routine only gives the frame back.
    if (!callees.empty() || target == 0 || name.starts_with("__riscv_restore_")) return;
    calls_[{step.address, UINT32_MAX}] = {.depth = depth,
                                          .name = name.empty() ? NameOfStub(target) : ToUtf8(name)};
  }

  // One in the PLT loads its target from a place that the loader fills in.
  std::string NameOfStub(uint64_t address) const {
    const Step upper = StepAt(address);
    const Step load = StepAt(address + upper.size);
    const auto slot = upper.kind == Step::kSet && load.kind == Step::kLoad
                          ? layout_.RelocationAt(AsAddress(upper.number + load.number))
                          : std::nullopt;
    const Layout::Definition* own = slot ? layout_.FunctionAt(slot->target) : nullptr;
    const llvm::StringRef name = own != nullptr ? own->name
                                 : slot         ? layout_.ImportAt(slot->target)
                                                : "";
    return name.empty() ? "0x" + llvm::utohexstr(address, /*LowerCase=*/true) : ToUtf8(name);
  }

  Step StepAt(uint64_t address) const {
    return ReadStep(address, layout_.BytesAt(address), disassembler_, layout_);
  }

  bool RunRoutine(const Step& site, uint64_t address, Registers& registers) {
    if (llvm::StringRef name = layout_.ImportAt(address); name.consume_front("__riscv_save_")) {
      uint8_t saved = 0;
      if (name.getAsInteger(10, saved)) return false;
      const uint64_t bytes = llvm::alignTo((saved + 1) * layout_.file().getBytesInAddress(), 16);
      Execute({.address = address,
               .number = -static_cast<int64_t>(bytes),
               .kind = Step::kAddNumber,
               .to = kSp,
               .first = kSp},
              site, registers);
      return true;
    }
    for (int count = 0; count < kMaxStepsOfRoutine; ++count) {
      const Step step = StepAt(address);
      address += step.size;
      if (step.kind < Step::kBranch) {
        Execute(step, site, registers);
        continue;
      }
      if (step.kind != Step::kJump || step.to != kZero) return false;
      if (step.first == kT0) return true;
      if (registers[step.first].kind != Value::kNumber) return false;
      address = AsAddress(registers[step.first].number + step.number);
    }
    return false;
  }

  // A switch, or a call that is the function's last act. That cannot be while it has a frame.
  void JumpThroughRegister(const Step& step, const Registers& registers) {
    if (const Value& entry = registers[step.first];
        entry.kind == Value::kEntry && JumpThroughTable(entry, registers))
      return MayGoElsewhere(registers);
    if (Depth(registers) <= 0) Note(step, Gap::kIndirectCall, registers);
    if (!elsewhere_ || !has_unread_table_ || Depth(registers) > Depth(*elsewhere_))
      elsewhere_ = registers;
    has_unread_table_ = true;
  }

  // False if it has no label of this function.
  bool JumpThroughTable(const Value& entry, const Registers& registers) {
    const uint64_t table = AsAddress(entry.number);
    // An interpreter has a jump for each label, so the jumps share what they know.
    const auto [shared, is_new] =
        jumps_.try_emplace({table, Depth(registers), registers.cases()}, registers);
    if (!is_new && !shared->second.Meet(registers)) return tables_.contains(table);
    uint64_t most = registers.cases() > 0 ? registers.cases() : UINT64_MAX;
    if (const auto next = tables_.upper_bound(table); next != tables_.end())
      most = std::min(most, (*next - table) / entry.width);
    for (uint64_t number = 0; number < most; ++number) {
      const std::optional<size_t> index = ReadEntry(table, number, entry.width);
      if (!index) break;
      // A table of functions may have this one and the next. A case that cannot be is at the end.
      if (*index == 0 || *index == steps_.size()) continue;
      doubtful_.emplace_front(*index, shared->second);
      tables_.insert(table);
    }
    return tables_.contains(table);
  }

  // It is an address, or an offset from the table. The function's end has an index too.
  std::optional<size_t> ReadEntry(uint64_t table, size_t number, uint8_t width) const {
    const auto label = [&](uint64_t target) {
      return AsAddress(target) == function_.address + function_.size ? steps_.size()
                                                                     : IndexOf(target);
    };
    const uint64_t address = table + number * width;
    if (const auto relocation = layout_.RelocationAt(address)) return label(relocation->target);
    const llvm::StringRef bytes = layout_.BytesAt(address);
    if (bytes.size() < width || !layout_.is_linked()) return std::nullopt;
    if (width == 8) return label(llvm::support::endian::read64le(bytes.data()));
    const int64_t entry = llvm::SignExtend64<32>(llvm::support::endian::read32le(bytes.data()));
    const std::optional<size_t> absolute = label(entry);
    return absolute ? absolute : label(table + entry);
  }

  const Layout::Definition& function_;
  const std::vector<Step>& steps_;
  const Layout& layout_;
  const Disassembler& disassembler_;
  std::set<uint64_t>& tables_;
  bool writes_t0_ = false;

  std::vector<bool> is_leader_, is_reached_;
  std::unordered_map<size_t, Registers> states_;
  std::set<size_t> waiting_;
  std::deque<std::pair<size_t, Registers>> doubtful_;
  // By table, depth and number of cases.
  std::map<std::tuple<uint64_t, int64_t, uint64_t>, Registers> jumps_;
  // For code to which no way is found: as at an unread table's jump, or else at the deepest call or
  // switch.
  std::optional<Registers> elsewhere_;
  bool has_unread_table_ = false;
  bool is_guess_ = false;
  // By fixed amounts, below a frame that has grown: in this stretch of code, and in any.
  int64_t pushed_ = 0, most_pushed_ = 0;
  std::optional<uint64_t> after_upper_part_;

  Frame frame_;
  // By address, so that a later visit replaces what an earlier one found.
  std::map<std::pair<uint64_t, uint32_t>, Frame::Call> calls_;
  std::map<std::pair<uint64_t, Gap::Kind>, int64_t> gaps_;
};

}  // namespace

Frame ReadFrame(const Layout::Definition& function, const Layout& layout,
                const Disassembler& disassembler) {
  const std::vector<Step> steps = StepsOf(function, layout, disassembler);
  std::set<uint64_t> tables;
  const auto walk = [&] { return Walk(function, steps, layout, disassembler, tables).Run(); };
  Frame frame = walk();
  // A table may have been read on into one that was found later.
  return tables.size() > 1 ? walk() : frame;
}

}  // namespace kiln::binary::riscv
