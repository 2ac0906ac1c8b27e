#include "client/support/outage.h"

#include "absl/strings/escaping.h"
#include "client/support/launcher_folder.h"
#include "proto/common/digest.h"
#include "proto/common/environment.h"
#include "proto/common/file_io.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

// A file whose modification time is that of the last outage.
fs::path Marker() {
  const fs::path folder = LauncherFolder("outages");
  const std::string server = DigestOf(Environment("KILN_SERVER")).hash().substr(0, 8);
  return folder.empty() ? folder : folder / absl::BytesToHexString(server);
}

}  // namespace

void NoteOutage() {
  const fs::path marker = Marker();
  if (!marker.empty()) ReplaceFile(marker, "", marker.parent_path(), kOwnFileMode).IgnoreError();
}

bool IsOutageRecent() {
  std::error_code error;
  const fs::file_time_type noted = fs::last_write_time(Marker(), error);
  return !error &&
         std::chrono::abs(fs::file_time_type::clock::now() - noted) < std::chrono::seconds(15);
}

}  // namespace kiln
