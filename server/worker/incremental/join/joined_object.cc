#include "server/worker/incremental/join/joined_object.h"

#include "llvm/MC/StringTableBuilder.h"
#include "llvm/Object/ELFTypes.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/LEB128.h"
#include "llvm/Support/StringSaver.h"

namespace kiln::join {
namespace {

using namespace llvm::ELF;  // NOLINT(google-build-using-namespace): constants with prefixes.

template <typename T>
void Append(std::string& bytes, const T& record) {
  bytes.append(reinterpret_cast<const char*>(&record), sizeof(record));
}

// The file has the null section, the string table, the symbol table, and then each section
// followed by its relocations.
template <typename Elf>
class Writer {
 public:
  explicit Writer(const JoinedObject& object) : object_(object) {}

  absl::Status Write(typename Elf::Ehdr header, llvm::raw_ostream& output) {
    if (NumberSections() >= SHN_LORESERVE) return Uncuttable("it has more than 65,000 sections");
    file_.resize(sizeof(header));
    headers_.resize(kFirstSection);
    WriteSymbols();
    for (uint32_t i = 0; i < object_.sections.size(); ++i) WriteSection(i);
    if (object_.lists_addresses) WriteAddressList();
    WriteStrings();

    file_.resize(llvm::alignTo(file_.size(), kWord));
    header.e_shoff = file_.size();
    header.e_shnum = headers_.size();
    header.e_shstrndx = kStringTable;
    for (const Header& section : headers_) Append(file_, section);
    std::memcpy(file_.data(), &header, sizeof(header));
    output << file_;
    return absl::OkStatus();
  }

 private:
  using Header = typename Elf::Shdr;
  static constexpr uint32_t kStringTable = 1, kSymbolTable = 2, kFirstSection = 3;
  static constexpr uint64_t kWord = Elf::Is64Bits ? 8 : 4;

  uint32_t NumberSections() {
    uint32_t next = kFirstSection;
    members_.resize(object_.sections.size());
    for (const Section& section : object_.sections) {
      section_numbers_.push_back(next);
      for (int count = section.relocations.empty() ? 1 : 2; count > 0; --count, ++next) {
        if (section.group != kNone) Append(members_[section.group], typename Elf::Word(next));
      }
    }
    return next + 1;
  }

  uint32_t Name(llvm::StringRef name) { return name.empty() ? 0 : strings_.add(name); }

  // Starts a section at the end of the file.
  Header Begin(llvm::StringRef name, uint32_t type, uint64_t alignment, uint64_t entry_size) {
    // No reader needs more of an object file, and a large alignment would waste room.
    file_.resize(llvm::alignTo(file_.size(), std::min(alignment, kWord)));
    Header header{};
    header.sh_name = Name(name);
    header.sh_type = type;
    header.sh_offset = file_.size();
    header.sh_addralign = alignment;
    header.sh_entsize = entry_size;
    return header;
  }
  Header End(Header header) const {
    header.sh_size = file_.size() - header.sh_offset;
    return header;
  }

  void WriteSymbols() {
    Header header = Begin(".symtab", SHT_SYMTAB, kWord, sizeof(typename Elf::Sym));
    header.sh_link = kStringTable;
    Append(file_, typename Elf::Sym{});
    symbol_numbers_.resize(object_.symbols.size());
    uint32_t next = 1;
    for (const bool locals : {true, false}) {
      header.sh_info = next;
      for (const auto& [i, symbol] : llvm::enumerate(object_.symbols)) {
        if (symbol.is_dropped || (symbol.binding == STB_LOCAL) != locals) continue;
        symbol_numbers_[i] = next++;
        typename Elf::Sym entry{};
        entry.st_name = Name(symbol.name);
        entry.setBindingAndType(symbol.binding, symbol.type);
        entry.st_other = symbol.other;
        entry.st_shndx =
            symbol.section == kNone ? symbol.special_section : section_numbers_[symbol.section];
        entry.st_value = symbol.value;
        entry.st_size = symbol.size;
        Append(file_, entry);
      }
    }
    headers_[kSymbolTable] = End(header);
  }

  void WriteSection(uint32_t index) {
    const Section& section = object_.sections[index];
    Header header = Begin(section.name, section.type, section.alignment, section.entry_size);
    header.sh_flags = section.flags;
    file_ += section.bytes;
    if (section.type == SHT_GROUP) {
      file_ += members_[index];
      header.sh_link = kSymbolTable;
      header.sh_info = symbol_numbers_[section.symbol];
    } else if (section.linked_section != kNone) {
      header.sh_link = section_numbers_[section.linked_section];
    }
    headers_.push_back(End(header));
    if (section.type == SHT_NOBITS) headers_.back().sh_size = section.size;
    if (section.relocations.empty()) return;

    header =
        Begin(saver_.save(".rela" + section.name), SHT_RELA, kWord, sizeof(typename Elf::Rela));
    header.sh_flags = SHF_INFO_LINK | (section.flags & SHF_GROUP);
    header.sh_link = kSymbolTable;
    header.sh_info = section_numbers_[index];
    for (const Relocation& relocation : section.relocations) {
      typename Elf::Rela entry{};
      entry.r_offset = relocation.offset;
      entry.setSymbolAndType(relocation.symbol == kNone ? 0 : symbol_numbers_[relocation.symbol],
                             relocation.type, /*IsMips64EL=*/false);
      entry.r_addend = relocation.addend;
      Append(file_, entry);
    }
    headers_.push_back(End(header));
  }

  void WriteAddressList() {
    Header header = Begin(".llvm_addrsig", SHT_LLVM_ADDRSIG, 1, 0);
    header.sh_flags = SHF_EXCLUDE;
    header.sh_link = kSymbolTable;
    llvm::raw_string_ostream stream(file_);
    for (const auto& [i, symbol] : llvm::enumerate(object_.symbols)) {
      if (symbol.address_matters && !symbol.is_dropped)
        llvm::encodeULEB128(symbol_numbers_[i], stream);
    }
    headers_.push_back(End(header));
  }

  void WriteStrings() {
    const Header header = Begin(".strtab", SHT_STRTAB, 1, 0);
    strings_.finalizeInOrder();
    file_.resize(file_.size() + strings_.getSize());
    strings_.write(reinterpret_cast<uint8_t*>(file_.data()) + header.sh_offset);
    headers_[kStringTable] = End(header);
  }

  const JoinedObject& object_;
  std::vector<uint32_t> section_numbers_, symbol_numbers_;
  // For each group, the numbers of its sections, as the file holds them.
  std::vector<std::string> members_;
  llvm::BumpPtrAllocator arena_;
  llvm::StringSaver saver_{arena_};
  llvm::StringTableBuilder strings_{llvm::StringTableBuilder::ELF};
  std::vector<Header> headers_;
  std::string file_;
};

}  // namespace

template <typename Elf>
absl::Status JoinedObject::Write(const typename Elf::Ehdr& model, llvm::raw_ostream& output) const {
  return Writer<Elf>(*this).Write(model, output);
}

template absl::Status JoinedObject::Write<llvm::object::ELF32LE>(const llvm::object::ELF32LE::Ehdr&,
                                                                 llvm::raw_ostream&) const;
template absl::Status JoinedObject::Write<llvm::object::ELF64LE>(const llvm::object::ELF64LE::Ehdr&,
                                                                 llvm::raw_ostream&) const;

}  // namespace kiln::join
