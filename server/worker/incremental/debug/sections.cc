#include "server/worker/incremental/debug/sections.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/LEB128.h"
#include "server/worker/diagnostics/errors.h"

namespace kiln::debug {
namespace {

constexpr std::array<llvm::StringRef, Sections::kKinds> kNames = {
    ".debug_info",        ".debug_abbrev", ".debug_line",     ".debug_line_str", ".debug_str",
    ".debug_str_offsets", ".debug_addr",   ".debug_loclists", ".debug_rnglists"};

}  // namespace

Cursor::Cursor(const Section& section, uint64_t at)
    : data_(section.bytes, /*IsLittleEndian=*/true, 0), relocations_(section.relocations), at_(at) {
  relocations_ = relocations_.drop_front(
      std::ranges::lower_bound(relocations_, at, {}, &Relocation::offset) - relocations_.begin());
}

llvm::ArrayRef<Relocation> Cursor::RelocationsSince(uint64_t begin) {
  relocations_ = relocations_.drop_while([&](const Relocation& r) { return r.offset < begin; });
  return relocations_.take_while([&](const Relocation& r) { return r.offset < at_; });
}

void Cursor::CopySince(uint64_t begin, Section& to) {
  for (const Relocation& relocation : RelocationsSince(begin))
    to.relocations.emplace_back(relocation).offset += to.bytes.size() - begin;
  to.bytes += data_.getData().slice(begin, at_);
}

void PutFixed(Section& section, uint64_t value, size_t size) {
  for (; size > 0; --size, value >>= 8) section.bytes.push_back(static_cast<char>(value));
}

void PutUnsigned(Section& section, uint64_t value) {
  uint8_t bytes[10];
  section.bytes += llvm::toStringRef({bytes, llvm::encodeULEB128(value, bytes)});
}

void PutSigned(Section& section, int64_t value) {
  uint8_t bytes[10];
  section.bytes += llvm::toStringRef({bytes, llvm::encodeSLEB128(value, bytes)});
}

void Append(Section& to, const Section& from) {
  Cursor cursor(from, 0);
  cursor.SkipTo(from.bytes.size());
  cursor.CopySince(0, to);
}

void SetLength(Section& section, size_t at) {
  llvm::support::endian::write32le(&section.bytes[at], section.bytes.size() - at - 4);
}

Sections::Sections(join::JoinedObject& object, uint32_t offset_relocation, uint8_t address_size)
    : object_(object), offset_relocation_(offset_relocation), address_size_(address_size) {
  places_.fill(join::kNone);
  std::vector<bool> is_taken(object.sections.size());
  for (auto [i, section] : llvm::enumerate(object.sections)) {
    if (!section.name.starts_with(".debug_") || section.name == ".debug_frame") continue;
    const size_t kind = llvm::find(kNames, section.name) - kNames.begin();
    if (kind == kKinds || places_[kind] != join::kNone) {
      Refuse(section.name);
      continue;
    }
    places_[kind] = i;
    is_taken[i] = true;
    old_[kind].bytes.swap(section.bytes);
    old_[kind].relocations.swap(section.relocations);
    if (!std::ranges::is_sorted(old_[kind].relocations, {}, &Relocation::offset))
      Refuse("the order of its relocations");
  }
  for (join::Symbol& symbol : object.symbols) {
    if (symbol.section != join::kNone && is_taken[symbol.section]) symbol.is_dropped = true;
  }
  for (size_t kind = 0; kind < kKinds; ++kind) {
    if (places_[kind] == join::kNone) {
      const bool is_text = kind == kStrings || kind == kLineStrings;
      places_[kind] = object.sections.size();
      object.sections.push_back(
          {.name = kNames[kind],
           .type = llvm::ELF::SHT_PROGBITS,
           .flags = is_text ? uint64_t{llvm::ELF::SHF_MERGE | llvm::ELF::SHF_STRINGS} : 0,
           .entry_size = is_text});
    }
    object.sections[places_[kind]].symbol = object.symbols.size();
    object.symbols.push_back({.type = llvm::ELF::STT_SECTION, .section = places_[kind]});
  }
}

uint64_t Sections::ReadOffset(Cursor& cursor) {
  const uint64_t begin = cursor.at();
  cursor.Fixed(4);
  const auto relocations = cursor.RelocationsSince(begin);
  if (relocations.size() == 1 && relocations[0].symbol != join::kNone)
    return object_.symbols[relocations[0].symbol].value + relocations[0].addend;
  Refuse("an offset");
  return 0;
}

void Sections::PutOffset(Section& section, Kind into, uint64_t offset) {
  section.relocations.push_back(
      {section.bytes.size(), offset_relocation_, made(into).symbol, static_cast<int64_t>(offset)});
  PutFixed(section, 0, 4);
}

void Sections::PutString(Section& section, Kind into, llvm::StringRef text) {
  PutOffset(section, into, made(into).bytes.size());
  (made(into).bytes += text).push_back('\0');
}

void Sections::Refuse(llvm::StringRef what) {
  if (refusal_.empty()) refusal_ = what;
}

absl::Status Sections::Finish() {
  for (const uint32_t place : places_)
    object_.sections[place].size = object_.sections[place].bytes.size();
  return refusal_.empty() ? absl::OkStatus()
                          : Uncuttable("its debug information cannot be joined: " + refusal_);
}

}  // namespace kiln::debug
