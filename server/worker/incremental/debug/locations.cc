#include "server/worker/incremental/debug/locations.h"

#include "llvm/DebugInfo/DWARF/LowLevel/DWARFExpression.h"
#include "llvm/Support/LEB128.h"

namespace kiln::debug {
namespace {

constexpr uint64_t kAddressesHeaderSize = 8, kListsHeaderSize = 12;

// Lists of ranges and of locations begin their entries alike.
static_assert(int{dwarf::DW_RLE_base_addressx} == dwarf::DW_LLE_base_addressx &&
              int{dwarf::DW_RLE_startx_length} == dwarf::DW_LLE_startx_length &&
              int{dwarf::DW_RLE_offset_pair} == dwarf::DW_LLE_offset_pair);

}  // namespace

void Locations::StartUnit() {
  first_address_ = addresses_.size();
  if (const auto* base = unit_.Find(unit_.root(), dwarf::DW_AT_addr_base)) {
    const uint64_t start = base->value - kAddressesHeaderSize;
    Cursor cursor(sections_.old(Sections::kAddresses), start);
    cursor.SkipTo(start + 4 + cursor.Fixed(4));
    const auto entries = cursor.RelocationsSince(base->value);
    if (entries.size() * sections_.address_size() != cursor.at() - base->value)
      sections_.Refuse("a table of addresses");
    llvm::append_range(addresses_, entries);
  }
  base_address_ = first_address_ + unit_.ValueOf(unit_.root(), dwarf::DW_AT_low_pc);
  if (const auto* ranges = unit_.Find(unit_.root(), dwarf::DW_AT_ranges))
    CopyList(ranges_, ranges->value, code_);
  if (const auto* length = unit_.Find(unit_.root(), dwarf::DW_AT_high_pc)) AddCodeRange(*length);
}

void Locations::AddCodeRange(const UnitEntries::Attribute& length) {
  Cursor cursor(sections_.old(Sections::kEntries), length.begin);
  cursor.SkipTo(length.end);
  // Where the linker may change the length, the first relocation adds the end's address.
  const auto relocations = cursor.RelocationsSince(length.begin);
  PutFixed(code_, relocations.empty() ? dwarf::DW_RLE_startx_length : dwarf::DW_RLE_startx_endx, 1);
  PutUnsigned(code_, base_address_);
  PutUnsigned(code_, relocations.empty() ? length.value : addresses_.size());
  if (!relocations.empty()) {
    addresses_.push_back(
        {0, addresses_.at(base_address_).type, relocations[0].symbol, relocations[0].addend});
  }
}

void Locations::Copy(const UnitEntries::Attribute& attribute, Entry& to) {
  const auto [name, form, value, begin, end] = attribute;
  switch (form) {
    case dwarf::DW_FORM_addrx:
      return to.Add(name, form, first_address_ + value);
    case dwarf::DW_FORM_flag_present:
      return to.AddFlag(name);
    case dwarf::DW_FORM_implicit_const:
      return to.Add(name, dwarf::DW_FORM_sdata, value);
    case dwarf::DW_FORM_loclistx:
    case dwarf::DW_FORM_rnglistx: {
      Lists& lists = form == dwarf::DW_FORM_loclistx ? locations_ : ranges_;
      to.Add(name, form, lists.offsets.size());
      lists.offsets.push_back(lists.bodies.bytes.size());
      CopyList(lists, value, lists.bodies);
      return PutFixed(lists.bodies, dwarf::DW_RLE_end_of_list, 1);
    }
    case dwarf::DW_FORM_ref4:
    case dwarf::DW_FORM_sec_offset:
    case dwarf::DW_FORM_strx1:
    case dwarf::DW_FORM_strx2:
    case dwarf::DW_FORM_strx3:
    case dwarf::DW_FORM_strx4:
      return sections_.Refuse(dwarf::AttributeString(name));
    default:
      tree_.AddRaw(to, name, form, [&](Section& raw) {
        Cursor cursor(sections_.old(Sections::kEntries), attribute.begin);
        if (attribute.form == dwarf::DW_FORM_exprloc) return CopyExpression(cursor, raw);
        cursor.SkipTo(attribute.end);
        cursor.CopySince(attribute.begin, raw);
      });
  }
}

void Locations::CopyList(const Lists& lists, uint64_t index, Section& to) {
  const uint64_t base = unit_.ValueOf(unit_.root(), lists.base);
  Cursor cursor(sections_.old(lists.kind), base + 4 * index);
  const uint64_t offset = cursor.Fixed(4);
  if (!cursor.RelocationsSince(base + 4 * index).empty()) return sections_.Refuse("a list's place");
  cursor = Cursor(sections_.old(lists.kind), base + offset);

  bool has_base = false;
  for (uint64_t kind = cursor.Fixed(1); kind != dwarf::DW_RLE_end_of_list; kind = cursor.Fixed(1)) {
    if (kind > dwarf::DW_RLE_offset_pair) return sections_.Refuse("a list's entry");
    if (kind == dwarf::DW_RLE_offset_pair && !std::exchange(has_base, true)) {
      PutFixed(to, dwarf::DW_RLE_base_addressx, 1);
      PutUnsigned(to, base_address_);
    }
    PutFixed(to, kind, 1);
    if (kind != dwarf::DW_RLE_offset_pair) PutUnsigned(to, first_address_ + cursor.Unsigned());
    if (kind == dwarf::DW_RLE_base_addressx) {
      has_base = true;
      continue;
    }
    if (kind == dwarf::DW_RLE_startx_endx) {
      PutUnsigned(to, first_address_ + cursor.Unsigned());
    } else {
      const uint64_t begin = cursor.at();
      cursor.Unsigned();
      if (kind == dwarf::DW_RLE_offset_pair) cursor.Unsigned();
      cursor.CopySince(begin, to);
    }
    if (lists.kind == Sections::kLocationLists) CopyExpression(cursor, to);
  }
}

void Locations::CopyExpression(Cursor& cursor, Section& to) {
  // The operand of an address or of a type, each of which has a new number now.
  struct Change {
    uint64_t begin, end, address;
    const Entry* type;
  };
  const llvm::StringRef bytes = cursor.Bytes(cursor.Unsigned());
  const uint64_t end = cursor.at(), start = end - bytes.size();
  llvm::SmallVector<Change, 2> changes;
  uint64_t size = bytes.size(), at = start;
  bool branches = false;
  for (const auto& step : llvm::DWARFExpression(llvm::DataExtractor(bytes, true, 0),
                                                sections_.address_size(), dwarf::DWARF32)) {
    if (step.isError()) return sections_.Refuse("an expression");
    const uint64_t operand = std::exchange(at, start + step.getEndOffset()) + 1;
    switch (step.getCode()) {
      case dwarf::DW_OP_addrx:
      case dwarf::DW_OP_constx:
        changes.push_back({operand, at, first_address_ + step.getRawOperand(0), nullptr});
        size += llvm::getULEB128Size(changes.back().address) - (at - operand);
        break;
      case dwarf::DW_OP_convert:
        if (step.getRawOperand(0) == 0) break;
        changes.push_back({operand, at, 0, &BaseType(unit_.At(step.getRawOperand(0)))});
        size += 4 - (at - operand);
        break;
      case dwarf::DW_OP_bra:
      case dwarf::DW_OP_skip:
        branches = true;
        break;
      case dwarf::DW_OP_const_type:
      case dwarf::DW_OP_deref_type:
      case dwarf::DW_OP_implicit_pointer:
      case dwarf::DW_OP_regval_type:
      case dwarf::DW_OP_reinterpret:
        return sections_.Refuse("an expression's type");
      default:
        break;
    }
  }
  if (branches && size != bytes.size()) return sections_.Refuse("an expression's branch");

  PutUnsigned(to, size);
  at = start;
  for (const Change& change : changes) {
    cursor.SkipTo(change.begin);
    cursor.CopySince(std::exchange(at, change.end), to);
    change.type != nullptr ? tree_.PutOffsetOf(*change.type, to) : PutUnsigned(to, change.address);
  }
  cursor.SkipTo(end);
  cursor.CopySince(at, to);
}

// Its name says all of it, as in DW_ATE_signed_32.
const Entry& Locations::BaseType(const UnitEntries::Entry& type) {
  const auto [known, is_new] = base_types_.try_emplace(unit_.NameOf(type));
  if (is_new) {
    Entry& entry = tree_.New(dwarf::DW_TAG_base_type, &tree_.root());
    tree_.AddString(entry, dwarf::DW_AT_name, known->first);
    for (const UnitEntries::Attribute& attribute : unit_.AttributesOf(type)) {
      if (attribute.name != dwarf::DW_AT_name) entry.AddNumber(attribute.name, attribute.value);
    }
    known->second = &entry;
  }
  return *known->second;
}

void Locations::DescribeRoot() {
  Entry& root = tree_.root();
  const auto add_base = [&](dwarf::Attribute name, Sections::Kind kind, uint64_t offset) {
    tree_.AddRaw(root, name, dwarf::DW_FORM_sec_offset,
                 [&](Section& raw) { sections_.PutOffset(raw, kind, offset); });
  };
  if (has_code()) {
    tree_.AddRaw(root, dwarf::DW_AT_low_pc, dwarf::DW_FORM_addr,
                 [&](Section& raw) { PutFixed(raw, 0, sections_.address_size()); });
    root.Add(dwarf::DW_AT_ranges, dwarf::DW_FORM_rnglistx, ranges_.offsets.size());
    ranges_.offsets.push_back(ranges_.bodies.bytes.size());
    Append(ranges_.bodies, code_);
    PutFixed(ranges_.bodies, dwarf::DW_RLE_end_of_list, 1);
  }
  add_base(dwarf::DW_AT_addr_base, Sections::kAddresses, kAddressesHeaderSize);
  for (const Lists* lists : {&ranges_, &locations_}) {
    if (!lists->offsets.empty()) add_base(lists->base, lists->kind, kListsHeaderSize);
  }
}

void Locations::Write() {
  Section& table = sections_.made(Sections::kAddresses);
  PutFixed(table, 0, 4);
  PutFixed(table, 5, 2);
  PutFixed(table, sections_.address_size(), 2);
  for (const Relocation& address : addresses_) {
    table.relocations.emplace_back(address).offset = table.bytes.size();
    PutFixed(table, 0, sections_.address_size());
  }
  SetLength(table, 0);
  Write(locations_);
  Write(ranges_);
}

void Locations::Write(const Lists& lists) {
  if (lists.offsets.empty()) return;
  Section& section = sections_.made(lists.kind);
  PutFixed(section, 0, 4);
  PutFixed(section, 5, 2);
  PutFixed(section, sections_.address_size(), 2);
  PutFixed(section, lists.offsets.size(), 4);
  for (const uint32_t offset : lists.offsets)
    PutFixed(section, 4 * lists.offsets.size() + offset, 4);
  Append(section, lists.bodies);
  SetLength(section, 0);
}

}  // namespace kiln::debug
