// A relocatable ELF object in memory. Sections and symbols refer to each other by their places in
// these vectors, and Write gives them their numbers in the file.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/raw_ostream.h"
#include "server/worker/diagnostics/errors.h"

namespace kiln::join {

inline constexpr uint32_t kNone = UINT32_MAX;
// The bits of Symbol::other.
inline constexpr uint8_t kVisibility = 0x3;

struct Relocation {
  uint64_t offset;
  uint32_t type;
  uint32_t symbol;
  int64_t addend;
};

struct Section {
  llvm::StringRef name;
  uint32_t type = 0;
  uint64_t flags = 0;
  uint64_t entry_size = 0;
  uint64_t alignment = 1;
  uint32_t linked_section = kNone;
  uint32_t group = kNone;
  // Its STT_SECTION symbol, or for a group its signature.
  uint32_t symbol = kNone;
  uint64_t size = 0;
  // Empty for SHT_NOBITS. For a group, its flags.
  std::string bytes{};
  std::vector<Relocation> relocations{};
};

struct Symbol {
  llvm::StringRef name{};
  uint8_t binding = llvm::ELF::STB_LOCAL;
  uint8_t type = llvm::ELF::STT_NOTYPE;
  uint8_t other = 0;
  uint32_t section = kNone;
  // What it has in place of a section: SHN_UNDEF, SHN_ABS and the like.
  uint16_t special_section = llvm::ELF::SHN_UNDEF;
  uint64_t value = 0;
  uint64_t size = 0;
  bool address_matters = false;
  bool is_dropped = false;

  bool IsDefined() const { return section != kNone || special_section != llvm::ELF::SHN_UNDEF; }
};

struct JoinedObject {
  // Takes the machine, ABI and flags from `model`.
  template <typename Elf>
  absl::Status Write(const typename Elf::Ehdr& model, llvm::raw_ostream& output) const;

  std::vector<Section> sections;
  std::vector<Symbol> symbols;
  // Whether to write .llvm_addrsig.
  bool lists_addresses = false;
};

}  // namespace kiln::join
