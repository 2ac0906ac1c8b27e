// Reads a duration on a command line: "30s", "10m", "1h30m", or a number of seconds.
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>

#include "absl/time/time.h"

namespace kiln {

// Empty if the text is not a duration, or is negative.
inline std::optional<std::chrono::nanoseconds> ParseDuration(const std::string& text) {
  absl::Duration duration;
  if (!absl::ParseDuration(text, &duration) && !absl::ParseDuration(text + "s", &duration))
    return std::nullopt;
  if (duration < absl::ZeroDuration()) return std::nullopt;
  // A year is as good as for ever, and can be added to any clock.
  return absl::ToChronoNanoseconds(std::min(duration, absl::Hours(24 * 365)));
}

}  // namespace kiln
