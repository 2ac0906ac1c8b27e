#include "server/worker/incremental/join/join.h"

#include <map>

#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/StringSaver.h"
#include "proto/common/status.h"
#include "server/worker/incremental/join/finalize_symbols.h"
#include "server/worker/incremental/join/known_sections.h"
#include "server/worker/incremental/join/unit_object.h"
#include "server/worker/incremental/join/unwind_table.h"

namespace kiln::join {
namespace {

using namespace llvm::ELF;  // NOLINT(google-build-using-namespace): constants with prefixes.
using llvm::StringRef;

constexpr uint64_t kKindFlags = SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR | SHF_TLS;

template <typename Elf>
class Joiner {
 public:
  explicit Joiner(const Options& options) : options_(options) {
    joined_.symbols.push_back(
        {.name = options.source_name, .type = STT_FILE, .special_section = SHN_ABS});
  }

  absl::Status Join(llvm::ArrayRef<StringRef> objects, llvm::raw_ostream& output) {
    header_ = Must(File::create(objects.front())).getHeader();
    for (const StringRef object : objects) {
      const auto header = Must(File::create(object)).getHeader();
      // One function may use compressed instructions where the rest do not.
      header_.e_flags = header_.e_flags | header.e_flags;
      // A retained section makes its unit's GNU.
      header_.e_ident[EI_OSABI] = std::max(header_.e_ident[EI_OSABI], header.e_ident[EI_OSABI]);
    }
    for (const StringRef object : objects) RETURN_IF_ERROR(Add(object));
    for (const auto& [section, padding] : paddings_) joined_.sections[section].bytes += padding;
    if (!notes_.empty()) {
      ASSIGN_OR_RETURN(joined_.sections[notes_section_].bytes, rules_.merge_notes(notes_));
    }
    if (options_.finish) RETURN_IF_ERROR(options_.finish(joined_));
    RETURN_IF_ERROR(FinalizeSymbols(joined_, options_, saver_));
    return joined_.Write<Elf>(header_, output);
  }

 private:
  using File = llvm::object::ELFFile<Elf>;
  using Header = typename Elf::Shdr;
  using Input = UnitObject<Elf>;

  absl::Status Add(StringRef object) {
    Input input{Must(File::create(object))};
    for (const Header& section : input.sections) {
      if (section.sh_type == SHT_RELA) input.relocations.at(section.sh_info) = &section;
      if (section.sh_type != SHT_SYMTAB) continue;
      input.symbols = Must(input.file.symbols(&section));
      input.symbol_names = Must(input.file.getStringTableForSymtab(section));
    }
    for (const auto& [i, section] : llvm::enumerate(input.sections)) {
      if (section.sh_type == SHT_GROUP) AddGroup(input, i);
    }
    // A section that is linked to another goes where that one did.
    for (const bool linked : {false, true}) {
      for (const auto& [i, section] : llvm::enumerate(input.sections)) {
        if (((section.sh_flags & SHF_LINK_ORDER) != 0) == linked)
          RETURN_IF_ERROR(AddSection(input, i));
      }
    }
    RETURN_IF_ERROR(AddSymbols(input));
    for (uint32_t i = 0; i < input.sections.size(); ++i) RETURN_IF_ERROR(AddReferences(input, i));
    return absl::OkStatus();
  }

  // The planner keeps the module's comdats whole, so a repeated one is the back end's own.
  void AddGroup(Input& input, uint32_t index) {
    const Header& header = input.sections[index];
    const auto words =
        Must(input.file.template getSectionContentsAsArray<typename Elf::Word>(header));
    Placement& group = input.placements[index];
    group.is_discarded = !signatures_.insert(input.Name(input.symbols[header.sh_info])).second;
    if (!group.is_discarded) {
      group.group = NewSection(input, header, {});
      joined_.sections.back().bytes = input.Bytes(header).take_front(sizeof(words[0]));
    }
    for (const uint32_t member : words.drop_front()) input.placements.at(member) = group;
  }

  absl::Status AddSection(Input& input, uint32_t index) {
    const Header& header = input.sections[index];
    Placement& place = input.placements[index];
    switch (header.sh_type) {
      case SHT_LLVM_ADDRSIG:
        joined_.lists_addresses = true;
        [[fallthrough]];
      case SHT_NULL:
      case SHT_SYMTAB:
      case SHT_STRTAB:
      case SHT_RELA:
      case SHT_GROUP:
        return absl::OkStatus();
      case SHT_REL:
      case SHT_CREL:
      case SHT_SYMTAB_SHNDX:
        return UnknownSection(input.Name(header));
      default:
        if (place.is_discarded) return absl::OkStatus();
    }
    const StringRef name = input.Name(header);
    StringRef bytes = input.Bytes(header);
    const bool is_known = IsKnownSection(name);
    if (!is_known && !options_.named_sections.contains(name)) return UnknownSection(name);
    // All else shares .data and its like, so no program counts on what is beside what there.
    const bool may_be_table =
        options_.assembly_sections.contains(name) && !(is_known && name.rfind('.') == 0);
    // Within a file, LLVM gives a section the kind that it first had.
    const std::pair<uint32_t, uint64_t> kind(header.sh_type, header.sh_flags & kKindFlags);
    if ((!is_known || may_be_table) && kinds_.try_emplace(name, kind).first->second != kind)
      return Uncuttable("its units disagree on a section's flags: " + name);
    place.section = SectionFor(input, header, place);
    Section& section = joined_.sections[place.section];
    if (name == ".eh_frame") return absl::OkStatus();  // Its records need the symbols.
    if (rules_.merge_notes != nullptr && header.sh_type == SHT_NOTE && name == ".note") {
      notes_section_ = place.section;
      notes_.push_back(bytes);
      return absl::OkStatus();
    }
    if (is_known && !may_be_table && IsSameInMostUnits(header, name) &&
        input.relocations[index] == nullptr) {
      const auto [copy, is_new] = copies_.try_emplace({place.section, bytes}, 0);
      if (is_new && rules_.attributes_type == uint32_t{header.sh_type} && section.size != 0)
        return Uncuttable("its units' build attributes differ");
      if (is_new) copy->second = Append(place.section, header, bytes);
      place.offset = copy->second;
      return absl::OkStatus();
    }
    if (rules_.pads_end_of_code && name == ".text" && !bytes.empty() && place.group == kNone &&
        !options_.separate_code) {
      const uint64_t end = EndOfCode(input, index);
      paddings_[place.section] = bytes.drop_front(end);
      bytes = bytes.take_front(end);
    }
    // An object of no size has its alignment too.
    const auto is_in_it = [&](const auto& symbol) {
      return symbol.st_shndx == index && symbol.getType() != STT_SECTION;
    };
    const uint64_t end = place.offset = section.size;
    if (header.sh_size != 0 || llvm::any_of(input.symbols, is_in_it))
      place.offset = Append(place.section, header, bytes);
    // Assembly may have aligned it only in the middle.
    if (place.offset != end && may_be_table && (header.sh_flags & SHF_EXECINSTR) == 0)
      return Uncuttable("its units would leave a gap in a section: " + name);
    return absl::OkStatus();
  }

  static absl::Status UnknownSection(StringRef name) {
    return Uncuttable("it has a section that cannot be joined: " + name);
  }

  static bool IsSameInMostUnits(const Header& header, StringRef name) {
    const bool is_note_or_strings =
        header.sh_type != SHT_PROGBITS || (header.sh_flags & SHF_STRINGS) != 0;
    return ((header.sh_flags & SHF_ALLOC) == 0 && is_note_or_strings) || name == ".debug_abbrev" ||
           name == ".note.gnu.property";
  }

  static uint64_t EndOfCode(const Input& input, uint32_t index) {
    uint64_t end = 0;
    for (const auto& symbol : input.symbols) {
      if (symbol.st_shndx == index) end = std::max<uint64_t>(end, symbol.st_value + symbol.st_size);
    }
    return end;
  }

  uint32_t SectionFor(const Input& input, const Header& header, const Placement& place) {
    const StringRef name = input.Name(header);
    const bool is_separate = ((header.sh_flags & SHF_EXECINSTR) != 0
                                  ? options_.separate_code
                                  : options_.separate_data &&
                                        (header.sh_flags & (SHF_ALLOC | SHF_MERGE)) == SHF_ALLOC) &&
                             header.sh_size != 0 && name != ".eh_frame" &&
                             header.sh_type != SHT_NOTE && !options_.named_sections.contains(name);
    if (place.group != kNone || (header.sh_flags & (SHF_GNU_RETAIN | SHF_LINK_ORDER)) != 0 ||
        is_separate) {
      return NewSection(input, header, place);
    }
    const auto [entry, is_new] =
        merged_.try_emplace({name, header.sh_type, header.sh_flags, header.sh_entsize}, 0);
    if (is_new) entry->second = NewSection(input, header, place);
    return entry->second;
  }

  uint32_t NewSection(const Input& input, const Header& header, const Placement& place) {
    const bool is_linked = (header.sh_flags & SHF_LINK_ORDER) != 0;
    joined_.sections.push_back(
        {.name = FinalName(input.Name(header)),
         .type = header.sh_type,
         .flags = header.sh_flags,
         .entry_size = header.sh_entsize,
         .alignment = std::max<uint64_t>(header.sh_addralign, 1),
         .linked_section = is_linked ? input.placements.at(header.sh_link).section : kNone,
         .group = place.group});
    return joined_.sections.size() - 1;
  }

  // A section may be named after its local, as in .text.NAME.
  StringRef FinalName(StringRef section) {
    if (!section.contains("kiln")) return section;
    for (size_t dot = 0; (dot = section.find('.', dot + 1)) != StringRef::npos;) {
      if (const auto local = options_.locals.find(section.substr(dot + 1));
          local != options_.locals.end())
        return saver_.save(section.take_front(dot + 1) + local->second);
    }
    return section;
  }

  // Where the linker may shorten the code before it, the linker must align it too.
  bool LeaveAligningToLinker(uint32_t index, uint64_t alignment) {
    if (!rules_.relaxation || !relaxable_.contains(index)) return false;
    Section& section = joined_.sections[index];
    const StringRef nop = rules_.relaxation->nop(header_.e_flags);
    if (alignment <= nop.size()) return false;
    section.bytes.resize(llvm::alignTo(section.size, nop.size()));
    const auto padding = static_cast<int64_t>(alignment - nop.size());
    section.relocations.push_back({section.bytes.size(), rules_.relaxation->align, kNone, padding});
    for (int64_t padded = 0; padded < padding; padded += std::ssize(nop)) section.bytes += nop;
    section.size = section.bytes.size();
    return true;
  }

  uint64_t Append(uint32_t index, const Header& header, StringRef bytes) {
    Section& section = joined_.sections[index];
    const uint64_t size = header.sh_type == SHT_NOBITS ? uint64_t{header.sh_size} : bytes.size();
    const uint64_t alignment = std::max<uint64_t>(header.sh_addralign, 1);
    section.alignment = std::max(section.alignment, alignment);
    const bool is_left = LeaveAligningToLinker(index, alignment);
    const uint64_t offset = llvm::alignTo(section.size, is_left ? 1 : alignment);
    section.size = offset + size;
    if (header.sh_type == SHT_NOBITS) return offset;
    const StringRef nop = rules_.relaxation ? rules_.relaxation->nop(header_.e_flags) : rules_.nop;
    while (!nop.empty() && (section.flags & SHF_EXECINSTR) != 0 && section.bytes.size() < offset)
      section.bytes += nop;
    section.bytes.resize(offset);
    section.bytes += bytes;
    return offset;
  }

  absl::Status AddSymbols(Input& input) {
    input.symbol_places.assign(input.symbols.size(), kNone);
    for (const auto& [i, entry] : llvm::drop_begin(llvm::enumerate(input.symbols))) {
      if (entry.getType() == STT_FILE || entry.getType() == STT_SECTION) continue;
      Symbol symbol{.name = input.Name(entry),
                    .binding = entry.getBinding(),
                    .type = entry.getType(),
                    .other = entry.st_other,
                    .value = entry.st_value,
                    .size = entry.st_size};
      if (entry.st_shndx >= SHN_LORESERVE) {
        symbol.special_section = entry.st_shndx;
      } else {
        const Placement& place = input.placements.at(entry.st_shndx);
        // A signature that names nothing else is in its group's own section.
        symbol.section = place.section != kNone ? place.section : place.group;
        symbol.value += place.offset;
      }
      if (symbol.binding != STB_LOCAL) {
        ASSIGN_OR_RETURN(input.symbol_places[i], AddGlobal(symbol));
      } else if (symbol.IsDefined()) {
        if (symbol.type == STT_FUNC) MakeLocal(symbol);
        input.symbol_places[i] = NewSymbol(symbol);
      }
    }
    return absl::OkStatus();
  }

  void MakeLocal(Symbol& symbol) const {
    const auto local = options_.locals.find(symbol.name);
    if (local == options_.locals.end()) return;
    symbol.name = local->second;
    symbol.binding = STB_LOCAL;
    symbol.other &= ~kVisibility;
  }

  absl::StatusOr<uint32_t> AddGlobal(Symbol symbol) {
    MakeLocal(symbol);
    const auto [entry, is_new] = globals_.try_emplace(symbol.name, joined_.symbols.size());
    if (is_new) return NewSymbol(symbol);
    Symbol& known = joined_.symbols[entry->second];
    if (known.IsDefined() && symbol.IsDefined())
      return Uncuttable("two units define one symbol: " + symbol.name);
    // Where assembly names or defines a symbol, its unit lacks what the declaration says.
    const uint8_t binding = std::max(known.binding, symbol.binding);
    const uint8_t visibility = (known.other & kVisibility) != 0 ? known.other : symbol.other;
    if (symbol.IsDefined()) {
      symbol.address_matters = known.address_matters;
      known = symbol;
    } else if (!known.IsDefined()) {
      known.type = std::max(known.type, symbol.type);
      known.other |= symbol.other;
    }
    if (known.binding != STB_LOCAL) {
      known.binding = binding;
      known.other = (known.other & ~kVisibility) | (visibility & kVisibility);
    }
    return entry->second;
  }

  uint32_t NewSymbol(const Symbol& symbol) {
    joined_.symbols.push_back(symbol);
    return joined_.symbols.size() - 1;
  }

  // A symbol for what the unit's own one meant. That of a section may need more of an addend.
  uint32_t Resolve(Input& input, uint32_t index, int64_t& addend) {
    uint32_t& known = input.symbol_places.at(index);
    const auto& entry = input.symbols[index];
    if (entry.getType() != STT_SECTION || known != kNone) return known;
    const Placement& place = input.placements.at(entry.st_shndx);
    if (place.section == kNone) return kNone;
    Section& section = joined_.sections[place.section];
    // Relaxation moves labels, but not addends.
    if ((section.flags & SHF_EXECINSTR) != 0 && place.offset != 0)
      return known = NewSymbol({.name = ".L0 ", .section = place.section, .value = place.offset});
    if (section.symbol == kNone)
      section.symbol = NewSymbol({.type = STT_SECTION, .section = place.section});
    addend += place.offset;
    return section.symbol;
  }

  absl::Status AddReferences(Input& input, uint32_t index) {
    const Header& header = input.sections[index];
    const Placement& place = input.placements[index];
    int64_t unused = 0;
    if (header.sh_type == SHT_GROUP && !place.is_discarded)
      joined_.sections[place.group].symbol = Resolve(input, header.sh_info, unused);
    if (header.sh_type == SHT_LLVM_ADDRSIG) {
      const llvm::DataExtractor list(input.Bytes(header), /*IsLittleEndian=*/true, 0);
      for (uint64_t at = 0; list.isValidOffset(at);) {
        if (const uint32_t symbol = Resolve(input, list.getULEB128(&at), unused); symbol != kNone)
          joined_.symbols[symbol].address_matters = true;
      }
    }
    if (place.section == kNone) return absl::OkStatus();

    std::vector<Relocation> relocations;
    if (const Header* table = input.relocations[index]) {
      for (const auto& entry : Must(input.file.relas(*table))) {
        Relocation& relocation = relocations.emplace_back(
            Relocation{entry.r_offset + place.offset, entry.getType(false), kNone, entry.r_addend});
        relocation.symbol = Resolve(input, entry.getSymbol(false), relocation.addend);
        if (relocation.symbol == kNone && entry.getSymbol(false) != 0)
          return Uncuttable("a unit refers to a discarded section");
        if (rules_.relaxation && (relocation.type == rules_.relaxation->relax ||
                                  relocation.type == rules_.relaxation->align))
          relaxable_.insert(place.section);
      }
    }
    Section& section = joined_.sections[place.section];
    if (section.name != ".eh_frame") {
      llvm::append_range(section.relocations, relocations);
      return absl::OkStatus();
    }
    // Records move, so only the mapping symbol at the start stays true.
    const auto is_label = [&](const auto& symbol) {
      return symbol.st_shndx == index && input.Name(symbol) != "$d";
    };
    if (llvm::any_of(input.symbols, is_label))
      return Uncuttable("it has labels among its unwind records");
    unwind_table_.Add(input.Bytes(header), relocations, section);
    return absl::OkStatus();
  }

  const Options& options_;
  const JoinRules& rules_ = options_.rules;
  typename Elf::Ehdr header_{};
  JoinedObject joined_;
  // The section that takes more of each name, type, flags and entry size.
  std::map<std::tuple<StringRef, uint32_t, uint64_t, uint64_t>, uint32_t> merged_;
  // Where a section has these bytes already.
  llvm::DenseMap<std::pair<uint32_t, StringRef>, uint64_t> copies_;
  // The type and flags of each section that the source names.
  llvm::DenseMap<StringRef, std::pair<uint32_t, uint64_t>> kinds_;
  llvm::DenseSet<uint32_t> relaxable_;
  UnwindTable unwind_table_;
  llvm::DenseSet<StringRef> signatures_;
  llvm::DenseMap<StringRef, uint32_t> globals_;
  llvm::DenseMap<uint32_t, StringRef> paddings_;
  std::vector<StringRef> notes_;
  uint32_t notes_section_ = kNone;
  llvm::BumpPtrAllocator arena_;
  llvm::StringSaver saver_{arena_};
};

}  // namespace

absl::Status Join(llvm::ArrayRef<StringRef> objects, const Options& options,
                  llvm::raw_ostream& output) {
  const auto [width, order] = llvm::object::getElfArchType(objects.front());
  if (order != ELFDATA2LSB) return Uncuttable("its target is big-endian");
  return width == ELFCLASS64 ? Joiner<llvm::object::ELF64LE>(options).Join(objects, output)
                             : Joiner<llvm::object::ELF32LE>(options).Join(objects, output);
}

}  // namespace kiln::join
