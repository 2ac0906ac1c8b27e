#include "server/daemon/config/setting_values.h"

#include <re2/re2.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "proto/common/environment.h"

namespace kiln {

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
