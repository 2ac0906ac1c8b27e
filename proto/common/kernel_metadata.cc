#include "proto/common/kernel_metadata.h"

#include "llvm/BinaryFormat/MsgPackDocument.h"

namespace kiln {
namespace {

// A link of several objects has a note for each.
std::vector<llvm::StringRef> MetadataNotes(const llvm::object::ELF64LEFile& elf) {
  std::vector<llvm::StringRef> found;
  for (const auto& section : llvm::cantFail(elf.sections())) {
    if (section.sh_type != llvm::ELF::SHT_NOTE) continue;
    llvm::Error error = llvm::Error::success();
    for (const auto& note : elf.notes(section, error)) {
      if (note.getName() == "AMDGPU" && note.getType() == llvm::ELF::NT_AMDGPU_METADATA)
        found.push_back(note.getDescAsStringRef(section.sh_addralign));
    }
    // Inline assembly can write a malformed note section of its own.
    llvm::consumeError(std::move(error));
  }
  return found;
}

KernelMetadata ReadKernel(llvm::msgpack::MapDocNode& fields) {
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
  const auto has = [&](llvm::StringRef key) { return fields.find(key) != fields.end(); };
  // Looking a number up adds its key.
  const bool has_modes = has(".workgroup_processor_mode");
  return {.figures = std::move(kernel),
          .has_one_size = has(".reqd_workgroup_size"),
          .uses_cu_mode = has_modes && number(".workgroup_processor_mode") == 0};
}

}  // namespace

llvm::StringMap<KernelMetadata> ReadKernelMetadata(const llvm::object::ELFObjectFileBase& object) {
  llvm::StringMap<KernelMetadata> kernels;
  const auto* elf = llvm::dyn_cast<llvm::object::ELF64LEObjectFile>(&object);
  if (elf == nullptr || elf->getArch() != llvm::Triple::amdgcn) return kernels;
  for (const llvm::StringRef note : MetadataNotes(elf->getELFFile())) {
    llvm::msgpack::Document document;
    if (!document.readFromBlob(note, /*Multi=*/false)) continue;
    for (auto& entry : document.getRoot().getMap(true)["amdhsa.kernels"].getArray(true)) {
      auto& fields = entry.getMap(true);
      if (const auto& name = fields[".name"]; !name.isEmpty() && name.isString())
        kernels[name.getString()] = ReadKernel(fields);
    }
  }
  return kernels;
}

}  // namespace kiln
