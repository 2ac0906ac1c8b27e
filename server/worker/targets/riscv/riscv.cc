// RISC-V, of 32 and 64 bits.

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/TargetParser/RISCVTargetParser.h"
#include "server/worker/diagnostics/errors.h"
#include "server/worker/targets/riscv/isa.h"
#include "server/worker/targets/riscv/linked_size.h"
#include "server/worker/targets/riscv/save_restore.h"
#include "server/worker/targets/riscv/search_settings.h"
#include "server/worker/targets/target_info.h"

namespace kiln {
namespace {

constexpr char kWarmUpModule[] = R"(
target triple = "riscv64-unknown-linux-gnu"
define void @clear(ptr %out) {
  store i32 0, ptr %out
  ret void
})";

llvm::StringRef ShortestNop(uint32_t flags) {
  return (flags & llvm::ELF::EF_RISCV_RVC) != 0 ? llvm::StringRef("\x01\0", 2)
                                                : llvm::StringRef("\x13\0\0\0", 4);
}

class VectorCheck {
 public:
  explicit VectorCheck(const Target& target) : target_(target) {}

  std::string operator()(const llvm::Instruction& instruction) {
    if (!UsesScalableVector(instruction) || HasVectorUnit(*instruction.getFunction())) return "";
    return "a scalable vector needs the vector extension; add +v to the features";
  }

 private:
  bool HasVectorUnit(const llvm::Function& function) {
    const llvm::Attribute cpu = function.getFnAttribute("target-cpu");
    const llvm::Attribute features = function.getFnAttribute("target-features");
    const auto [entry, is_new] =
        has_vector_unit_.try_emplace({cpu.getRawPointer(), features.getRawPointer()});
    if (is_new) {
      const auto expanded = Architecture(target_.triple)
                                .Expand(cpu.isValid() ? cpu.getValueAsString() : target_.cpu,
                                        features.isValid() ? features.getValueAsString().str()
                                                           : llvm::join(target_.features, ","));
      entry->second = IsEnabled(*expanded, "zve32x");
    }
    return entry->second;
  }

  const Target& target_;
  // Keyed by a function's "target-cpu" and "target-features".
  llvm::DenseMap<std::pair<void*, void*>, bool> has_vector_unit_;
};

class Riscv final : public TargetInfo {
 public:
  Riscv()
      : TargetInfo({.architectures = {"riscv32", "riscv64"},
                    .example_triples = {"riscv64-linux-gnu", "riscv32-unknown-elf"},
                    .option_prefix = "riscv-",
                    .llvm_options = {"riscv-add-build-attributes", "riscv-enable-pipeliner",
                                     "riscv-no-aliases", "riscv-v-fixed-length-vector-lmul-max",
                                     "riscv-v-register-bit-width-lmul", "riscv-v-slp-max-vf",
                                     "riscv-v-vector-bits-max", "riscv-v-vector-bits-min"},
                    .warm_up_module = kWarmUpModule,
                    .default_features = {"relax"},
                    .join = {.attributes_type = llvm::ELF::SHT_RISCV_ATTRIBUTES,
                             .offset_relocation = llvm::ELF::R_RISCV_32,
                             .relaxation = {{llvm::ELF::R_RISCV_RELAX, llvm::ELF::R_RISCV_ALIGN,
                                             ShortestNop}}},
                    .search = riscv::SmallestCode()}) {}

  Names Cpus(const llvm::Triple& triple) const override {
    llvm::SmallVector<llvm::StringRef> names;
    llvm::RISCV::fillValidCPUArchList(names, triple.isRISCV64());
    return {names.begin(), names.end()};
  }

  bool HasCpu(const llvm::Triple& triple, llvm::StringRef name) const override {
    // The back end reads "generic" as generic-rv32 or generic-rv64, and rustc writes it.
    return name == "generic" || llvm::RISCV::parseCPU(name, triple.isRISCV64());
  }

  bool HasTuneCpu(const llvm::Triple& triple, llvm::StringRef name) const override {
    return llvm::RISCV::parseTuneCPU(name, triple.isRISCV64());
  }

  Names Abis(const llvm::Triple& triple) const override { return riscv::Abis(triple); }

  absl::StatusOr<Target> Resolve(const TargetSources& sources) const override {
    return riscv::ResolveIsa(sources);
  }

  absl::Status CompleteAsLinker(const llvm::Module&, Target& target) const override {
    riscv::DropIdleFeatures(target);
    return absl::OkStatus();
  }

  absl::Status CheckSettings(const v1::CompileRequest&, const llvm::Triple& triple,
                             llvm::Reloc::Model relocation,
                             std::optional<llvm::CodeModel::Model> code_model) const override {
    if (code_model != llvm::CodeModel::Large ||
        (triple.isRISCV64() && relocation == llvm::Reloc::Static)) {
      return absl::OkStatus();
    }
    return WrongRequest("the large code model needs riscv64 and the static relocation model");
  }

  void AddFrontEndFeatures(const Target& target, const llvm::Module&,
                           llvm::StringMap<bool>& features) const override {
    features[target.triple.isRISCV64() ? "64bit" : "32bit"] = true;
  }

  InstructionCheck MakeInstructionCheck(const Target& target) const override {
    return VectorCheck(target);
  }

  LinkedSize SizeWhenLinked(const llvm::object::ELFObjectFileBase& object) const override {
    return riscv::SizeWhenLinked(object);
  }

  std::vector<Routine> Routines(const llvm::TargetMachine& machine,
                                bool has_frames) const override {
    return riscv::SaveRestoreRoutines(machine, has_frames);
  }
};

}  // namespace

const TargetInfo& RiscvInfo() {
  static const Riscv info;
  return info;
}

}  // namespace kiln
