// When one build of a kernel is worse than another. `kiln diff` fails for these, and the compiler
// keeps no change of its own that has one.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kiln/v1/response.pb.h"

namespace kiln {

inline uint64_t Spills(const v1::FunctionStatistics& kernel) {
  return uint64_t{kernel.vgpr_spills()} + kernel.sgpr_spills();
}

// Keeps the largest, in order.
inline void TrimScratchVariables(v1::FunctionStatistics& kernel) {
  constexpr int kMost = 8;
  auto& variables = *kernel.mutable_scratch_variables();
  std::sort(variables.begin(), variables.end(), [](const auto& a, const auto& b) {
    return a.bytes() != b.bytes() ? a.bytes() > b.bytes() : a.name() < b.name();
  });
  if (variables.size() > kMost) variables.DeleteSubrange(kMost, variables.size() - kMost);
}

struct Regression {
  enum Kind : uint8_t { kUnboundedScratch, kScratch, kSpills, kOccupancy };
  Kind kind;
  // As in "gained scratch: 0 -> 16 bytes".
  std::string text;
};

inline std::vector<Regression> Regressions(const v1::FunctionStatistics& was,
                                           const v1::FunctionStatistics& now) {
  std::vector<Regression> found;
  if (now.dynamic_stack() && !was.dynamic_stack())
    found.push_back({Regression::kUnboundedScratch, "gained scratch with no bound"});
  const auto add = [&](Regression::Kind kind, const char* what, uint32_t from, uint32_t to,
                       const char* unit = "") {
    if (kind == Regression::kOccupancy ? to < from : to > from)
      found.push_back({kind, absl::StrCat(what, ": ", from, " -> ", to, unit)});
  };
  add(Regression::kScratch, "gained scratch", was.scratch_bytes(), now.scratch_bytes(), " bytes");
  add(Regression::kSpills, "gained VGPR spills", was.vgpr_spills(), now.vgpr_spills());
  add(Regression::kSpills, "gained SGPR spills", was.sgpr_spills(), now.sgpr_spills());
  add(Regression::kOccupancy, "lost occupancy", was.occupancy(), now.occupancy());
  return found;
}

}  // namespace kiln
