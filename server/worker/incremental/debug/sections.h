// The DWARF sections of a joined object: those that hold each unit's compile unit, one after
// another, and those that are being made to take their place. All are version 5, with offsets of 32
// bits.
//
// What cannot be understood is never dropped: the work goes on, and Finish then fails with
// UNIMPLEMENTED.
#pragma once

#include <array>

#include "absl/status/status.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/Support/DataExtractor.h"
#include "server/worker/incremental/join/joined_object.h"

namespace kiln::debug {

namespace dwarf = llvm::dwarf;
using join::Relocation;
using join::Section;

// Reads a section forwards, with its relocations.
class Cursor {
 public:
  Cursor(const Section& section, uint64_t at);

  uint64_t at() const { return at_; }
  bool IsBefore(uint64_t end) const { return at_ < end && data_.isValidOffset(at_); }
  uint64_t Fixed(uint32_t size) {
    return size == 3 ? data_.getU24(&at_) : data_.getUnsigned(&at_, size);
  }
  uint64_t Unsigned() { return data_.getULEB128(&at_); }
  int64_t Signed() { return data_.getSLEB128(&at_); }
  llvm::StringRef Bytes(uint64_t size) { return data_.getBytes(&at_, size); }
  llvm::StringRef String() { return data_.getCStrRef(&at_); }
  void SkipTo(uint64_t at) { at_ = at; }

  // For these two, `begin` may not be before that of an earlier call.
  llvm::ArrayRef<Relocation> RelocationsSince(uint64_t begin);
  void CopySince(uint64_t begin, Section& to);

 private:
  llvm::DataExtractor data_;
  llvm::ArrayRef<Relocation> relocations_;
  uint64_t at_;
};

void PutFixed(Section& section, uint64_t value, size_t size);
void PutUnsigned(Section& section, uint64_t value);
void PutSigned(Section& section, int64_t value);
void Append(Section& to, const Section& from);
// Fills in a length of four bytes, which counts all that follows it.
void SetLength(Section& section, size_t at);

class Sections {
 public:
  enum Kind : uint8_t {
    kEntries,
    kAbbreviations,
    kLines,
    kLineStrings,
    kStrings,
    kStringOffsets,
    kAddresses,
    kLocationLists,
    kRangeLists,
    kKinds
  };

  // Takes them out of the object. `offset_relocation` is the type for an offset into a section.
  Sections(join::JoinedObject& object, uint32_t offset_relocation, uint8_t address_size);

  const Section& old(Kind kind) const { return old_[kind]; }
  Section& made(Kind kind) { return object_.sections[places_[kind]]; }
  uint8_t address_size() const { return address_size_; }

  uint64_t ReadOffset(Cursor& cursor);
  void PutOffset(Section& section, Kind into, uint64_t offset);
  // Adds it to kStrings or kLineStrings, and refers to it.
  void PutString(Section& section, Kind into, llvm::StringRef text);

  void Refuse(llvm::StringRef what);
  // Call it last.
  absl::Status Finish();

 private:
  join::JoinedObject& object_;
  const uint32_t offset_relocation_;
  const uint8_t address_size_;
  std::array<Section, kKinds> old_;
  std::array<uint32_t, kKinds> places_{};
  std::string refusal_;
};

}  // namespace kiln::debug
