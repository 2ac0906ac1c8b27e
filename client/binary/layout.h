// An ELF file by addresses. An object's sections are given some, and its relocations are looked up
// and not applied, so that objects and linked images can be read alike.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "absl/status/status.h"
#include "client/binary/contents.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/Object/ELFObjectFile.h"

namespace kiln::binary {

class Layout {
 public:
  struct Region {
    Section section;
    uint64_t address;
    // Empty for zeros.
    llvm::StringRef bytes;
  };
  struct Definition {
    llvm::StringRef name;
    uint32_t region;
    uint64_t address;
    uint64_t size;
    uint8_t type;
    uint8_t binding;
    // The file that the table of symbols gives for a local one.
    llvm::StringRef source;
    // Otherwise it is taken to end where the next starts.
    bool has_size = true;
  };
  struct Relocation {
    uint32_t type;
    uint64_t target;
  };

  explicit Layout(const llvm::object::ELFObjectFileBase& file);
  Layout(const Layout&) = delete;
  Layout& operator=(const Layout&) = delete;

  // The first damage that it met.
  const absl::Status& status() const { return status_; }
  const llvm::object::ELFObjectFileBase& file() const { return file_; }
  bool is_linked() const { return !file_.isRelocatableObject(); }
  bool is_compiled() const { return is_compiled_; }
  llvm::StringRef source() const { return source_; }

  // The sections that are loaded.
  const std::vector<Region>& regions() const { return regions_; }
  // Each of these is in the order of addresses. The last two have no aliases, and no overlaps.
  const std::vector<Definition>& definitions() const { return definitions_; }
  const std::vector<Definition>& functions() const { return functions_; }
  const std::vector<Definition>& variables() const { return variables_; }

  // Null if no function has that address within it.
  const Definition* FunctionAt(uint64_t address) const;
  // The same, but one for each overlay that can be there while the caller runs.
  llvm::SmallVector<const Definition*, 1> CalleesAt(uint64_t address,
                                                    const Definition& caller) const;
  // Whether some functions have lost their symbols.
  bool IsStripped() const;
  // Up to the end of the section.
  llvm::StringRef BytesAt(uint64_t address) const;
  llvm::StringRef BytesOf(const Definition& definition) const;
  std::optional<Relocation> RelocationAt(uint64_t address) const;
  // A symbol that the linker or the loader is yet to choose has an address too. Empty for others.
  llvm::StringRef ImportAt(uint64_t address) const;
  // Null if debug information names what the linker has dropped.
  std::optional<uint64_t> AddressOf(llvm::object::SectionedAddress address) const;
  std::optional<uint64_t> global_pointer() const { return global_pointer_; }

 private:
  template <typename T>
  T Take(llvm::Expected<T> expected, T otherwise = {});
  void ReadSections();
  void FindCopies();
  void ReadSymbols();
  void ChooseExtents();
  void FindOverlays();
  void ReadRelocations();
  uint64_t Import(llvm::StringRef name);

  const llvm::object::ELFObjectFileBase& file_;
  absl::Status status_;
  bool is_compiled_ = false;
  llvm::StringRef source_;
  std::vector<Region> regions_;
  // From a section's index.
  llvm::DenseMap<uint64_t, uint32_t> region_of_;
  // Of those that have bytes.
  std::map<uint64_t, uint32_t> region_at_;
  std::vector<Definition> definitions_, functions_, variables_;
  // The functions of each section that shares its addresses with another.
  std::map<uint32_t, std::vector<const Definition*>> overlays_;
  std::unordered_map<uint64_t, Relocation> relocations_;
  std::unordered_map<uint64_t, llvm::StringRef> imports_;
  std::optional<uint64_t> global_pointer_;
};

}  // namespace kiln::binary
