#include "server/daemon/config/setting_values.h"

#include <re2/re2.h>
#include <unistd.h>

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "proto/common/environment.h"

namespace kiln {

std::optional<uint64_t> ParseSize(const std::string& text) {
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

absl::Status CheckVariableNames(const std::set<std::string>& known) {
  // Kubernetes sets these in every pod, for a Service whose name begins with kilnd.
  const RE2 service_link("KILND_(.*_)?(SERVICE_HOST|PORT(_.*)?)");
  const bool in_pod = !Environment("KUBERNETES_SERVICE_HOST").empty();
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view setting = *variable;
    const std::string name(setting.substr(0, setting.find('=')));
    if (!name.starts_with("KILND_") || known.contains(name) ||
        (in_pod && RE2::FullMatch(name, service_link))) {
      continue;
    }
    return absl::InvalidArgumentError(absl::StrCat(
        name,
        " is not a setting; unset it, or name a flag of `kilnd --help`, as KILND_CACHE_DIR does"));
  }
  return absl::OkStatus();
}

}  // namespace kiln
