#include "client/kiln-cc/result_files.h"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "client/driver/answers.h"
#include "client/driver/user_command.h"
#include "client/support/files.h"
#include "proto/common/file_io.h"
#include "proto/common/status.h"

namespace kiln::cc {
namespace {

namespace fs = std::filesystem;

// clang names a side file after the output or the source, and puts it here or beside the output.
bool IsNamedBy(const Command& words, const std::vector<std::string>& outputs, std::string path) {
  const auto has = [&](const std::string& part) {
    return std::ranges::any_of(words,
                               [&](const std::string& word) { return Contains(word, part); });
  };
  if (path.starts_with('/') && !has(path)) {
    if (const std::string here = WorkingFolder() + "/"; path.starts_with(here))
      path.erase(0, here.size());
  }
  if (LooksLikeSource(path) && std::ranges::count(words, path) > std::ranges::count(outputs, path))
    return false;
  const std::string name = fs::path(path).filename();
  const std::string folder = path.substr(0, path.size() - name.size());
  const std::string stem = name.substr(0, name.find_first_of(".-", 1));
  const auto is_beside = [&](const std::string& output) {
    return fs::path(output).parent_path() == fs::path(path).parent_path();
  };
  return !stem.empty() &&
         (has(folder + stem) || (has(stem) && std::ranges::any_of(outputs, is_beside)));
}

absl::Status Write(const Result::File& file) {
  const std::string& path = file.path();
  const auto failure = [&] { return SystemError(absl::StatusCode::kPermissionDenied, path); };
  if (file.in_place()) {
    const UniqueFd opened(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    return opened && WriteAll(opened.get(), file.data()) ? absl::OkStatus() : failure();
  }
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) return failure();
  return WriteFile(path, file.data(), Links::kReplace, file.is_executable() ? 0777 : 0666);
}

}  // namespace

absl::Status ReadResultFiles(const Observations& observed, Result& result) {
  size_t room = kMaxResultBytes;
  std::set<std::string> seen = {"-", "/dev/null"};
  // clang makes an output's path absolute to write it. The command's own spelling suits any folder.
  const std::string here = WorkingFolder();
  for (const Observations::Written& written : observed.written()) {
    if (!written.path().starts_with('/')) seen.insert(fs::path(here) / written.path());
  }
  for (const Observations::Written& written : observed.written()) {
    struct stat status = {};
    // A temporary file has gone by now.
    if (!seen.insert(written.path()).second || stat(written.path().c_str(), &status) != 0) continue;
    if (!S_ISREG(status.st_mode)) return absl::UnimplementedError("not an ordinary file");
    Result::File& file = *result.add_files();
    file.set_path(written.path());
    file.set_in_place(written.in_place());
    file.set_is_executable(!written.in_place() && (status.st_mode & S_IXUSR) != 0);
    ASSIGN_OR_RETURN(*file.mutable_data(), ReadWholeFile(written.path(), room));
    room -= file.data().size();
  }
  return absl::OkStatus();
}

absl::Status WriteResultFiles(const Result& result, const Command& command) {
  const Command words = Arguments(command);
  const std::vector<std::string> outputs = GuessOutputs(command);
  for (const Result::File& file : result.files()) {
    if (!IsNamedBy(words, outputs, file.path()) || Contains(file.path(), {"\0", 1}))
      return absl::PermissionDeniedError("the command does not name " + file.path());
  }
  for (const Result::File& file : result.files()) RETURN_IF_ERROR(Write(file));
  return absl::OkStatus();
}

}  // namespace kiln::cc
