#include "server/worker/targets/amdgpu/kernel_metadata.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/Support/FormatVariadic.h"
#include "server/worker/targets/assemble.h"

namespace kiln {
namespace {

llvm::StringRef MetadataNote(const llvm::object::ELF64LEFile& elf) {
  for (const auto& section : llvm::cantFail(elf.sections())) {
    if (section.sh_type != llvm::ELF::SHT_NOTE) continue;
    llvm::StringRef found;
    llvm::Error error = llvm::Error::success();
    for (const auto& note : elf.notes(section, error)) {
      if (note.getName() == "AMDGPU" && note.getType() == llvm::ELF::NT_AMDGPU_METADATA) {
        found = note.getDescAsStringRef(section.sh_addralign);
      }
    }
    // Inline assembly can write a malformed note section of its own.
    llvm::consumeError(std::move(error));
    if (!found.empty()) return found;
  }
  return "";
}

v1::FunctionStatistics ReadKernel(llvm::msgpack::MapDocNode& fields) {
  const auto number = [&](llvm::StringRef key) -> uint32_t {
    const auto& node = fields[key];
    return !node.isEmpty() && node.getKind() == llvm::msgpack::Type::UInt ? node.getUInt() : 0;
  };
  v1::FunctionStatistics kernel;
  kernel.set_kernel(true);
  kernel.set_vgprs(number(".vgpr_count"));
  kernel.set_agprs(number(".agpr_count"));
  kernel.set_sgprs(number(".sgpr_count"));
  kernel.set_vgpr_spills(number(".vgpr_spill_count"));
  kernel.set_sgpr_spills(number(".sgpr_spill_count"));
  kernel.set_scratch_bytes(number(".private_segment_fixed_size"));
  kernel.set_lds_bytes(number(".group_segment_fixed_size"));
  kernel.set_wavefront_size(number(".wavefront_size"));
  kernel.set_max_workgroup_size(number(".max_flat_workgroup_size"));
  const auto& dynamic = fields[".uses_dynamic_stack"];
  kernel.set_dynamic_stack(!dynamic.isEmpty() &&
                           dynamic.getKind() == llvm::msgpack::Type::Boolean && dynamic.getBool());
  return kernel;
}

// A kernel that calls unknown code takes its register counts from the whole module, so when its
// remark is made the occupancy is still `occupancy(<five constants>, <SGPRs>, <VGPRs>)`. This puts
// the final counts in, and lets the assembler do the sum as it would have.
std::string WithFinalCounts(const MeasuredFunction& kernel) {
  constexpr int kConstants = 5;
  llvm::SmallVector<llvm::StringRef> parts;
  kernel.occupancy.split(parts, ',', kConstants);
  parts.pop_back();
  return llvm::formatv("{0}, {1}, {2})", llvm::join(parts, ","),
                       std::max(kernel.statistics->sgprs(), 1U),
                       std::max(kernel.statistics->vgprs(), 1U));
}

}  // namespace

llvm::StringMap<v1::FunctionStatistics> ReadKernelMetadata(
    const llvm::object::ELFObjectFileBase& object) {
  llvm::StringMap<v1::FunctionStatistics> kernels;
  const auto* elf = llvm::dyn_cast<llvm::object::ELF64LEObjectFile>(&object);
  if (elf == nullptr || elf->getArch() != llvm::Triple::amdgcn) return kernels;
  llvm::msgpack::Document document;
  if (!document.readFromBlob(MetadataNote(elf->getELFFile()), /*Multi=*/false)) return kernels;
  for (auto& entry : document.getRoot().getMap(true)["amdhsa.kernels"].getArray(true)) {
    auto& fields = entry.getMap(true);
    kernels[fields[".name"].toString()] = ReadKernel(fields);
  }
  return kernels;
}

void SetOccupancies(const std::vector<MeasuredFunction>& kernels,
                    const llvm::TargetMachine& machine) {
  std::vector<v1::FunctionStatistics*> pending;
  std::string text = ".data\n";
  for (const MeasuredFunction& kernel : kernels) {
    if (uint32_t waves = 0; !kernel.occupancy.getAsInteger(10, waves)) {
      kernel.statistics->set_occupancy(waves);
    } else if (kernel.occupancy.starts_with("occupancy(")) {
      pending.push_back(kernel.statistics);
      text += ".byte " + WithFinalCounts(kernel) + "\n";
    }
  }
  if (pending.empty()) return;
  const std::optional<std::string> object = Assemble(text, machine);
  if (!object) llvm::reportFatalInternalError("cannot evaluate a kernel's occupancy");
  const auto file = llvm::cantFail(
      llvm::object::ObjectFile::createELFObjectFile(llvm::MemoryBufferRef(*object, "")));
  for (const llvm::object::SectionRef& section : file->sections()) {
    if (llvm::cantFail(section.getName()) != ".data") continue;
    for (auto [kernel, waves] : llvm::zip(pending, llvm::cantFail(section.getContents()))) {
      kernel->set_occupancy(waves);
    }
  }
}

}  // namespace kiln
