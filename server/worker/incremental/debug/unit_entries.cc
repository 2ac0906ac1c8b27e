#include "server/worker/incremental/debug/unit_entries.h"

namespace kiln::debug {

bool UnitEntries::ReadNext() {
  const Section& section = sections_.old(Sections::kEntries);
  if (next_ >= section.bytes.size()) return false;
  const uint64_t start = next_;
  Cursor cursor(section, start);
  next_ += 4 + cursor.Fixed(4);
  if (cursor.Fixed(2) != 5 || cursor.Fixed(1) != dwarf::DW_UT_compile ||
      cursor.Fixed(1) != sections_.address_size()) {
    sections_.Refuse("a unit's header");
    return false;
  }
  const std::vector<Abbreviation>& table = AbbreviationsAt(sections_.ReadOffset(cursor));

  entries_.clear();
  attributes_.clear();
  llvm::SmallVector<size_t> open;
  while (cursor.IsBefore(next_)) {
    const uint64_t offset = cursor.at() - start;
    const uint64_t number = cursor.Unsigned();
    if (number == 0 && !open.empty()) {
      entries_[open.back()].descendants = entries_.size() - open.back() - 1;
      open.pop_back();
      continue;
    }
    if (number - 1 >= table.size()) break;
    const Abbreviation& shape = table[number - 1];
    if (shape.has_children) open.push_back(entries_.size());
    entries_.emplace_back(offset, shape.tag, attributes_.size(), shape.attributes.size());
    for (const Attribute& declared : shape.attributes) {
      const uint64_t begin = cursor.at();
      const uint64_t value = ReadValue(declared, cursor);
      attributes_.push_back({declared.name, declared.form, value, begin, cursor.at()});
    }
  }
  if (cursor.at() == next_ && open.empty() && !entries_.empty()) return true;
  sections_.Refuse("a unit's entries");
  return false;
}

// LLVM numbers them from 1, in order.
const std::vector<UnitEntries::Abbreviation>& UnitEntries::AbbreviationsAt(uint64_t offset) {
  const auto [table, is_new] = tables_.try_emplace(offset);
  if (!is_new) return table->second;
  Cursor cursor(sections_.old(Sections::kAbbreviations), offset);
  while (cursor.Unsigned() == table->second.size() + 1) {
    const auto tag = static_cast<dwarf::Tag>(cursor.Unsigned());
    Abbreviation& shape = table->second.emplace_back(tag, cursor.Fixed(1) != 0);
    for (;;) {
      const auto name = static_cast<dwarf::Attribute>(cursor.Unsigned());
      const auto form = static_cast<dwarf::Form>(cursor.Unsigned());
      if (name == 0) break;
      shape.attributes.emplace_back(name, form,
                                    form == dwarf::DW_FORM_implicit_const ? cursor.Signed() : 0);
    }
  }
  return table->second;
}

uint64_t UnitEntries::ReadValue(const Attribute& declared, Cursor& cursor) {
  switch (declared.form) {
    case dwarf::DW_FORM_flag_present:
    case dwarf::DW_FORM_implicit_const:
      return declared.value;
    case dwarf::DW_FORM_data1:
    case dwarf::DW_FORM_flag:
    case dwarf::DW_FORM_strx1:
      return cursor.Fixed(1);
    case dwarf::DW_FORM_data2:
    case dwarf::DW_FORM_strx2:
      return cursor.Fixed(2);
    case dwarf::DW_FORM_strx3:
      return cursor.Fixed(3);
    case dwarf::DW_FORM_data4:
    case dwarf::DW_FORM_ref4:
    case dwarf::DW_FORM_strx4:
      return cursor.Fixed(4);
    case dwarf::DW_FORM_data8:
      return cursor.Fixed(8);
    case dwarf::DW_FORM_addr:
      return cursor.Fixed(sections_.address_size());
    case dwarf::DW_FORM_udata:
    case dwarf::DW_FORM_addrx:
    case dwarf::DW_FORM_loclistx:
    case dwarf::DW_FORM_rnglistx:
      return cursor.Unsigned();
    case dwarf::DW_FORM_sdata:
      return cursor.Signed();
    case dwarf::DW_FORM_sec_offset:
      return sections_.ReadOffset(cursor);
    case dwarf::DW_FORM_exprloc:
      return cursor.Bytes(cursor.Unsigned()).size();
    case dwarf::DW_FORM_block1:
      return cursor.Bytes(cursor.Fixed(1)).size();
    case dwarf::DW_FORM_block2:
      return cursor.Bytes(cursor.Fixed(2)).size();
    default:
      sections_.Refuse(dwarf::FormEncodingString(declared.form));
      return 0;
  }
}

llvm::SmallVector<const UnitEntries::Entry*> UnitEntries::ChildrenOf(const Entry& entry) {
  llvm::SmallVector<const Entry*> children;
  for (const Entry* child = &entry + 1; child <= &entry + entry.descendants;
       child += 1 + child->descendants)
    children.push_back(child);
  return children;
}

const UnitEntries::Attribute* UnitEntries::Find(const Entry& entry, dwarf::Attribute name) const {
  const llvm::ArrayRef<Attribute> all = AttributesOf(entry);
  const auto* found = std::ranges::find(all, name, &Attribute::name);
  return found == all.end() ? nullptr : found;
}

const UnitEntries::Entry& UnitEntries::At(uint64_t offset) const {
  const auto found = std::ranges::lower_bound(entries_, offset, {}, &Entry::offset);
  if (found != entries_.end() && found->offset == offset) return *found;
  sections_.Refuse("a reference");
  return root();
}

const UnitEntries::Entry& UnitEntries::OriginOf(const Entry& entry) const {
  const Attribute* origin = Find(entry, dwarf::DW_AT_abstract_origin);
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): every entry is one of this unit's.
  return origin != nullptr ? At(origin->value) : entry;
}

llvm::StringRef UnitEntries::NameOf(const Entry& entry) const {
  const Attribute* name = Find(OriginOf(entry), dwarf::DW_AT_name);
  if (name == nullptr) return "";
  Cursor offset(sections_.old(Sections::kStringOffsets),
                ValueOf(root(), dwarf::DW_AT_str_offsets_base) + 4 * name->value);
  return Cursor(sections_.old(Sections::kStrings), sections_.ReadOffset(offset)).String();
}

}  // namespace kiln::debug
