#include "server/worker/incremental/debug/tree.h"

#include "llvm/Support/LEB128.h"

namespace kiln::debug {
namespace {

constexpr uint32_t kHeaderSize = 12, kStringOffsetsHeaderSize = 8;

// Zero for a LEB128, and for a form that has no bytes.
size_t FixedSizeOf(dwarf::Form form) {
  switch (form) {
    case dwarf::DW_FORM_data1:
      return 1;
    case dwarf::DW_FORM_data2:
      return 2;
    case dwarf::DW_FORM_data4:
    case dwarf::DW_FORM_ref4:
      return 4;
    case dwarf::DW_FORM_data8:
      return 8;
    default:
      return 0;
  }
}

}  // namespace

void Entry::AddNumber(dwarf::Attribute name, uint64_t number) {
  Add(name,
      llvm::isUInt<8>(number)    ? dwarf::DW_FORM_data1
      : llvm::isUInt<16>(number) ? dwarf::DW_FORM_data2
      : llvm::isUInt<32>(number) ? dwarf::DW_FORM_data4
                                 : dwarf::DW_FORM_data8,
      number);
}

Entry& Tree::New(dwarf::Tag tag, Entry* parent) {
  Entry& entry = entries_.emplace_back(tag);
  if (parent != nullptr) parent->children.push_back(&entry);
  return entry;
}

void Tree::AddString(Entry& entry, dwarf::Attribute name, llvm::StringRef text) {
  if (text.empty()) return;
  const auto [number, is_new] = string_numbers_.try_emplace(text.data(), strings_.size());
  if (is_new) strings_.push_back(text);
  entry.Add(name, dwarf::DW_FORM_strx, number->second);
}

void Tree::AddRaw(Entry& entry, dwarf::Attribute name, dwarf::Form form,
                  llvm::function_ref<void(Section&)> write) {
  const size_t begin = raw_bytes_.bytes.size();
  const size_t first = raw_bytes_.relocations.size();
  write(raw_bytes_);
  entry.attributes.push_back({.name = name, .form = form, .is_raw = true, .number = raws_.size()});
  raws_.push_back(
      {begin, raw_bytes_.bytes.size() - begin, first, raw_bytes_.relocations.size() - first});
}

void Tree::PutOffsetOf(const Entry& entry, Section& section) {
  blanks_.push_back({&entry, &section, section.bytes.size()});
  PutFixed(section, 0, 4);
}

void Tree::Write() {
  AddRaw(root_, dwarf::DW_AT_str_offsets_base, dwarf::DW_FORM_sec_offset, [&](Section& raw) {
    sections_.PutOffset(raw, Sections::kStringOffsets, kStringOffsetsHeaderSize);
  });
  Section& offsets = sections_.made(Sections::kStringOffsets);
  PutFixed(offsets, 0, 4);
  PutFixed(offsets, 5, 4);
  for (const llvm::StringRef text : strings_)
    sections_.PutString(offsets, Sections::kStrings, text);
  SetLength(offsets, 0);

  const uint32_t size = LayOut(root_, kHeaderSize);
  PutFixed(sections_.made(Sections::kAbbreviations), 0, 1);
  for (const auto& [entry, section, offset] : blanks_) {
    if (!llvm::isUInt<28>(entry->offset)) return sections_.Refuse("over 256 MiB of entries");
    llvm::encodeULEB128(entry->offset, reinterpret_cast<uint8_t*>(&section->bytes[offset]), 4);
  }
  Section& section = sections_.made(Sections::kEntries);
  section.bytes.reserve(size);
  PutFixed(section, size - 4, 4);
  PutFixed(section, 5, 2);
  PutFixed(section, dwarf::DW_UT_compile, 1);
  PutFixed(section, sections_.address_size(), 1);
  sections_.PutOffset(section, Sections::kAbbreviations, 0);
  Write(root_, section);
}

uint32_t Tree::LayOut(Entry& entry, uint32_t offset) {
  entry.offset = offset;
  abbreviation_.bytes.clear();
  PutUnsigned(abbreviation_, entry.tag);
  PutFixed(abbreviation_, !entry.children.empty(), 1);
  for (const Entry::Attribute& attribute : entry.attributes) {
    PutUnsigned(abbreviation_, attribute.name);
    PutUnsigned(abbreviation_, attribute.form);
    offset += SizeOf(attribute);
  }
  const auto [known, is_new] =
      abbreviations_.try_emplace(abbreviation_.bytes, abbreviations_.size() + 1);
  entry.abbreviation = known->second;
  if (is_new) {
    Section& table = sections_.made(Sections::kAbbreviations);
    PutUnsigned(table, entry.abbreviation);
    table.bytes += abbreviation_.bytes;
    PutFixed(table, 0, 2);
  }
  offset += llvm::getULEB128Size(entry.abbreviation);
  for (Entry* child : entry.children) offset = LayOut(*child, offset);
  return offset + (entry.children.empty() ? 0 : 1);
}

size_t Tree::SizeOf(const Entry::Attribute& attribute) const {
  if (attribute.is_raw) return raws_[attribute.number].size;
  if (const size_t size = FixedSizeOf(attribute.form); size != 0) return size;
  if (attribute.form == dwarf::DW_FORM_flag_present) return 0;
  return attribute.form == dwarf::DW_FORM_sdata
             ? llvm::getSLEB128Size(static_cast<int64_t>(attribute.number))
             : llvm::getULEB128Size(attribute.number);
}

void Tree::Write(const Entry& entry, Section& section) const {
  PutUnsigned(section, entry.abbreviation);
  for (const Entry::Attribute& attribute : entry.attributes) {
    if (attribute.is_raw) {
      const Raw& raw = raws_[attribute.number];
      for (const Relocation& relocation :
           llvm::ArrayRef(raw_bytes_.relocations).slice(raw.first_relocation, raw.relocations))
        section.relocations.emplace_back(relocation).offset += section.bytes.size() - raw.begin;
      section.bytes.append(raw_bytes_.bytes, raw.begin, raw.size);
    } else if (attribute.form == dwarf::DW_FORM_ref4) {
      PutFixed(section, attribute.target->offset, 4);
    } else if (const size_t size = FixedSizeOf(attribute.form); size != 0) {
      PutFixed(section, attribute.number, size);
    } else if (attribute.form == dwarf::DW_FORM_sdata) {
      PutSigned(section, static_cast<int64_t>(attribute.number));
    } else if (attribute.form != dwarf::DW_FORM_flag_present) {
      PutUnsigned(section, attribute.number);
    }
  }
  for (const Entry* child : entry.children) Write(*child, section);
  if (!entry.children.empty()) PutFixed(section, 0, 1);
}

}  // namespace kiln::debug
