// What DWARF says of a binary's addresses. It only adds names and lines to figures, so what is
// damaged or missing is passed over.
#pragma once

#include <deque>
#include <memory>

#include "client/binary/layout.h"

namespace llvm {
class DWARFContext;
class DWARFDie;
class DWARFUnit;
}  // namespace llvm

namespace kiln::binary {

class DebugInformation {
 public:
  // Empty and 0 for what is not known.
  struct Position {
    llvm::StringRef file = {};
    uint32_t line = 0;
    // The file that was compiled.
    llvm::StringRef source = {};
  };

  // The variables take most of the time.
  DebugInformation(const Layout& layout, bool with_variables);

  // Where a function that starts there is defined, and where an instruction there comes from.
  Position OfFunction(uint64_t address) const { return Find(address, /*first=*/true); }
  Position OfInstruction(uint64_t address) const { return Find(address, /*first=*/false); }
  // For an image.
  llvm::StringRef SourceOfVariable(uint64_t address) const;
  // For a GPU: those in the frame of the function that starts there.
  llvm::ArrayRef<v1::FunctionStatistics::Variable> LocalsOf(uint64_t address) const;
  // Empty unless there is just one.
  llvm::StringRef source() const { return units_ == 1 ? llvm::StringRef(names_.front()) : ""; }

 private:
  struct Row {
    uint64_t address;
    // Indexes into `names_`. A row that ends a sequence has no line.
    uint32_t source;
    uint32_t file;
    uint32_t line;
    // Among those of one address.
    uint32_t order;
  };

  Position Find(uint64_t address, bool first) const;
  void ReadLines(llvm::DWARFContext& context, llvm::DWARFUnit& unit, uint32_t source);
  void ReadVariables(llvm::DWARFUnit& unit, uint32_t source);
  void AddLocal(const llvm::DWARFDie& variable);

  const Layout& layout_;
  uint32_t units_ = 0;
  std::deque<std::string> names_;
  std::vector<Row> rows_;
  std::unordered_map<uint64_t, uint32_t> variables_;
  std::unordered_map<uint64_t, std::vector<v1::FunctionStatistics::Variable>> locals_;
};

}  // namespace kiln::binary
