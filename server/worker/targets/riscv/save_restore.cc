#include "server/worker/targets/riscv/save_restore.h"

#include "absl/strings/str_cat.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Target/TargetMachine.h"

namespace kiln::riscv {
namespace {

using absl::StrAppend;
using absl::StrCat;

// ra and s0 to s11, from the top of the frame down.
constexpr int kRegisters = 13;
constexpr int kStackAlignment = 16;

// The routines for the frame that holds the registers from `first` up to `end`, and those before.
class Writer {
 public:
  Writer(const llvm::TargetMachine& machine, bool has_frames, int first, int end)
      : machine_(machine),
        has_frames_(has_frames),
        is_compressed_(machine.getMCSubtargetInfo()->checkFeatures("+zca")),
        word_(static_cast<int>(machine.getPointerSize(0))),
        first_(first),
        end_(end),
        frame_(static_cast<int>(llvm::alignTo(end * word_, kStackAlignment))) {}

  Routine Write() {
    const std::string section =
        machine_.Options.FunctionSections ? StrCat(".text.__riscv_save_", first_) : ".text";
    Line(".pushsection ", section, ",\"ax\",@progbits");
    Line(".p2align ", is_compressed_ ? 1 : 2);
    WriteSave();
    WriteRestore();
    Line(".popsection");
    return routine_;
  }

 private:
  // It returns through t0, and changes no register but sp, so it may come anywhere in a function.
  void WriteSave() {
    Begin("__riscv_save_");
    Frame(".cfi_return_column t0");
    Instruction("addi sp, sp, ", -frame_);
    Frame(".cfi_def_cfa_offset ", frame_);
    for (int i = 0; i < end_; ++i) Instruction(word_ == 8 ? "sd " : "sw ", Slot(i));
    Instruction("jr t0");
    End("__riscv_save_");
  }

  void WriteRestore() {
    Begin("__riscv_restore_");
    Frame(".cfi_def_cfa_offset ", frame_);
    for (int i = 0; i < end_; ++i) Frame(".cfi_offset ", Name(i), ", ", -(i + 1) * word_);
    for (int i = 0; i < end_; ++i) Instruction(word_ == 8 ? "ld " : "lw ", Slot(i));
    Instruction("addi sp, sp, ", frame_);
    Frame(".cfi_def_cfa_offset 0");
    for (int i = 0; i < end_; ++i) Frame(".cfi_restore ", Name(i));
    Instruction("ret");
    End("__riscv_restore_");
  }

  void Begin(const char* stem) {
    Line(".type ", stem, first_, ",@function");
    for (int i = first_; i < end_; ++i) Line(routine_.symbols.emplace_back(StrCat(stem, i)), ":");
    Frame(".cfi_startproc");
  }

  void End(const char* stem) {
    Frame(".cfi_endproc");
    Line(".size ", stem, first_, ", . - ", stem, first_);
  }

  static std::string Name(int index) { return index == 0 ? "ra" : StrCat("s", index - 1); }
  std::string Slot(int index) const {
    return StrCat(Name(index), ", ", frame_ - (index + 1) * word_, "(sp)");
  }

  void Line(const auto&... parts) { StrAppend(&routine_.assembly, parts..., "\n"); }
  void Frame(const auto&... parts) {
    if (has_frames_) Line(parts...);
  }
  void Instruction(const auto&... parts) {
    Line(parts...);
    routine_.bytes += is_compressed_ ? 2 : 4;
  }

  const llvm::TargetMachine& machine_;
  const bool has_frames_, is_compressed_;
  const int word_, first_, end_, frame_;
  Routine routine_ = {};
};

}  // namespace

bool MayCallToSave(const llvm::Function& function) {
  const llvm::Module& module = *function.getParent();
  const llvm::StringRef features = function.getFnAttribute("target-features").getValueAsString();
  const auto* abi = dyn_cast_or_null<llvm::MDString>(module.getModuleFlag("target-abi"));
  // An E base has other registers and frames. The routines restore a register even if the function
  // was to change it, and one that is reserved may be a global variable.
  const bool has_usual_registers = !features.contains("+e,") && !features.ends_with("+e") &&
                                   !features.contains("+reserve-x") &&
                                   (abi == nullptr || !abi->getString().ends_with("e"));
  const bool has_usual_convention = function.getCallingConv() == llvm::CallingConv::C ||
                                    function.getCallingConv() == llvm::CallingConv::Fast;
  return has_usual_registers && has_usual_convention && !features.contains("save-restore") &&
         module.getCodeModel() != llvm::CodeModel::Large &&
         !function.hasFnAttribute(llvm::Attribute::ShadowCallStack) &&
         !function.hasFnAttribute("hw-shadow-stack") &&
         !function.hasFnAttribute("patchable-function-entry");
}

std::vector<Routine> SaveRestoreRoutines(const llvm::TargetMachine& machine, bool has_frames) {
  const int in_each_step = kStackAlignment / static_cast<int>(machine.getPointerSize(0));
  std::vector<Routine> routines;
  for (int first = 0; first < kRegisters; first += in_each_step) {
    const int end = std::min(first + in_each_step, kRegisters);
    routines.push_back(Writer(machine, has_frames, first, end).Write());
  }
  return routines;
}

}  // namespace kiln::riscv
