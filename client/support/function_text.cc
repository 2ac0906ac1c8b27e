#include "client/support/function_text.h"

#include <cxxabi.h>

#include <algorithm>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace kiln {
namespace {

const char* LimitName(int limit) {
  switch (limit) {
    case v1::FunctionStatistics::VGPRS:
      return "VGPRs";
    case v1::FunctionStatistics::SGPRS:
      return "SGPRs";
    case v1::FunctionStatistics::LDS:
      return "LDS";
    case v1::FunctionStatistics::WAVES_ATTRIBUTE:
      return "amdgpu_waves_per_eu";
    case v1::FunctionStatistics::WORKGROUP_SIZE:
      return "work-group size";
    default:
      return "something else";
  }
}

}  // namespace

std::string Demangle(const std::string& name) {
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  // Nested templates can double its length with each few characters.
  constexpr size_t kMaxBytes = 64 << 10;
  return plain && std::string_view(plain.get()).size() <= kMaxBytes ? plain.get() : name;
}

std::string WithoutParameters(const std::string& demangled) {
  int depth = 0;
  for (size_t i = demangled.rfind(')'); i != std::string::npos && i > 0; --i) {
    if (demangled[i] == ')') ++depth;
    if (demangled[i] == '(' && --depth == 0) return demangled.substr(0, i);
  }
  return demangled;
}

std::string TemplateName(const std::string& name) {
  std::string plain;
  int depth = 0;
  for (const char c : WithoutParameters(Demangle(name))) {
    depth += c == '<' ? 1 : 0;
    if (depth == 0) plain += c;
    depth -= c == '>' && depth > 0 ? 1 : 0;
  }
  return plain;
}

bool IsKernelBody(const std::string& name) {
  return name.find("__clang_ocl_kern_imp_") != std::string::npos;
}

bool LacksFigures(const v1::Statistics& statistics) {
  return statistics.functions().empty() && statistics.ir_after().functions() > 0;
}

std::string FormatStack(const v1::FunctionStatistics& function) {
  return absl::StrCat(function.stack_bytes(), function.dynamic_stack() ? "+" : "");
}

double ShareOfWaves(const v1::FunctionStatistics& kernel) {
  return static_cast<double>(kernel.occupancy()) /
         std::max({kernel.max_occupancy(), kernel.occupancy(), 1U});
}

std::string FormatOccupancy(const v1::FunctionStatistics& kernel) {
  return kernel.has_max_occupancy() ? absl::StrCat(kernel.occupancy(), "/", kernel.max_occupancy())
                                    : absl::StrCat(kernel.occupancy());
}

std::string FormatOccupancyLimits(const v1::FunctionStatistics& kernel) {
  return absl::StrJoin(kernel.occupancy_limits(), " and ",
                       [](std::string* text, int limit) { *text += LimitName(limit); });
}

std::string FormatScratchVariables(const v1::FunctionStatistics& kernel) {
  return absl::StrJoin(kernel.scratch_variables(), ", ", [](std::string* text, const auto& each) {
    absl::StrAppend(text, each.name().empty() ? "an unnamed local" : each.name(), " (",
                    each.bytes(), " B)");
  });
}

std::string Count(uint64_t count, const std::string& noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace kiln
