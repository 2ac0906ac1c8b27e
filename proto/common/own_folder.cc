#include "proto/common/own_folder.h"

#include <grp.h>
#include <pwd.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <optional>

#include "absl/strings/str_cat.h"
#include "proto/common/environment.h"
#include "proto/common/status.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

// Most systems give each user a group of the same name, and many then set a umask of 002.
std::optional<gid_t> FindPersonalGroup() {
  std::array<char, 4096> user_text, group_text;
  passwd user = {};
  group primary = {};
  passwd* found_user = nullptr;
  group* found_group = nullptr;
  getpwuid_r(geteuid(), &user, user_text.data(), user_text.size(), &found_user);
  if (found_user == nullptr) return std::nullopt;
  getgrgid_r(user.pw_gid, &primary, group_text.data(), group_text.size(), &found_group);
  if (found_group == nullptr || std::strcmp(primary.gr_name, user.pw_name) != 0)
    return std::nullopt;
  for (char** member = primary.gr_mem; *member != nullptr; ++member) {
    if (std::strcmp(*member, user.pw_name) != 0) return std::nullopt;
  }
  return user.pw_gid;
}

bool IsPersonal(gid_t group) {
  static const std::optional<gid_t> personal = FindPersonalGroup();
  return group == personal;
}

// Under an access control list, the group's bits are the most that any user in the list may do.
bool ListLetsOthersWrite(const fs::path& folder, const struct stat& info) {
  return (info.st_mode & S_IWGRP) != 0 &&
         getxattr(folder.c_str(), "system.posix_acl_access", nullptr, 0) > 0;
}

absl::Status CheckOne(const fs::path& folder, const struct stat& info) {
  constexpr char kRisk[] = " could plant code in it; ";
  if (IsStrangers(info)) {
    return absl::PermissionDeniedError(
        absl::StrCat(folder.string(), " belongs to user ", info.st_uid, ", who", kRisk,
                     "take it over with `chown -R`, or name a folder of your own"));
  }
  if (ModeLetsOthersWrite(info) || ListLetsOthersWrite(folder, info)) {
    return absl::PermissionDeniedError(
        absl::StrCat(folder.string(), " is writable by other users, who", kRisk,
                     "close it with `chmod -R go-w`, or name a new folder inside it"));
  }
  return absl::OkStatus();
}

// Whoever owns a link chooses where it leads.
absl::Status CheckLinksTo(const fs::path& folder) {
  for (fs::path path = folder; path.has_relative_path(); path = path.parent_path()) {
    if (struct stat info = {};
        lstat(path.c_str(), &info) == 0 && S_ISLNK(info.st_mode) && IsStrangers(info)) {
      return absl::PermissionDeniedError(absl::StrCat(path.string(),
                                                      " is a link that belongs to user ",
                                                      info.st_uid, "; name the folder itself"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

bool IsStrangers(const struct stat& file) { return file.st_uid != geteuid() && file.st_uid != 0; }

bool ModeLetsOthersWrite(const struct stat& file) {
  return (file.st_mode & S_IWOTH) != 0 ||
         ((file.st_mode & S_IWGRP) != 0 && !IsPersonal(file.st_gid));
}

bool ModeLetsOthersEnter(const struct stat& folder) {
  return (folder.st_mode & (S_IXGRP | S_IXOTH)) != 0;
}

absl::Status CheckOwnFolder(const fs::path& root, const fs::path& folder) {
  RETURN_IF_ERROR(CheckLinksTo(root));
  fs::path next = root;
  const fs::path below = folder.lexically_relative(root);
  for (auto part = below.begin();; next /= *part++) {
    struct stat info = {};
    if (stat(next.c_str(), &info) != 0) return absl::OkStatus();
    RETURN_IF_ERROR(CheckOne(next, info));
    if (!ModeLetsOthersEnter(info) || part == below.end()) return absl::OkStatus();
  }
}

absl::Status CreateOwnFolder(const fs::path& root, const fs::path& folder) {
  RETURN_IF_ERROR(CheckOwnFolder(root, folder));
  std::error_code error;
  if (fs::is_directory(folder, error)) return absl::OkStatus();
  fs::create_directories(root.parent_path(), error);
  fs::path next = root;
  const fs::path below = folder.lexically_relative(root);
  for (auto part = below.begin();; next /= *part++) {
    if (mkdir(next.c_str(), next == root ? 0700 : 0755) != 0 && errno != EEXIST)
      return SystemError(absl::StatusCode::kUnavailable, "cannot create " + next.string());
    // Check again, since another user may have made one of the folders first.
    if (part == below.end()) return CheckOwnFolder(root, folder);
  }
}

fs::path UserCacheFolder() {
  if (const fs::path cache = Environment("XDG_CACHE_HOME"); cache.is_absolute())
    return cache / "kiln";
  const fs::path home = Environment("HOME");
  return home.is_absolute() ? home / ".cache/kiln" : fs::path();
}

}  // namespace kiln
