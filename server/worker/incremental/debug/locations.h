// Carries over all that says where a unit's code and values are: addresses, ranges, expressions and
// their lists. Their relocations come with them, since a linker may yet shorten the code.
#pragma once

#include <map>

#include "server/worker/incremental/debug/tree.h"
#include "server/worker/incremental/debug/unit_entries.h"

namespace kiln::debug {

class Locations {
 public:
  Locations(Sections& sections, Tree& tree, const UnitEntries& unit)
      : sections_(sections), tree_(tree), unit_(unit) {}

  // Call it for each unit that has been read, before Copy.
  void StartUnit();
  // For any attribute that is not a string or a reference.
  void Copy(const UnitEntries::Attribute& attribute, Entry& to);
  bool has_code() const { return !code_.bytes.empty(); }

  // Before and after the tree is written.
  void DescribeRoot();
  void Write();

 private:
  struct Lists {
    Sections::Kind kind;
    dwarf::Attribute base;
    std::vector<uint32_t> offsets{};
    Section bodies{};
  };

  void AddCodeRange(const UnitEntries::Attribute& length);
  // Without its end.
  void CopyList(const Lists& lists, uint64_t index, Section& to);
  // With its length.
  void CopyExpression(Cursor& cursor, Section& to);
  const Entry& BaseType(const UnitEntries::Entry& type);
  void Write(const Lists& lists);

  Sections& sections_;
  Tree& tree_;
  const UnitEntries& unit_;
  // Each is only its relocation.
  std::vector<Relocation> addresses_;
  // The index of the unit's first address, and of that which its lists count from.
  uint64_t first_address_ = 0, base_address_ = 0;
  Lists locations_{Sections::kLocationLists, dwarf::DW_AT_loclists_base};
  Lists ranges_{Sections::kRangeLists, dwarf::DW_AT_rnglists_base};
  // The ranges of all units.
  Section code_;
  std::map<llvm::StringRef, const Entry*> base_types_;
};

}  // namespace kiln::debug
