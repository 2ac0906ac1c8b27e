// What an AMDGPU object says about its kernels.
#pragma once

#include "kiln/v1/response.pb.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Object/ELFObjectFile.h"

namespace kiln {

struct KernelMetadata {
  v1::FunctionStatistics figures;
  // It can be launched only with work groups of its largest size.
  bool has_one_size = false;
  // Its work groups stay on one compute unit, on a GPU where they need not.
  bool uses_cu_mode = false;
};

// The kernels in the object's metadata notes, by name.
llvm::StringMap<KernelMetadata> ReadKernelMetadata(const llvm::object::ELFObjectFileBase& object);

}  // namespace kiln
