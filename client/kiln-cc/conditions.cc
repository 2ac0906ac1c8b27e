#include "client/kiln-cc/conditions.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "client/driver/answers.h"

namespace kiln::cc {
namespace {

using Identity = std::pair<uint64_t, uint64_t>;

Identity IdentityOf(const FileAnswer& file) { return {file.device(), file.inode()}; }

bool IsAboutTerminal(const Fact& fact) {
  return fact.kind() == Fact::VARIABLE &&
         (fact.subject() == "TERM" || fact.subject() == "COLUMNS" || fact.subject() == "NO_COLOR");
}

bool Mentions(const Result& result, const std::string& text) {
  return Contains(result.output(), text) || Contains(result.messages(), text) ||
         std::ranges::any_of(result.files(), [&](const Result::File& file) {
           return Contains(file.path(), text) || Contains(file.data(), text);
         });
}

bool IsInside(const FileAnswer& file, const std::string& mapped_folder) {
  return !mapped_folder.empty() && file.path().starts_with(mapped_folder);
}

void AddFact(Conditions& conditions, Fact::Kind kind) {
  Fact& fact = *conditions.add_facts();
  fact.set_kind(kind);
  fact.set_answer(AnswerTo(fact));
}

}  // namespace

std::optional<Conditions> MakeConditions(const Observations& observed, const Result& result,
                                         const std::string& mapped_folder) {
  if (observed.is_unrepeatable()) return std::nullopt;
  // What was in an output's place before does not matter.
  std::set<std::string> written;
  for (const Observations::Written& file : observed.written()) written.insert(file.path());

  Conditions conditions;
  std::error_code error;
  bool depends_on_folder = observed.depends_on_folder() || Mentions(result, WorkingFolder()) ||
                           Mentions(result, std::filesystem::current_path(error));
  std::unordered_map<std::string_view, FileAnswer*> kept;
  for (const FileAnswer& file : observed.conditions().files()) {
    if (written.contains(file.path())) {
      if (file.digest().empty()) continue;
      return std::nullopt;
    }
    // Equal bytes are not enough here: clang may have read others in between.
    FileAnswer*& first = kept[file.path()];
    if (!HaveSameStamp(file, first != nullptr ? *first : LookAt(file.path()))) return std::nullopt;
    if (first == nullptr) first = conditions.add_files();
    if (first->digest().empty()) *first = file;
    if (!file.digest().empty() && file.digest() != first->digest()) return std::nullopt;
    depends_on_folder |= IsInside(file, mapped_folder);
  }
  // A precompiled header's own time is held only by another that builds on it.
  const auto precompiled = std::ranges::count_if(conditions.files(), &FileAnswer::is_precompiled);
  for (FileAnswer& file : *conditions.mutable_files())
    file.set_time_matters(observed.depends_on_times() || precompiled > int{file.is_precompiled()});

  const bool has_messages = !result.messages().empty();
  std::set<std::string> facts;
  for (const Fact& fact : observed.conditions().facts()) {
    const bool matters = fact.kind() == Fact::VARIABLE ? has_messages || !IsAboutTerminal(fact)
                                                       : !written.contains(fact.subject());
    if (matters && facts.insert(fact.SerializeAsString()).second) *conditions.add_facts() = fact;
  }
  if (has_messages) AddFact(conditions, Fact::TERMINAL);
  if (depends_on_folder) AddFact(conditions, Fact::WORKING_FOLDER);

  Conditions unsettled;
  *unsettled.mutable_facts() = conditions.facts();
  for (const FileAnswer& file : conditions.files()) {
    if (!file.digest().empty() && !file.is_settled()) *unsettled.add_files() = file;
  }
  if (!ConditionChecker("").Hold(unsettled)) return std::nullopt;
  return conditions;
}

std::string IdOf(Conditions conditions) {
  std::map<Identity, uint64_t> numbers;
  for (FileAnswer& file : *conditions.mutable_files()) {
    file.set_inode(numbers.try_emplace(IdentityOf(file), numbers.size()).first->second);
    file.clear_device();
    file.clear_changed();
    file.clear_is_settled();
    if (!file.time_matters()) file.clear_modified();
  }
  return Hash(conditions.SerializeAsString());
}

bool ConditionChecker::Hold(const Conditions& conditions) {
  bool is_for_any_folder = true;
  for (const Fact& fact : conditions.facts()) {
    if (AnswerTo(fact) != fact.answer()) return false;
    is_for_any_folder &= fact.kind() != Fact::WORKING_FOLDER;
  }
  // Paths that were one file must still be, and no others.
  std::map<Identity, Identity> now_of_then;
  std::map<Identity, Identity> then_of_now;
  for (const FileAnswer& then : conditions.files()) {
    Seen& seen = Look(then.path());
    const FileAnswer& now = seen.answer;
    if (!HaveSameShape(then, now)) return false;
    if (now.error() != 0) continue;
    const Identity was = IdentityOf(then);
    const Identity is = IdentityOf(now);
    if (now_of_then.try_emplace(was, is).first->second != is ||
        then_of_now.try_emplace(is, was).first->second != was)
      return false;
    if (then.time_matters() && then.modified() != now.modified()) return false;
    if (!then.digest().empty() && !(then.is_settled() && HaveSameStamp(then, now))) {
      Read(seen);
      if (then.digest() != now.digest()) return false;
    }
    // A name that the command maps here was not mapped where the record was made.
    if (is_for_any_folder && (seen.names_folder || IsInside(then, mapped_folder_))) return false;
  }
  return true;
}

ConditionChecker::Seen& ConditionChecker::Look(const std::string& path) {
  const auto [entry, is_new] = seen_.try_emplace(path);
  if (is_new) entry->second.answer = LookAt(path);
  return entry->second;
}

void ConditionChecker::Read(Seen& file) const {
  if (std::exchange(file.is_read, true) || file.answer.type() != S_IFREG) return;
  file.answer.set_digest(DigestAt(file.answer.path(), [&](std::string_view bytes) {
    file.names_folder = !mapped_folder_.empty() && Contains(bytes, mapped_folder_);
  }));
}

}  // namespace kiln::cc
