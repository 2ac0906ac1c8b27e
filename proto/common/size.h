// Reads a size in a setting.
#pragma once

#include <re2/re2.h>

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"

namespace kiln {

// "4096", "512MiB", "1.5 GB", "2g". Each unit is 1,024 of the one before.
inline std::optional<uint64_t> ParseSize(const std::string& text) {
  double number = 0;
  std::string unit;
  if (!RE2::FullMatch(absl::AsciiStrToLower(text), R"(\s*(\d*\.?\d+)\s*(?:([kmgtp])i?)?b?\s*)",
                      &number, &unit)) {
    return std::nullopt;
  }
  const size_t power = unit.empty() ? 0 : std::string_view("kmgtp").find(unit) + 1;
  const double bytes = std::ldexp(number, 10 * static_cast<int>(power));
  if (bytes >= 0x1p63 || (unit.empty() && bytes != std::floor(bytes))) return std::nullopt;
  return static_cast<uint64_t>(bytes);
}

}  // namespace kiln
