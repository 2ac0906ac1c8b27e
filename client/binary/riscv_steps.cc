#include "client/binary/riscv_steps.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/TargetParser/SubtargetFeature.h"

// LLVM does not install its header; a release that changes the signature fails to link.
// NOLINTBEGIN(readability-identifier-naming)
namespace llvm::RISCVRVC {
bool uncompress(MCInst&, const MCInst&, const MCSubtargetInfo&);
}
// NOLINTEND(readability-identifier-naming)

namespace kiln::binary::riscv {
namespace {

constexpr int kUpperShift = 12;
constexpr int64_t kVlenb = 0xC22;

enum class Form : uint8_t {
  kOther,
  kLui,
  kAuipc,
  kAddi,
  kAdd,
  kSub,
  kSlli,
  kAndi,
  kWord,
  kDoubleWord,
  kCsr,
  kBltu,
  kBgeu,
  kJal,
  kJalr,
  kPush,
  kPop,
  kPopAndReturn,
  kStop,
  kThroughTable,
};

// LLVM does not install the numbers of its opcodes and registers either.
struct Tables {
  explicit Tables(const Disassembler& disassembler) {
    for (unsigned opcode = 0; opcode < disassembler.instructions().getNumOpcodes(); ++opcode) {
      llvm::StringRef name = disassembler.instructions().getName(opcode);
      name.consume_front("QC_");
      forms.push_back(llvm::StringSwitch<Form>(name)
                          .Case("LUI", Form::kLui)
                          .Case("AUIPC", Form::kAuipc)
                          .Cases({"ADDI", "ADDIW"}, Form::kAddi)
                          .Cases({"ADD", "ADDW"}, Form::kAdd)
                          .Case("SUB", Form::kSub)
                          .Case("SLLI", Form::kSlli)
                          .Case("ANDI", Form::kAndi)
                          .Cases({"LW", "LWU"}, Form::kWord)
                          .Case("LD", Form::kDoubleWord)
                          .Case("CSRRS", Form::kCsr)
                          .Case("BLTU", Form::kBltu)
                          .Case("BGEU", Form::kBgeu)
                          .Case("JAL", Form::kJal)
                          .Case("JALR", Form::kJalr)
                          .StartsWith("CM_PUSH", Form::kPush)
                          .Case("CM_POP", Form::kPop)
                          .StartsWith("CM_POPRET", Form::kPopAndReturn)
                          .Cases({"UNIMP", "C_UNIMP", "MRET", "SRET", "MNRET", "DRET"}, Form::kStop)
                          .Cases({"CM_JT", "CM_JALT"}, Form::kThroughTable)
                          .Default(Form::kOther));
    }
    const llvm::MCRegisterInfo& info = disassembler.registers();
    registers.push_back(kZero);
    for (unsigned number = 1; number < info.getNumRegs(); ++number)
      registers.push_back(info.getName(number)[0] == 'X' ? info.getEncodingValue(number) : kZero);
  }

  std::vector<Form> forms;
  std::vector<uint8_t> registers;
};

// What Zcmp's push and pop move sp by. Their list counts from 4, for ra alone, and skips s10.
int64_t PushedBytes(const llvm::MCInst& instruction, int64_t word) {
  const int64_t list = instruction.getOperand(0).getImm();
  const int64_t count = list == 15 ? 13 : list - 3;
  return static_cast<int64_t>(llvm::alignTo(count * word, 16)) + instruction.getOperand(1).getImm();
}

}  // namespace

std::unique_ptr<llvm::MCSubtargetInfo> ProcessorOf(const llvm::object::ELFObjectFileBase& file) {
  // A function may use more than its file says, and older files leave much out.
  std::string features = "+m,+a,+f,+zicsr,+zifencei,+zba,+zbb,+zbs,+zca,+zcb,";
  const std::string own =
      llvm::expectedToOptional(file.getFeatures()).value_or(llvm::SubtargetFeatures()).getString();
  features += own;
  // These have the encodings of compressed loads of doubles.
  if (!llvm::StringRef(own).contains("cmp") && !llvm::StringRef(own).contains("+zcmt"))
    features += ",+d,+zcd,+v";
  return DescribeProcessor(file.makeTriple(), "", features);
}

Step ReadStep(uint64_t address, llvm::StringRef bytes, const Disassembler& disassembler,
              const Layout& layout) {
  static const Tables tables(disassembler);
  const Disassembler::Decoded decoded = disassembler.Decode(bytes);
  Step step = {.address = address, .size = static_cast<uint8_t>(std::min(decoded.size, 32UL))};
  if (!decoded.is_valid) {
    // An extension's own instruction has its result where the others have.
    if (decoded.size != 4) step.kind = Step::kUnknown;
    if (decoded.size == 4)
      step.to = (llvm::support::endian::read32le(bytes.data()) >> 7) % kRegisters;
    return step;
  }
  llvm::MCInst expanded;
  const llvm::MCInst& instruction =
      step.size == 2 &&
              llvm::RISCVRVC::uncompress(expanded, decoded.instruction, disassembler.processor())
          ? expanded
          : decoded.instruction;
  const llvm::MCInstrDesc& description = disassembler.instructions().get(instruction.getOpcode());
  for (const auto& [index, operand] : llvm::enumerate(instruction)) {
    if (operand.isImm()) step.number = operand.getImm();
    if (!operand.isReg()) continue;
    const uint8_t number = tables.registers[operand.getReg().id()];
    if (index >= description.getNumDefs()) {
      (index == description.getNumDefs() ? step.first : step.second) = number;
    } else if (step.to != kSp) {
      step.to = number;
    }
  }
  const auto as = [&](Step::Kind kind, int64_t number) {
    step.kind = kind;
    step.number = number;
    return step;
  };
  // A relocation gives the whole address, and the instruction that adds the low part then adds 0.
  const auto target = [&](uint64_t from, int64_t offset) -> int64_t {
    const auto relocation = layout.is_linked() ? std::nullopt : layout.RelocationAt(address);
    return static_cast<int64_t>(relocation ? relocation->target : from + offset);
  };
  const auto move_sp = [&](int64_t sign) {
    step.to = step.first = kSp;
    return sign * PushedBytes(instruction, layout.file().getBytesInAddress());
  };
  const int64_t upper = llvm::SignExtend64<32>(static_cast<uint64_t>(step.number) << kUpperShift);
  switch (const Form form = tables.forms[instruction.getOpcode()]) {
    case Form::kLui:
      return as(Step::kSet, target(0, upper));
    case Form::kAuipc:
      return as(Step::kSet, target(address, upper));
    case Form::kAddi:
      return as(Step::kAddNumber, step.number);
    case Form::kAdd:
      return as(Step::kAdd, 0);
    case Form::kSub:
      return as(Step::kSubtract, 0);
    case Form::kSlli:
      return as(Step::kShift, step.number);
    case Form::kAndi:
      return as(Step::kMask, step.number);
    case Form::kWord:
    case Form::kDoubleWord:
      step.width = form == Form::kWord ? 4 : 8;
      return as(Step::kLoad, step.number);
    case Form::kCsr:
      return as(
          instruction.getOperand(1).getImm() == kVlenb ? Step::kReadVectorLength : Step::kOther, 0);
    case Form::kJal:
      return as(Step::kJump, target(address, step.number));
    case Form::kJalr:
      return as(Step::kJump, step.number);
    case Form::kPush:
      return as(Step::kAddNumber, move_sp(-1));
    case Form::kPop:
      return as(Step::kAddNumber, move_sp(1));
    case Form::kPopAndReturn:
      return as(Step::kReturn, move_sp(1));
    case Form::kStop:
      return as(Step::kReturn, 0);
    case Form::kThroughTable:
      return as(Step::kUnknown, 0);
    case Form::kBltu:
    case Form::kBgeu:
      step.test = form == Form::kBltu ? Step::kIfBelow : Step::kIfNotBelow;
      break;
    case Form::kOther:
      break;
  }
  if (description.isConditionalBranch()) return as(Step::kBranch, target(address, step.number));
  const bool writes_sp = llvm::any_of(description.implicit_defs(), [](llvm::MCPhysReg each) {
    return tables.registers[each] == kSp;
  });
  return as(
      writes_sp || description.isCall() || description.isBranch() ? Step::kUnknown : Step::kOther,
      0);
}

}  // namespace kiln::binary::riscv
