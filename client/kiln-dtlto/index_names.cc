#include "client/kiln-dtlto/index_names.h"

#include "absl/strings/str_format.h"
#include "llvm/Bitcode/LLVMBitCodes.h"
#include "llvm/Bitstream/BitstreamReader.h"
#include "llvm/Bitstream/BitstreamWriter.h"
#include "proto/common/status.h"

// The names are in one block, inside the module block. A block's body is whole 32-bit words, after
// a word that holds their count, and an index holds no offsets. So the rest is copied untouched.
namespace kiln::dtlto {
namespace {

constexpr size_t kWordBytes = 4;

struct Record {
  unsigned code = 0;
  llvm::SmallVector<uint64_t> values;
};

// Where a block's body lies in the file.
struct Body {
  size_t begin = 0;
  size_t size = 0;
};

absl::Status Malformed() { return absl::InvalidArgumentError("the ThinLTO index is malformed"); }

// Enters the next block with that id at the cursor's level.
absl::StatusOr<Body> Enter(llvm::BitstreamCursor& cursor, unsigned id) {
  while (!cursor.AtEndOfStream()) {
    const auto entry = llvm::expectedToOptional(cursor.advance());
    if (!entry) break;
    if (entry->Kind == llvm::BitstreamEntry::Record) {
      if (!llvm::expectedToOptional(cursor.skipRecord(entry->ID))) break;
    } else if (entry->Kind != llvm::BitstreamEntry::SubBlock) {
      break;
    } else if (entry->ID != id) {
      if (llvm::errorToBool(cursor.SkipBlock())) break;
    } else {
      unsigned words = 0;
      if (llvm::errorToBool(cursor.EnterSubBlock(id, &words))) break;
      return Body{.begin = cursor.getCurrentByteNo(), .size = words * kWordBytes};
    }
  }
  return Malformed();
}

absl::StatusOr<std::vector<Record>> ReadRecords(llvm::BitstreamCursor& cursor) {
  std::vector<Record> records;
  while (const auto entry = llvm::expectedToOptional(cursor.advance())) {
    if (entry->Kind == llvm::BitstreamEntry::EndBlock) return records;
    if (entry->Kind != llvm::BitstreamEntry::Record) break;
    Record& record = records.emplace_back();
    const auto code = llvm::expectedToOptional(cursor.readRecord(entry->ID, record.values));
    if (!code || record.values.empty()) break;
    record.code = *code;
  }
  return Malformed();
}

// An entry is a module's number and then its path.
std::string PathOf(const Record& record) {
  return {record.values.begin() + 1, record.values.end()};
}

std::string WriteBody(const std::vector<Record>& records, unsigned code_width) {
  llvm::SmallVector<char, 0> block;
  {
    llvm::BitstreamWriter writer(block);
    writer.EnterSubblock(llvm::bitc::MODULE_STRTAB_BLOCK_ID, code_width);
    for (const Record& record : records) writer.EmitRecord(record.code, record.values);
    writer.ExitBlock();
  }
  // Less the block's header and its count.
  return {block.begin() + 2 * kWordBytes, block.end()};
}

void SetSize(std::string& file, const Body& body, size_t size) {
  llvm::support::endian::write32le(file.data() + body.begin - kWordBytes, size / kWordBytes);
}

}  // namespace

absl::StatusOr<RenamedIndex> RenameModules(std::string_view index) {
  if (!index.starts_with("BC\xC0\xDE")) return Malformed();
  llvm::BitstreamCursor cursor{llvm::StringRef(index)};
  llvm::cantFail(cursor.JumpToBit(kWordBytes * 8));
  ASSIGN_OR_RETURN(const Body module, Enter(cursor, llvm::bitc::MODULE_BLOCK_ID));
  ASSIGN_OR_RETURN(const Body table, Enter(cursor, llvm::bitc::MODULE_STRTAB_BLOCK_ID));
  const unsigned code_width = cursor.getAbbrevIDWidth();
  ASSIGN_OR_RETURN(std::vector<Record> records, ReadRecords(cursor));
  if (cursor.getCurrentByteNo() != table.begin + table.size || code_width < 2) return Malformed();

  RenamedIndex renamed;
  for (const Record& record : records) {
    if (record.code == llvm::bitc::MST_CODE_ENTRY) renamed.names[PathOf(record)] = "";
  }
  int rank = 0;
  for (auto& [path, name] : renamed.names) name = absl::StrFormat("module%06d", rank++);
  for (Record& record : records) {
    if (record.code != llvm::bitc::MST_CODE_ENTRY) continue;
    const std::string& name = renamed.names[PathOf(record)];
    record.values.resize(1);
    record.values.append(name.begin(), name.end());
  }

  const std::string body = WriteBody(records, code_width);
  renamed.bytes = index;
  renamed.bytes.replace(table.begin, table.size, body);
  SetSize(renamed.bytes, table, body.size());
  SetSize(renamed.bytes, module, module.size - table.size + body.size());
  return renamed;
}

}  // namespace kiln::dtlto
