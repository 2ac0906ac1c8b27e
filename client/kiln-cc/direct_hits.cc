#include "client/kiln-cc/direct_hits.h"

#include "absl/strings/str_cat.h"
#include "client/driver/answers.h"
#include "client/driver/front_end_process.h"
#include "client/driver/user_command.h"
#include "client/kiln-cc/conditions.h"
#include "client/kiln-cc/result_files.h"
#include "client/support/launcher.h"
#include "client/support/reply_files.h"
#include "proto/common/digest.h"
#include "proto/common/status.h"
#include "proto/common/wire.h"

namespace kiln::cc {
namespace {

// Of record.proto.
constexpr int kVersion = 1;

// Takes the working folder out of a flag such as -ffile-prefix-map=$PWD=., if the word is one.
bool DropMappedFolder(std::string& word, const std::string& folder) {
  const size_t value = word.find('=') + 1;
  const std::string_view name = std::string_view(word).substr(0, value);
  if (!name.starts_with("-f") || !name.ends_with("-prefix-map=") || folder.empty() ||
      !word.substr(value).starts_with(folder + "="))
    return false;
  word.replace(value, folder.size(), 1, '\0');
  return true;
}

std::string DigestOfSource(const std::string& path) {
  return LookAt(path).type() == S_IFREG ? DigestAt(path) : "";
}

absl::StatusOr<std::string> FetchResult(const v1::Record& record) {
  if (record.has_result()) return record.result().data();
  std::string bytes;
  v1::FetchPieceRequest request;
  for (const std::string& sha256 : record.pieces()) {
    if (bytes.size() > kMaxResultBytes) return absl::OutOfRangeError("");
    request.set_sha256(sha256);
    RETURN_IF_ERROR(CallService([&](const Client& client) {
      ASSIGN_OR_RETURN(const v1::Piece piece, client.FetchPiece(request, Briefly()));
      bytes += piece.data();
      // A daemon that keeps no records answers with nothing.
      return piece.data().empty() ? absl::NotFoundError("") : absl::OkStatus();
    }));
  }
  return bytes;
}

// A saved reply has times in it.
std::string FingerprintOf(const Result& result) {
  std::string hashes = Hash(result.output()) + Hash(result.messages());
  for (const Result::File& file : result.files()) {
    if (!file.path().ends_with(kReplySuffix)) hashes += Hash(file.data());
  }
  return Hash(hashes);
}

}  // namespace

DirectHits::DirectHits(const Command& command, const std::filesystem::path& compiler) {
  std::string text;
  const auto add = [&](const std::string& part) { absl::StrAppend(&text, part.size(), ":", part); };
  add(absl::StrCat(kVersion, WantsTransforms(), WantsIncremental(), WantsSearch(), SavesReplies()));
  // That stands for the compiler's build too.
  add(BuildIdOf(FrontEndProgram()));
  add(compiler);
  const std::string folder = WorkingFolder();
  bool names_folder = false;
  for (std::string word : command) {
    if (DropMappedFolder(word, folder)) mapped_folder_ = folder;
    add(word);
    names_folder |= Contains(word, folder);
  }
  // What the command maps here, it does not map elsewhere.
  if (names_folder) add(mapped_folder_);
  // The conditions have the sources too. Here they keep each version's records apart.
  const std::vector<std::string> outputs = GuessOutputs(command);
  for (const std::string& word : Arguments(command)) {
    if ((LooksLikeSource(word) || LooksLikeAssembly(word)) && !std::ranges::count(outputs, word))
      add(DigestOfSource(word));
  }
  key_ = Hash(text);
}

std::optional<Result> DirectHits::Find() {
  if (ForbidsDirectHits()) return std::nullopt;
  v1::FindRecordsRequest request;
  request.set_key(key_);
  v1::FindRecordsResponse found;
  can_store_ = CallService([&](const Client& client) {
                 ASSIGN_OR_RETURN(found, client.FindRecords(request, Briefly()));
                 return absl::OkStatus();
               }).ok();
  ConditionChecker checker(mapped_folder_);
  for (const v1::Record& record : found.records()) {
    if (Conditions conditions;
        !conditions.ParseFromString(record.conditions()) || !checker.Hold(conditions))
      continue;
    const absl::StatusOr<std::string> bytes = FetchResult(record);
    if (Result result; bytes.ok() && result.ParseFromString(*bytes)) return result;
  }
  return std::nullopt;
}

void DirectHits::Store(const Observations& observed, Result result) const {
  if (!ReadResultFiles(observed, result).ok()) return;
  const std::optional<Conditions> conditions = MakeConditions(observed, result, mapped_folder_);
  if (!conditions) return;
  v1::Record record;
  record.set_id(IdOf(*conditions));
  record.set_conditions(conditions->SerializeAsString());
  record.set_fingerprint(FingerprintOf(result));

  const std::string bytes = result.SerializeAsString();
  v1::StoreRecordRequest request;
  request.set_key(key_);
  const auto send = [&](const Client& client) { return client.StoreRecord(request, Briefly()); };
  for (size_t sent = 0; sent < bytes.size(); sent += wire::kChunkBytes) {
    request.mutable_piece()->set_data(bytes.substr(sent, wire::kChunkBytes));
    record.add_pieces(DigestOf(request.piece().data()).hash());
    if (sent + wire::kChunkBytes >= bytes.size()) request.mutable_record()->Swap(&record);
    if (!CallService(send).ok()) return;
  }
}

}  // namespace kiln::cc
