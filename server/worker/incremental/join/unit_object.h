// One unit's object while it is being joined, and where its sections and symbols have gone.
#pragma once

#include <vector>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/ELF.h"
#include "server/worker/incremental/join/joined_object.h"

namespace kiln::join {

// The objects come from Kiln's own back ends, so a malformed one is a fatal error.
template <typename T>
T Must(llvm::Expected<T> value) {
  if (!value) llvm::reportFatalInternalError(value.takeError());
  return std::move(*value);
}

// Where the bytes of a unit's section went.
struct Placement {
  uint32_t section = kNone;
  uint64_t offset = 0;
  // Which group it is in, or for a group, which it became.
  uint32_t group = kNone;
  bool is_discarded = false;
};

template <typename Elf>
struct UnitObject {
  using Header = typename Elf::Shdr;

  llvm::object::ELFFile<Elf> file;
  llvm::ArrayRef<Header> sections = Must(file.sections());
  llvm::StringRef section_names = Must(file.getSectionStringTable(sections));
  llvm::ArrayRef<typename Elf::Sym> symbols{};
  llvm::StringRef symbol_names{};
  std::vector<Placement> placements = std::vector<Placement>(sections.size());
  std::vector<const Header*> relocations = std::vector<const Header*>(sections.size());
  std::vector<uint32_t> symbol_places{};

  llvm::StringRef Name(const Header& section) const {
    return Must(file.getSectionName(section, section_names));
  }
  llvm::StringRef Name(const typename Elf::Sym& symbol) const {
    if (symbol.getType() == llvm::ELF::STT_SECTION) return Name(sections[symbol.st_shndx]);
    return Must(symbol.getName(symbol_names));
  }
  llvm::StringRef Bytes(const Header& section) const {
    return section.sh_type == llvm::ELF::SHT_NOBITS
               ? ""
               : llvm::toStringRef(Must(file.getSectionContents(section)));
  }
};

}  // namespace kiln::join
