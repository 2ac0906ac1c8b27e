#include "client/kiln-cc/plan_memo.h"

#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/driver/user_command.h"
#include "client/support/launcher_folder.h"
#include "proto/common/digest.h"
#include "proto/common/file_io.h"
#include "proto/common/status.h"

namespace kiln::cc {
namespace {

namespace fs = std::filesystem;

// A command with its files' names left as blanks, and the name that goes in each blank. A blank is
// a NUL and the flag that it follows in the plan.
struct Form {
  Command command;
  std::map<std::string, std::string> names;
};

std::string Blank(const std::string& flag) { return '\0' + flag; }

// The driver passes such a name on unchanged.
bool IsPlain(const std::string& name) {
  return !name.empty() && name[0] != '-' && std::ranges::all_of(name, [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_./+-", c);
  });
}

std::optional<Form> FormOf(const Command& command) {
  const std::map<std::string, std::string> flag_in_plan = {
      {"-o", "-o"}, {"-MF", "-dependency-file"}, {"-MT", "-MT"}};
  Form form = {.command = command, .names = {}};
  for (size_t i = 1; i < command.size(); ++i) {
    // These flags hold the dependency file's target inside a word, where no blank can replace it.
    if (command[i] != "-MT" && (command[i].starts_with("-MT") || command[i].starts_with("-MQ") ||
                                command[i].starts_with("-Wp,")))
      return std::nullopt;
    const auto flag = flag_in_plan.find(command[i - 1]);
    if (flag == flag_in_plan.end() && !LooksLikeSource(command[i])) continue;
    const std::string blank = Blank(flag == flag_in_plan.end() ? "source" : flag->second);
    if (!IsPlain(command[i]) || !form.names.try_emplace(blank, command[i]).second)
      return std::nullopt;
    // The extension picks the language.
    form.command[i] = blank + fs::path(command[i]).extension().string();
  }
  std::error_code error;
  if (!form.names.contains(Blank("-o")) || !fs::is_regular_file(form.names[Blank("source")], error))
    return std::nullopt;
  form.names[Blank("-main-file-name")] = fs::path(form.names[Blank("source")]).filename();
  form.names.try_emplace(Blank("-MT"), form.names[Blank("-o")]);
  return form;
}

std::optional<Plan> WithBlanks(Plan plan, const Form& form) {
  if (plan.jobs_size() != 1 || !plan.messages().empty()) return std::nullopt;
  auto& words = *plan.mutable_jobs(0)->mutable_words();
  for (int i = 1; i < words.size(); ++i) {
    const auto name = form.names.find(Blank(i + 1 == words.size() ? "source" : words[i - 1]));
    if (name != form.names.end() && name->second == words[i]) {
      words[i] = name->first;
      continue;
    }
    // A word that the driver derived from a name, such as a .dwo's path or HIP's command hash.
    const auto is_made_from = [&](const auto& entry) {
      return absl::StrContains(words[i], fs::path(entry.second).stem().string() + ".");
    };
    if (name != form.names.end() || words[i].starts_with("-cuid=") ||
        std::ranges::any_of(form.names, is_made_from))
      return std::nullopt;
  }
  return plan;
}

Plan FillBlanks(Plan plan, const Form& form) {
  for (Plan::Job& job : *plan.mutable_jobs()) {
    for (std::string& word : *job.mutable_words()) {
      if (const auto name = form.names.find(word); name != form.names.end()) word = name->second;
    }
  }
  return plan;
}

// Whether the plan follows from what the key covers. A link's also depends on which libraries
// exist.
bool CanRemember(const Command& command) {
  const auto is_hidden_input = [](const std::string& word) {
    return word.starts_with('@') || word.ends_with("=random");
  };
  return std::ranges::count(command, "-c") > 0 && std::ranges::none_of(command, is_hidden_input);
}

bool AffectsDriver(std::string_view variable) {
  const std::string_view name = variable.substr(0, variable.find('='));
  constexpr std::string_view kStarts[] = {"CC_",     "CCC_", "CLANG", "HIP", "ROCM",
                                          "CUDA",    "LLVM", "RC_",   "SDK", "SOURCE_DATE_EPOCH",
                                          "COLUMNS", "HOME"};
  return name.ends_with("PATH") || name == "PWD" ||
         std::ranges::any_of(kStarts,
                             [&](std::string_view start) { return name.starts_with(start); });
}

std::string KeyOf(const Command& command, const fs::path& compiler) {
  std::error_code error;
  Command parts = {KILN_VERSION, compiler, fs::current_path(error),
                   HasColourTerminal() ? "colour" : "plain", std::to_string(command.size())};
  parts.insert(parts.end(), command.begin(), command.end());
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (AffectsDriver(*variable)) parts.emplace_back(*variable);
  }
  std::string text;
  for (const std::string& part : parts) absl::StrAppend(&text, part.size(), ":", part);
  return DigestOf(text).hash();
}

int64_t ChangeTime(const std::string& path) {
  struct stat file = {};
  return stat(path.c_str(), &file) == 0 ? absl::ToUnixNanos(absl::TimeFromTimespec(file.st_ctim))
                                        : 0;
}

// Where the driver looks for a GCC, a sysroot, ROCm, configuration files and precompiled headers.
std::set<std::string> PathsBehind(const Plan& plan, const Command& command,
                                  const fs::path& compiler) {
  std::set<std::string> paths = {
      compiler, compiler.parent_path(), "/usr/lib/gcc", "/usr/lib/gcc-cross", "/opt", "/etc/clang"};
  // --gcc-toolchain=, --sysroot=, --config-user-dir= and the like.
  for (const std::string& word : command) {
    if (!word.starts_with("--") || !absl::StrContains(word, "=/")) continue;
    for (const char* below : {"", "/lib", "/lib/gcc", "/usr/lib/gcc"})
      paths.insert(word.substr(word.find("=/") + 1) + below);
  }
  for (const Plan::Job& job : plan.jobs()) {
    for (int i = 1; i < job.words_size(); ++i) {
      const std::string& flag = job.words(i - 1);
      const std::string& word = job.words(i);
      if (flag == "-include") paths.insert({word + ".pch", word + ".gch"});
      if (flag.starts_with("-internal-") || flag == "-isysroot" || flag == "-include-pch" ||
          flag == "-mlink-builtin-bitcode") {
        for (fs::path path = word; path.has_relative_path(); path = path.parent_path())
          paths.insert(path);
      }
    }
  }
  return paths;
}

int64_t Today() { return absl::ToUnixSeconds(absl::Now()) / absl::ToInt64Seconds(absl::Hours(24)); }

const fs::path& Folder() {
  static const fs::path folder = LauncherFolder("plans");
  return folder;
}

// Keys share 4,096 files, which bounds the folder without any eviction.
fs::path FileOf(const std::string& key) {
  return Folder() / absl::BytesToHexString(key).substr(0, 3);
}

std::optional<Plan> Recall(const std::string& key) {
  constexpr size_t kMaxBytes = 16 << 20;
  const std::string file = ReadWholeFile(FileOf(key), kMaxBytes).value_or("");
  const std::string body = file.substr(std::min(key.size(), file.size()));
  Memo memo;
  if (!file.starts_with(DigestOf(body).hash()) || !memo.ParseFromString(body) ||
      memo.key() != key || memo.made_on_day() != Today() ||
      std::ranges::any_of(memo.stamps(), [](const Memo::Stamp& stamp) {
        return ChangeTime(stamp.path()) != stamp.changed();
      })) {
    return std::nullopt;
  }
  return std::move(*memo.mutable_plan());
}

void Remember(const Command& command, const Plan& plan, const fs::path& compiler) {
  const std::string key = KeyOf(command, compiler);
  Memo memo;
  memo.set_key(key);
  *memo.mutable_plan() = plan;
  memo.set_made_on_day(Today());
  for (const std::string& path : PathsBehind(plan, command, compiler)) {
    Memo::Stamp& stamp = *memo.add_stamps();
    stamp.set_path(path);
    stamp.set_changed(ChangeTime(path));
  }
  const std::string body = memo.SerializeAsString();
  ReplaceFile(FileOf(key), DigestOf(body).hash() + body, Folder(), kOwnFileMode).IgnoreError();
}

}  // namespace

absl::StatusOr<Plan> PlanFor(const Command& command, const fs::path& compiler) {
  if (Folder().empty() || !CanRemember(command)) return ExactPlan(command);
  const std::optional<Form> form = FormOf(command);
  if (form) {
    if (std::optional<Plan> plan = Recall(KeyOf(form->command, compiler)))
      return FillBlanks(*std::move(plan), *form);
  }
  if (std::optional<Plan> plan = Recall(KeyOf(command, compiler))) return *std::move(plan);

  ASSIGN_OR_RETURN(Plan plan, ExactPlan(command));
  // A configuration file can include others, whose changes would go unseen.
  if (plan.uses_configuration_file()) return plan;
  if (const std::optional<Plan> blanked = form ? WithBlanks(plan, *form) : std::nullopt) {
    Remember(form->command, *blanked, compiler);
  } else {
    Remember(command, plan, compiler);
  }
  return plan;
}

}  // namespace kiln::cc
