// Reads the units' compile units, one at a time. LLVM's own reader wants an object file with its
// relocations applied, and these must be carried over as they are.
#pragma once

#include <map>

#include "server/worker/incremental/debug/sections.h"

namespace kiln::debug {

class UnitEntries {
 public:
  struct Attribute {
    dwarf::Attribute name;
    dwarf::Form form;
    // A number, an index or an offset, where the form has one.
    uint64_t value;
    // Its bytes in the section.
    uint64_t begin, end;
  };
  struct Entry {
    // From the unit's start, as references count.
    uint64_t offset;
    dwarf::Tag tag;
    uint32_t first_attribute, attributes;
    // Its descendants follow it.
    uint32_t descendants = 0;
  };

  explicit UnitEntries(Sections& sections) : sections_(sections) {}

  // False after the last. All the rest is about the unit that this has read.
  bool ReadNext();

  const Entry& root() const { return entries_.front(); }
  static llvm::SmallVector<const Entry*> ChildrenOf(const Entry& entry);
  llvm::ArrayRef<Attribute> AttributesOf(const Entry& entry) const {
    return llvm::ArrayRef(attributes_).slice(entry.first_attribute, entry.attributes);
  }
  // Null if it has none.
  const Attribute* Find(const Entry& entry, dwarf::Attribute name) const;
  uint64_t ValueOf(const Entry& entry, dwarf::Attribute name) const {
    const Attribute* found = Find(entry, name);
    return found != nullptr ? found->value : 0;
  }
  const Entry& At(uint64_t offset) const;
  // Its abstract origin, or else itself.
  const Entry& OriginOf(const Entry& entry) const;
  llvm::StringRef NameOf(const Entry& entry) const;

 private:
  struct Abbreviation {
    dwarf::Tag tag;
    bool has_children;
    llvm::SmallVector<Attribute, 0> attributes{};
  };

  const std::vector<Abbreviation>& AbbreviationsAt(uint64_t offset);
  uint64_t ReadValue(const Attribute& declared, Cursor& cursor);

  Sections& sections_;
  uint64_t next_ = 0;
  // Most units share a table.
  std::map<uint64_t, std::vector<Abbreviation>> tables_;
  std::vector<Entry> entries_;
  std::vector<Attribute> attributes_;
};

}  // namespace kiln::debug
