// What an AMDGPU object says about its kernels.
#pragma once

#include <vector>

#include "kiln/v1/response.pb.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Target/TargetMachine.h"
#include "server/worker/targets/target_info.h"

namespace kiln {

// The kernels in the object's metadata note, by name. Empty if it has no such note.
llvm::StringMap<v1::FunctionStatistics> ReadKernelMetadata(
    const llvm::object::ELFObjectFileBase& object);

// Sets each kernel's occupancy. Its register counts must be set already.
void SetOccupancies(const std::vector<MeasuredFunction>& kernels,
                    const llvm::TargetMachine& machine);

}  // namespace kiln
