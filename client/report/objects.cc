#include "client/report/objects.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/support/reply_files.h"
#include "client/support/targets.h"
#include "proto/common/text.h"

namespace kiln::report {
namespace {

namespace fs = std::filesystem;
using absl::StrCat;

constexpr char kRemedy[] = "; build it again with KILN_SAVE_REPLY=1 and CCACHE_RECACHE=1";

// Whether a compiler made it for one of Kiln's targets. An assembly source never has a reply.
bool HoldsOurCode(const std::string& bytes) {
  const auto has = [&](const char* text) { return absl::StrContains(bytes, text); };
  if (bytes.starts_with("BC\xC0\xDE")) {
    return std::ranges::any_of(kTargetFamilies, [&](const TargetFamily& family) {
      return bytes.find(family.prefix) != std::string::npos;
    });
  }
  if (bytes.starts_with("__CLANG_OFFLOAD_BUNDLE__") || bytes.starts_with("CCOB")) return true;
  Elf32_Ehdr header;
  if (!bytes.starts_with(ELFMAG) || bytes.size() < sizeof header) return false;
  std::memcpy(&header, bytes.data(), sizeof header);
  if (std::ranges::count(kTargetFamilies, header.e_machine, &TargetFamily::elf_machine) == 0)
    return has(".hipFatBinSegment") || has("__CLANG_OFFLOAD_BUNDLE__hip");
  return has(".comment") || has(".llvm_addrsig");
}

class ObjectChecker {
 public:
  ObjectChecker(const Budget& budget, const std::string& build) : budget_(budget), build_(build) {}

  void CheckReplies(const std::vector<SavedReply>& replies) {
    std::set<fs::path> seen;
    std::vector<const SavedReply*> orphans;
    for (const SavedReply& saved : replies) {
      absl::string_view name = saved.file.native();
      if (saved.object_hash.empty() || !absl::ConsumeSuffix(&name, kReplySuffix) ||
          !seen.insert(saved.file).second)
        continue;
      const std::string object(name);
      if (std::error_code error; !fs::exists(object, error)) {
        orphans.push_back(&saved);
      } else if (HashOfObject(object).value_or("") != saved.object_hash) {
        Add(Finding::kError, &saved,
            StrCat("'", object, "' has changed since its reply was saved", kRemedy));
      }
    }
    // Replies that were copied out of a build have no objects at all.
    if (orphans.size() == seen.size()) return;
    for (const SavedReply* saved : orphans) {
      Add(Finding::kError, saved,
          StrCat("'", saved->file.string(), "' is left from an object that has gone; delete it"));
    }
  }

  void CheckFolder(const fs::path& folder) {
    std::set<fs::path> paths;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      paths.insert(entry->path());
    }
    if (error) Add(Finding::kError, nullptr, "not every object can be listed: " + error.message());
    for (const fs::path& path : paths) {
      const bool is_object = path.extension() == ".o" || path.extension() == ".obj";
      if (fs::is_symlink(path, error) && fs::is_directory(path, error)) {
        Add(Finding::kWarning, nullptr,
            StrCat("'", path.string(), "' is a link to a folder, and was not followed"));
      } else if (is_object && !paths.contains(path.native() + kReplySuffix) &&
                 fs::is_regular_file(path, error) &&
                 !MayBeUnmeasured(budget_, path.lexically_relative(folder))) {
        if (const auto bytes = ReadFile(path); bytes.ok() && !HoldsOurCode(*bytes)) continue;
        Add(Finding::kError, nullptr,
            StrCat("'", path.string(), "' has no reply", kRemedy,
                   ", or name it in the budget's allow_unmeasured"));
      }
    }
  }

  std::vector<Finding> TakeFindings() { return std::move(findings_); }

 private:
  void Add(Finding::Level level, const SavedReply* module, const std::string& message) {
    findings_.push_back({.level = level,
                         .rule = "gate/object",
                         .message = ToUtf8(StrCat("in the ", build_, " build, ", message)),
                         .module = module});
  }

  const Budget& budget_;
  const std::string& build_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> CheckObjects(const std::string& path, const std::vector<SavedReply>& replies,
                                  const Budget& budget, const std::string& build) {
  ObjectChecker checker(budget, build);
  checker.CheckReplies(replies);
  if (replies.front().name_in_folder.ends_with(kReplySuffix)) checker.CheckFolder(path);
  return checker.TakeFindings();
}

}  // namespace kiln::report
