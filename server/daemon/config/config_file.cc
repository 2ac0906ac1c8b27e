#include "server/daemon/config/config_file.h"

#include <re2/re2.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "proto/common/status.h"
#include "proto/common/text_file.h"

namespace kiln {

absl::StatusOr<std::vector<Setting>> ReadConfigFile(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file));
  const RE2 form(R"re(([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'#][^#]*?))\s*(?:#.*)?)re",
                 RE2::Latin1);
  std::vector<Setting> settings;
  for (const Line& line : ContentLines(text)) {
    Setting setting;
    setting.place = absl::StrCat(file.string(), ":", line.number);
    std::string single_quoted;
    std::string bare;
    if (!RE2::FullMatch(line.text, form, &setting.name, &setting.value, &single_quoted, &bare)) {
      return absl::InvalidArgumentError(setting.place + ": write NAME = VALUE, as in workers = 8");
    }
    absl::StrAppend(&setting.value, single_quoted, bare);
    if (std::ranges::count(settings, setting.name, &Setting::name) > 0) {
      return absl::InvalidArgumentError(
          absl::StrCat(setting.place, ": ", setting.name, " is set twice; keep one"));
    }
    settings.push_back(std::move(setting));
  }
  return settings;
}

}  // namespace kiln
