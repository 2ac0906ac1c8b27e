// Makes one line table of the units', with the real files and lines in place of their tokens.
#pragma once

#include "llvm/ADT/MapVector.h"
#include "server/worker/incremental/debug/tree.h"
#include "server/worker/incremental/ir_codec/outline.h"

namespace kiln::debug {

class LineTable {
 public:
  LineTable(Sections& sections, const ir_codec::Outline& outline, const llvm::DICompileUnit& unit);

  uint32_t NumberOf(const llvm::DIFile* file);
  // Adds the rows of the unit's table that is at this offset.
  void Add(uint64_t offset);
  void Write(Tree& tree);

 private:
  using Owners = llvm::SmallVector<const ir_codec::Outline::Owner*>;
  struct File {
    llvm::StringRef name;
    uint32_t folder;
    const llvm::DIFile* node;
  };

  // Reads the header's list of folders or of files.
  Owners ReadNames(Cursor& cursor);
  void AddProgram(Cursor& cursor, uint64_t end, const Owners& files);
  void AddRow(ir_codec::Outline::Line line, uint64_t advance);
  void Advance(uint64_t steps);

  Sections& sections_;
  const ir_codec::Outline& outline_;
  llvm::MapVector<llvm::StringRef, uint32_t> folders_;
  std::vector<File> files_;
  llvm::DenseMap<const llvm::DIFile*, uint32_t> by_node_;
  llvm::DenseMap<std::pair<llvm::StringRef, llvm::StringRef>, uint32_t> by_name_;

  Section program_;
  // Of the sequence that is being written.
  uint32_t file_ = 1;
  int64_t line_ = 1;
  // The unit of an advance, which is the same for all of a target's tables.
  uint8_t instruction_size_ = 1;
};

}  // namespace kiln::debug
