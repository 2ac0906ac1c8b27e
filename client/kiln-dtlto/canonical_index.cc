#include "client/kiln-dtlto/canonical_index.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "absl/strings/str_format.h"
#include "client/kiln-dtlto/bitcode_block.h"
#include "llvm/Bitcode/LLVMBitCodes.h"
#include "proto/common/status.h"

namespace kiln::dtlto {
namespace {

namespace bitc = llvm::bitc;

// An entry is a module's number and then its path.
void RenameModules(std::vector<Record>& records, std::map<std::string, std::string>& names) {
  const auto is_entry = [](const Record& record) {
    return record.code == bitc::MST_CODE_ENTRY && !record.values.empty();
  };
  const auto path_of = [](const Record& record) {
    return std::string(record.values.begin() + 1, record.values.end());
  };
  for (const Record& record : records) {
    if (is_entry(record)) names[path_of(record)] = "";
  }
  int rank = 0;
  for (auto& [path, name] : names) name = absl::StrFormat("module%06d", rank++);
  for (Record& record : records) {
    if (!is_entry(record)) continue;
    const std::string& name = names[path_of(record)];
    record.values.resize(1);
    record.values.insert(record.values.end(), name.begin(), name.end());
  }
}

// Which of a record's values are value numbers. Empty for a record whose layout is not known here.
std::optional<std::vector<size_t>> NumberPositions(const Record& record) {
  constexpr uint64_t kKnownVersion = 12;
  const std::vector<uint64_t>& values = record.values;
  std::vector<size_t> positions = {0};
  switch (record.code) {
    case bitc::FS_VERSION:
      if (values != std::vector{kKnownVersion}) return std::nullopt;
      [[fallthrough]];
    case bitc::FS_FLAGS:
    case bitc::FS_BLOCK_COUNT:
      return std::vector<size_t>();
    case bitc::FS_VALUE_GUID:  // Number, GUID.
      if (values.size() < 2) return std::nullopt;
      return positions;
    case bitc::FS_COMBINED_ALIAS:  // Number, module, flags, aliasee.
      if (values.size() != 4) return std::nullopt;
      return std::vector<size_t>{0, 3};
    case bitc::FS_COMBINED_GLOBALVAR_INIT_REFS:  // Number, module, two sets of flags, references.
      if (values.size() < 4) return std::nullopt;
      for (size_t i = 4; i < values.size(); ++i) positions.push_back(i);
      return positions;
    case bitc::FS_COMBINED_PROFILE: {  // Nine fields, references, and pairs of callee and hotness.
      constexpr size_t kReferenceCount = 6;
      constexpr size_t kFields = 9;
      if (values.size() < kFields) return std::nullopt;
      for (size_t i = kFields; i < values.size();
           i += i - kFields < values[kReferenceCount] ? 1 : 2)
        positions.push_back(i);
      return positions;
    }
    default:
      return std::nullopt;
  }
}

bool IsSummary(const Record& record) {
  return record.code == bitc::FS_COMBINED_PROFILE ||
         record.code == bitc::FS_COMBINED_GLOBALVAR_INIT_REFS ||
         record.code == bitc::FS_COMBINED_ALIAS;
}

// Leaves alone an index with anything else in it, such as type tests. That can cost only a hit.
void RenumberValues(std::vector<Record>& records) {
  // The writer lists the GUIDs in their order.
  std::map<uint64_t, uint64_t> numbers;
  for (const Record& record : records) {
    if (record.code == bitc::FS_VALUE_GUID && !record.values.empty())
      numbers.try_emplace(record.values[0], numbers.size() + 1);
  }
  std::vector<Record> renumbered = records;
  for (Record& record : renumbered) {
    const auto positions = NumberPositions(record);
    if (!positions) return;
    for (const size_t position : *positions) {
      const auto number = numbers.find(record.values[position]);
      if (number == numbers.end()) return;
      record.values[position] = number->second;
    }
  }
  // By module, as they were, and aliases last, since the reader needs their aliasees first.
  const auto first = std::ranges::find_if(renumbered, IsSummary);
  std::ranges::sort(first, std::find_if_not(first, renumbered.end(), IsSummary), {},
                    [](const Record& record) {
                      return std::tuple(record.code == bitc::FS_COMBINED_ALIAS, record.values[1],
                                        record.values[0]);
                    });
  records = std::move(renumbered);
}

}  // namespace

absl::StatusOr<CanonicalIndex> Canonicalize(std::string index) {
  CanonicalIndex canonical = {.bytes = std::move(index), .names = {}};
  RETURN_IF_ERROR(
      EditBlock(canonical.bytes, bitc::MODULE_STRTAB_BLOCK_ID,
                [&](std::vector<Record>& records) { RenameModules(records, canonical.names); }));
  RETURN_IF_ERROR(EditBlock(canonical.bytes, bitc::GLOBALVAL_SUMMARY_BLOCK_ID, RenumberValues));
  return canonical;
}

}  // namespace kiln::dtlto
