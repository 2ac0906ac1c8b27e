// What the clients know of each family of targets, without LLVM. The worker's TargetInfo has the
// rest.
#pragma once

#include <algorithm>
#include <string_view>

namespace kiln {

struct TargetFamily {
  // How its triples begin.
  std::string_view prefix;
  // What begins a comment in its assembly.
  const char* comment;
  // Its code is for one processor, which a module must have and a report names.
  bool is_gpu = false;
};

inline constexpr TargetFamily kTargetFamilies[] = {
    {.prefix = "riscv", .comment = "# "},
    {.prefix = "amdgcn", .comment = "; ", .is_gpu = true},
};

// Null for a target that Kiln does not compile for.
inline const TargetFamily* FindTarget(std::string_view triple) {
  const auto* found = std::ranges::find_if(kTargetFamilies, [&](const TargetFamily& family) {
    return triple.starts_with(family.prefix);
  });
  return found == std::end(kTargetFamilies) ? nullptr : found;
}

// False for a target that Kiln does not compile for.
inline bool TargetHas(std::string_view triple, bool TargetFamily::* trait) {
  const TargetFamily* family = FindTarget(triple);
  return family != nullptr && family->*trait;
}

}  // namespace kiln
