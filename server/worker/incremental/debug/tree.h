// The entries of the one compile unit that is being made, and how they are written.
#pragma once

#include <deque>

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringMap.h"
#include "server/worker/incremental/debug/sections.h"

namespace kiln::debug {

struct Entry {
  struct Attribute {
    dwarf::Attribute name;
    dwarf::Form form;
    // Its bytes are in the tree, and `number` says which they are.
    bool is_raw = false;
    union {
      uint64_t number;
      const Entry* target;
    };
  };

  void Add(dwarf::Attribute name, dwarf::Form form, uint64_t number) {
    attributes.push_back({.name = name, .form = form, .number = number});
  }
  // In the smallest form.
  void AddNumber(dwarf::Attribute name, uint64_t number);
  void AddFlag(dwarf::Attribute name, bool is_set = true) {
    if (is_set) Add(name, dwarf::DW_FORM_flag_present, 0);
  }
  void AddReference(dwarf::Attribute name, const Entry* target) {
    if (target != nullptr)
      attributes.push_back({.name = name, .form = dwarf::DW_FORM_ref4, .target = target});
  }
  bool Has(dwarf::Attribute name) const {
    return llvm::any_of(attributes, [&](const Attribute& each) { return each.name == name; });
  }

  dwarf::Tag tag;
  // These two are set when the tree is written.
  uint32_t offset = 0;
  uint32_t abbreviation = 0;
  llvm::SmallVector<Attribute, 6> attributes{};
  std::vector<Entry*> children{};
};

class Tree {
 public:
  explicit Tree(Sections& sections) : sections_(sections) {}

  Entry& root() { return root_; }
  // Without a parent, the caller gives it one later.
  Entry& New(dwarf::Tag tag, Entry* parent);

  // Does nothing for empty text, which must outlive the tree.
  void AddString(Entry& entry, dwarf::Attribute name, llvm::StringRef text);
  // `write` appends the whole value to a section, with any length and relocations.
  void AddRaw(Entry& entry, dwarf::Attribute name, dwarf::Form form,
              llvm::function_ref<void(Section&)> write);
  // Appends an entry's offset as a ULEB128 of four bytes, which Write fills in.
  void PutOffsetOf(const Entry& entry, Section& section);

  // Writes the entries, their abbreviations and their strings.
  void Write();

 private:
  struct Raw {
    size_t begin, size, first_relocation, relocations;
  };
  struct Blank {
    const Entry* entry;
    Section* section;
    size_t offset;
  };

  uint32_t LayOut(Entry& entry, uint32_t offset);
  size_t SizeOf(const Entry::Attribute& attribute) const;
  void Write(const Entry& entry, Section& section) const;

  Sections& sections_;
  Entry root_{.tag = dwarf::DW_TAG_compile_unit};
  std::deque<Entry> entries_;
  Section raw_bytes_;
  std::vector<Raw> raws_;
  std::vector<Blank> blanks_;
  // Nearly all text is an MDString, of which equal ones are one.
  llvm::DenseMap<const char*, uint32_t> string_numbers_;
  std::vector<llvm::StringRef> strings_;
  llvm::StringMap<uint32_t> abbreviations_;
  Section abbreviation_;
};

}  // namespace kiln::debug
