// The sections of LLVM's own that may be joined by putting one unit's after another's. Any other
// might be one table with a header, as stack maps are.
#pragma once

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"

namespace kiln::join {

// The name may go on after a dot.
inline bool IsKnownSection(llvm::StringRef name) {
  // clang-format off
  constexpr llvm::StringRef kNames[] = {
      ".text", ".rodata", ".data", ".bss", ".srodata", ".sdata", ".sbss", ".tdata", ".tbss",
      ".eh_frame", ".gcc_except_table", ".init_array", ".fini_array", ".ctors", ".dtors",
      ".comment", ".note", ".riscv.attributes", ".AMDGPU.gpr_maximums", ".AMDGPU.csdata",
      ".GCC.command.line", ".deplibs", ".linker-options", ".stack_sizes", ".kcfi_traps",
      "__patchable_function_entries", "xray_instr_map", "xray_fn_idx"};
  // clang-format on
  return name.starts_with(".debug_") || llvm::any_of(kNames, [&](llvm::StringRef known) {
           return name.starts_with(known) && (name == known || name[known.size()] == '.');
         });
}

}  // namespace kiln::join
