#include "client/binary/kernels.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/AMDHSAKernelDescriptor.h"
#include "proto/common/kernel_metadata.h"
#include "proto/common/kernel_rules.h"
#include "proto/common/occupancy_limits.h"

namespace kiln::binary {
namespace {

using llvm::StringRef;

constexpr char kCuMode[] = "+cumode";

// An object gives the spills of kernels alone. For other functions, this counts the registers that
// are stored to a fixed place in the frame and loaded from there again, or put into lanes. One that
// the function has not yet written is only being saved for its caller.
class Scan {
 public:
  Scan(const Layout::Definition& function, const Layout& layout, const Disassembler& disassembler)
      : layout_(layout),
        disassembler_(disassembler),
        written_(disassembler.registers().getNumRegUnits()) {
    const StringRef bytes = layout.BytesOf(function);
    for (uint64_t offset = 0; offset < bytes.size();) {
      const Disassembler::Decoded decoded = disassembler.Decode(bytes.substr(offset));
      if (decoded.is_valid) {
        const StringRef name = disassembler.instructions().getName(decoded.instruction.getOpcode());
        FindCallee(name, function.address + offset, bytes.substr(offset, decoded.size));
        CountSpill(name, decoded.instruction);
      }
      offset += decoded.size;
    }
    for (const auto& [slot, registers] : stored_)
      vgpr_spills += loaded_.contains(slot) ? registers : 0;
  }

  std::vector<const Layout::Definition*> callees;
  uint32_t vgpr_spills = 0;
  uint32_t sgpr_spills = 0;

 private:
  // An address is the program counter plus a literal.
  void FindCallee(StringRef name, uint64_t address, StringRef bytes) {
    constexpr size_t kLiteral = 4;
    if (name.starts_with("S_GETPC_B64")) counter_ = address + bytes.size();
    if (!counter_ || !name.starts_with("S_ADD_") || bytes.size() <= kLiteral) return;
    const auto relocation = layout_.RelocationAt(address + kLiteral);
    uint64_t target = *counter_;
    counter_.reset();
    target +=
        relocation
            ? relocation->target - (address + kLiteral)
            : llvm::SignExtend64<32>(llvm::support::endian::read32le(bytes.data() + kLiteral));
    if (const auto slot = layout_.is_linked() ? layout_.RelocationAt(target) : std::nullopt)
      target = slot->target;
    const Layout::Definition* callee = layout_.FunctionAt(target);
    if (const StringRef weak = layout_.ImportAt(target); !weak.empty()) {
      const auto found = std::ranges::find(layout_.definitions(), weak, &Layout::Definition::name);
      if (found != layout_.definitions().end()) callee = layout_.FunctionAt(found->address);
    }
    if (callee != nullptr) callees.push_back(callee);
  }

  void CountSpill(StringRef name, const llvm::MCInst& instruction) {
    const llvm::MCRegisterInfo& registers = disassembler_.registers();
    const auto is_written = [&](const llvm::MCOperand& operand) {
      return operand.isReg() && operand.getReg().isValid() &&
             written_[static_cast<unsigned>(*registers.regunits(operand.getReg()).begin())];
    };
    if (name.starts_with("V_WRITELANE"))
      sgpr_spills += is_written(instruction.getOperand(1)) ? 1 : 0;
    if (name.starts_with("SCRATCH_") || name.starts_with("BUFFER_")) {
      // As in "scratch_store_dword off, v1, s32 offset:8". A volatile access ends in its flags.
      const std::string text = disassembler_.Print(instruction);
      const StringRef slot = StringRef(text).rsplit(", ").second;
      const bool is_fixed = StringRef(text).contains(" off,") &&
                            (slot.starts_with("s32") || slot.starts_with("s33")) &&
                            slot.count(' ') == slot.count(" offset:");
      if (is_fixed && name.contains("_LOAD_")) loaded_.insert(slot.str());
      if (is_fixed && name.contains("_STORE_") && is_written(instruction.getOperand(0))) {
        // Each half of a register is a unit.
        stored_[slot.str()] +=
            (llvm::range_size(registers.regunits(instruction.getOperand(0).getReg())) + 1) / 2;
      }
    }
    // A copy of the caller's frame pointer is the caller's too.
    const bool copies_unwritten = name.starts_with("S_MOV_B32") &&
                                  instruction.getOperand(1).isReg() &&
                                  !is_written(instruction.getOperand(1));
    const unsigned results = disassembler_.instructions().get(instruction.getOpcode()).getNumDefs();
    for (unsigned i = 0; i < std::min(results, instruction.getNumOperands()); ++i) {
      const llvm::MCOperand& result = instruction.getOperand(i);
      if (!result.isReg() || !result.getReg().isValid()) continue;
      for (const llvm::MCRegUnit unit : registers.regunits(result.getReg()))
        written_[static_cast<unsigned>(unit)] = !copies_unwritten;
    }
  }

  const Layout& layout_;
  const Disassembler& disassembler_;
  std::optional<uint64_t> counter_;
  llvm::BitVector written_;
  std::map<std::string, uint32_t> stored_;
  std::set<std::string> loaded_;
};

class Callees {
 public:
  Callees(const Layout& layout, const DebugInformation& debug, const v1::Target& target)
      : layout_(layout), debug_(debug), target_(target) {}

  void AddTo(v1::FunctionStatistics& figures, const Layout::Definition& kernel, bool may_call) {
    llvm::SetVector<const Layout::Definition*> reached;
    reached.insert(&kernel);
    for (size_t i = 0; i < reached.size(); ++i) {
      const auto locals = debug_.LocalsOf(reached[i]->address);
      figures.mutable_scratch_variables()->Add(locals.begin(), locals.end());
      if (!may_call) break;
      if (!disassembler_) disassembler_.emplace(GpuOf(target_, figures.wavefront_size()));
      const Scan& scan =
          scans_.try_emplace(reached[i], *reached[i], layout_, *disassembler_).first->second;
      reached.insert_range(scan.callees);
      if (i == 0) continue;
      figures.set_vgpr_spills(figures.vgpr_spills() + scan.vgpr_spills);
      figures.set_sgpr_spills(figures.sgpr_spills() + scan.sgpr_spills);
    }
    TrimScratchVariables(figures);
  }

 private:
  const Layout& layout_;
  const DebugInformation& debug_;
  const v1::Target& target_;
  std::optional<Disassembler> disassembler_;
  std::map<const Layout::Definition*, Scan> scans_;
};

}  // namespace

std::unique_ptr<llvm::MCSubtargetInfo> GpuOf(const v1::Target& target, uint32_t wavefront_size) {
  std::string features = wavefront_size == 32 ? "+wavefrontsize32" : "+wavefrontsize64";
  if (llvm::is_contained(target.features(), kCuMode)) absl::StrAppend(&features, ",", kCuMode);
  return DescribeProcessor(llvm::Triple(target.triple()), target.cpu(), features);
}

absl::Status ReadKernels(const Layout& layout, const DebugInformation& debug,
                         v1::CompileResponse& figures) {
  namespace hsa = llvm::amdhsa;
  v1::Target& target = *figures.mutable_target();
  target.set_cpu(layout.file().tryGetCPUName().value_or("").str());
  const llvm::StringMap<KernelMetadata> metadata = ReadKernelMetadata(layout.file());
  if (llvm::any_of(metadata, [](const auto& kernel) { return kernel.second.uses_cu_mode; }))
    target.add_features(kCuMode);
  llvm::StringMap<StringRef> descriptors;
  for (const Layout::Definition& variable : layout.variables()) {
    if (StringRef name = variable.name; name.consume_back(".kd"))
      descriptors[name] = layout.BytesOf(variable);
  }
  Callees callees(layout, debug, target);
  size_t measured = 0;
  for (auto&& [function, kernel] :
       llvm::zip_equal(layout.functions(), *figures.mutable_statistics()->mutable_functions())) {
    const auto found = metadata.find(function.name);
    const StringRef descriptor = descriptors.lookup(function.name);
    if (found == metadata.end() || descriptor.size() < sizeof(hsa::kernel_descriptor_t)) continue;
    kernel.MergeFrom(found->second.figures);
    const auto gpu = GpuOf(target, kernel.wavefront_size());
    if (gpu == nullptr) return absl::UnimplementedError("is for a GPU that Kiln does not know");
    // That is its own frame, unless it calls something.
    kernel.set_stack_bytes(kernel.scratch_bytes());
    WorkOutOccupancy(
        kernel, found->second.has_one_size,
        llvm::support::endian::read32le(descriptor.data() + hsa::COMPUTE_PGM_RSRC1_OFFSET), *gpu);
    if (kernel.scratch_bytes() > 0)
      callees.AddTo(kernel, function, /*may_call=*/layout.functions().size() > metadata.size());
    ++measured;
  }
  if (measured == metadata.size() && measured == descriptors.size()) return absl::OkStatus();
  return absl::UnimplementedError(
      "has a kernel without metadata or a descriptor; build it for HSA, with code object version 4 "
      "or later");
}

}  // namespace kiln::binary
