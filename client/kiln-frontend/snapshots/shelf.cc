#include "client/kiln-frontend/snapshots/shelf.h"

#include "absl/strings/str_cat.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

namespace kiln::frontend {
namespace {

constexpr size_t kMostOfOneKey = 6;

}  // namespace

Shelf::Shelf(const cc::Start::Snapshots& settings, std::string key, std::string context,
             llvm::StringRef text)
    : settings_(settings),
      key_(std::move(key)),
      context_(std::move(context)),
      text_(text),
      folder_(settings.folder()) {
  for (Snapshot& snapshot : folder_.List()) {
    if (!snapshot.name.starts_with(key_)) continue;
    if (snapshot.prefix <= text.size() && snapshot.name.starts_with(StemFor(snapshot.prefix))) {
      folder_.Touch(snapshot.name);
      fitting_.push_back(std::move(snapshot));
    } else {
      folder_.End(snapshot.name);
    }
  }
  std::ranges::sort(fitting_, {}, &Snapshot::prefix);
  // The budget may be less than it was.
  folder_.Shrink(settings.max_bytes());
}

void Shelf::DropBest() {
  folder_.End(fitting_.back().name);
  fitting_.pop_back();
}

UniqueFd Shelf::Add(size_t prefix, uint64_t bytes, std::string& path) {
  if (prefix > text_.size() || bytes > settings_.max_bytes()) return {};
  const std::string name = absl::StrCat(StemFor(prefix), bytes >> 10);
  if (llvm::any_of(fitting_, [&](const Snapshot& other) { return other.prefix == prefix; }))
    return {};
  UniqueFd listener = folder_.Listen(name);
  if (!listener) return {};
  fitting_.push_back({name, prefix, bytes});
  std::ranges::sort(fitting_, {}, &Snapshot::prefix);
  Thin(prefix);
  // Each job looks after it has added, so jobs that add at once still end within the budget.
  folder_.Shrink(settings_.max_bytes());
  path = settings_.folder() + "/" + name;
  return listener;
}

std::string Shelf::StemFor(size_t prefix) const {
  llvm::BLAKE3 hash;
  hash.update(context_);
  hash.update(text_.take_front(prefix));
  // The snapshot compares the bytes themselves.
  return absl::StrCat(key_, "-", prefix, "-", llvm::toHex(hash.final<12>()), "-");
}

// The first two have the includes. Of the rest, the one that is closest to the last adds least.
void Shelf::Thin(size_t keep) {
  if (fitting_.size() <= kMostOfOneKey) return;
  const auto gain = [&](const Snapshot& snapshot) {
    return snapshot.prefix == keep ? SIZE_MAX : snapshot.prefix - (&snapshot - 1)->prefix;
  };
  const auto least = std::ranges::min_element(fitting_.begin() + 2, fitting_.end(), {}, gain);
  folder_.End(least->name);
  fitting_.erase(least);
}

}  // namespace kiln::frontend
