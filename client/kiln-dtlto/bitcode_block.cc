#include "client/kiln-dtlto/bitcode_block.h"

#include "llvm/Bitcode/LLVMBitCodes.h"
#include "llvm/Bitstream/BitstreamReader.h"
#include "llvm/Bitstream/BitstreamWriter.h"
#include "proto/common/status.h"

namespace kiln::dtlto {
namespace {

// A block's body is whole words, after a word that holds their count.
constexpr size_t kWordBytes = 4;

// Where a block's body lies in the file.
struct Body {
  size_t begin = 0;
  size_t size = 0;
  size_t end() const { return begin + size; }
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
    llvm::SmallVector<uint64_t> values;
    const auto code = llvm::expectedToOptional(cursor.readRecord(entry->ID, values));
    if (!code) break;
    records.push_back({*code, {values.begin(), values.end()}});
  }
  return Malformed();
}

std::string WriteBody(const std::vector<Record>& records, unsigned block_id, unsigned code_width) {
  llvm::SmallVector<char, 0> block;
  {
    llvm::BitstreamWriter writer(block);
    writer.EnterSubblock(block_id, code_width);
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

absl::Status EditBlock(std::string& file, unsigned block_id,
                       const std::function<void(std::vector<Record>&)>& edit) {
  if (!file.starts_with("BC\xC0\xDE") || file.size() % kWordBytes != 0) return Malformed();
  llvm::BitstreamCursor cursor{llvm::StringRef(file)};
  llvm::cantFail(cursor.JumpToBit(kWordBytes * 8));
  ASSIGN_OR_RETURN(const Body module, Enter(cursor, llvm::bitc::MODULE_BLOCK_ID));
  ASSIGN_OR_RETURN(const Body block, Enter(cursor, block_id));
  if (block.end() > module.end() || module.end() > file.size()) return Malformed();
  const unsigned code_width = cursor.getAbbrevIDWidth();
  ASSIGN_OR_RETURN(std::vector<Record> records, ReadRecords(cursor));
  if (cursor.getCurrentByteNo() != block.end() || code_width < 2) return Malformed();

  edit(records);
  const std::string body = WriteBody(records, block_id, code_width);
  file.replace(block.begin, block.size, body);
  SetSize(file, block, body.size());
  SetSize(file, module, module.size - block.size + body.size());
  return absl::OkStatus();
}

}  // namespace kiln::dtlto
