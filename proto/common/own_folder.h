// Folders whose contents Kiln trusts. Whoever can write to a cache can plant code in it, so Kiln
// uses only those that nobody but this user and root can change.
#pragma once

#include <sys/stat.h>

#include <filesystem>

#include "absl/status/status.h"

namespace kiln {

// Whether the file's owner is neither this user nor root.
bool IsStrangers(const struct stat& file);
// Whether the file's mode lets in anyone but its owner. A group that is this user's alone does not.
bool ModeLetsOthersWrite(const struct stat& file);
bool ModeLetsOthersEnter(const struct stat& folder);

// PERMISSION_DENIED, with the remedy, if another user could write to `root`, or to `folder` or one
// between the two. A folder that is missing passes.
absl::Status CheckOwnFolder(const std::filesystem::path& root, const std::filesystem::path& folder);

// Makes `folder`, which is inside `root`, if it is missing, and checks it. If `root` is new, it is
// the user's alone.
absl::Status CreateOwnFolder(const std::filesystem::path& root,
                             const std::filesystem::path& folder);

// The mode for a file in such a folder, whatever the umask allows.
inline constexpr mode_t kOwnFileMode = 0644;

// $XDG_CACHE_HOME/kiln or ~/.cache/kiln. Empty if the user has neither.
std::filesystem::path UserCacheFolder();

}  // namespace kiln
