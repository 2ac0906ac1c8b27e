#include "client/binary/layout.h"

#include "llvm/Support/xxhash.h"
#include "proto/common/text.h"

namespace kiln::binary {
namespace {

namespace ELF = llvm::ELF;
namespace object = llvm::object;

// Between an object's sections, so that the end of one is not the start of the next.
constexpr uint64_t kGap = 256;
constexpr uint64_t kFirstImport = uint64_t{1} << 62;

Section::Kind KindOf(const object::ELFSectionRef& section) {
  if (section.isBerkeleyText()) return section.isText() ? Section::kCode : Section::kConstants;
  return section.isBerkeleyData() ? Section::kData : Section::kZeros;
}

// The parts of memory that start-up code fills from elsewhere.
template <typename Elf>
std::vector<std::pair<uint64_t, uint64_t>> CopiedRanges(const object::ELFObjectFileBase& file) {
  std::vector<std::pair<uint64_t, uint64_t>> ranges;
  const auto* elf = llvm::dyn_cast<Elf>(&file);
  if (elf == nullptr) return ranges;
  const auto segments = llvm::expectedToOptional(elf->getELFFile().program_headers());
  for (const auto& segment : segments.value_or(decltype(segments->slice(0))())) {
    if (segment.p_type == ELF::PT_LOAD && segment.p_vaddr != segment.p_paddr)
      ranges.emplace_back(segment.p_vaddr, segment.p_filesz);
  }
  return ranges;
}

}  // namespace

template <typename T>
T Layout::Take(llvm::Expected<T> expected, T otherwise) {
  if (expected) return *std::move(expected);
  status_.Update(absl::DataLossError(llvm::toString(expected.takeError())));
  return otherwise;
}

Layout::Layout(const object::ELFObjectFileBase& file) : file_(file) {
  ReadSections();
  FindCopies();
  ReadSymbols();
  ChooseExtents();
  FindOverlays();
  ReadRelocations();
}

void Layout::ReadSections() {
  uint64_t next = kGap;
  for (const object::ELFSectionRef section : file_.sections()) {
    const llvm::StringRef name = Take(section.getName());
    is_compiled_ |= name == ".comment" || name == ".llvm_addrsig";
    if ((section.getFlags() & ELF::SHF_ALLOC) == 0) continue;
    const bool has_bytes = section.getType() != ELF::SHT_NOBITS;
    // A linker makes code writable if a script puts .init_array with it.
    const bool in_ram = !has_bytes || ((section.getFlags() & ELF::SHF_WRITE) != 0 &&
                                       !(is_linked() && section.isText()));
    const uint64_t address = is_linked() ? section.getAddress() : next;
    next = llvm::alignTo(next + section.getSize(), kGap) + kGap;
    region_of_[section.getIndex()] = regions_.size();
    if (has_bytes && section.getSize() > 0) region_at_[address] = regions_.size();
    regions_.push_back({{ToUtf8(name), KindOf(section), section.getSize(), has_bytes, in_ram},
                        address,
                        has_bytes ? Take(section.getContents()) : ""});
  }
}

void Layout::FindCopies() {
  for (const auto& ranges : {CopiedRanges<object::ELF32LEObjectFile>(file_),
                             CopiedRanges<object::ELF64LEObjectFile>(file_)}) {
    // A kernel that is loaded at one address and runs at another copies nothing.
    const auto is_copied = [&](const Region& region) {
      return llvm::any_of(ranges,
                          [&](auto range) { return region.address - range.first < range.second; });
    };
    const auto stays = [&](const Region& r) { return !r.bytes.empty() && !is_copied(r); };
    if (llvm::none_of(regions_, stays)) continue;
    for (Region& region : regions_) region.section.in_ram |= is_copied(region);
  }
}

void Layout::ReadSymbols() {
  llvm::StringRef source;
  std::optional<uint32_t> commons;
  const auto all = file_.symbols();
  definitions_.reserve(std::distance(all.begin(), all.end()));
  for (const object::ELFSymbolRef symbol : all.empty() ? file_.getDynamicSymbolIterators() : all) {
    const llvm::StringRef name = Take(symbol.getName());
    const uint8_t type = symbol.getELFType();
    if (type == ELF::STT_FILE) source = name;
    if (source_.empty()) source_ = source;
    if (name == "__global_pointer$" && is_linked()) global_pointer_ = Take(symbol.getValue());
    const auto section = Take(symbol.getSection(), file_.section_end());
    if (section == file_.section_end() &&
        (Take(symbol.getFlags()) & object::SymbolRef::SF_Common) != 0) {
      if (!commons) {
        commons = regions_.size();
        regions_.push_back({{"COMMON", Section::kZeros, 0, false, true}, kFirstImport / 2, ""});
      }
      Region& region = regions_[*commons];
      definitions_.push_back({name, *commons, region.address + region.section.bytes,
                              symbol.getSize(), ELF::STT_OBJECT, symbol.getBinding(), ""});
      region.section.bytes += symbol.getSize();
      continue;
    }
    if (section == file_.section_end() || !region_of_.contains(section->getIndex()) ||
        type == ELF::STT_SECTION || name.empty() || name.starts_with(".L") ||
        name.starts_with("$x") || name.starts_with("$d"))
      continue;
    const uint32_t region = region_of_[section->getIndex()];
    uint64_t address = Take(symbol.getValue());
    if (!is_linked()) address += regions_[region].address;
    definitions_.push_back({name, region, address, symbol.getSize(), type, symbol.getBinding(),
                            symbol.getBinding() == ELF::STB_LOCAL ? source : ""});
  }
}

void Layout::ChooseExtents() {
  // Of aliases, the first is one with a size and a type, that is neither weak nor reserved.
  const auto rank = [](const Definition& d) {
    return std::tuple(d.region, ~d.size, d.type == ELF::STT_NOTYPE, d.binding == ELF::STB_WEAK,
                      d.name.starts_with('_'), d.name);
  };
  std::ranges::sort(definitions_, [&](const Definition& a, const Definition& b) {
    return a.address != b.address ? a.address < b.address : rank(a) < rank(b);
  });
  // For each region, where the last extent ends.
  std::vector<uint64_t> ends(regions_.size());
  for (auto each = definitions_.begin(); each != definitions_.end(); ++each) {
    Definition definition = *each;
    const Region& region = regions_[definition.region];
    // In an image, a thread-local variable's value is no address.
    if (definition.type == ELF::STT_TLS && is_linked()) {
      if (definition.size > 0 && definition.size <= region.section.bytes &&
          (each == definitions_.begin() || each[-1].address != each->address))
        variables_.push_back(definition);
      continue;
    }
    const uint64_t offset = definition.address - region.address;
    if (offset >= region.section.bytes || definition.address < ends[definition.region]) continue;
    const bool is_function = region.section.kind == Section::kCode && !region.bytes.empty() &&
                             definition.type != ELF::STT_OBJECT;
    // Assembly seldom gives a size.
    if (definition.size == 0 && is_function) {
      const auto next = std::ranges::upper_bound(each, definitions_.end(), definition.address, {},
                                                 &Definition::address);
      definition.has_size = false;
      definition.size = next == definitions_.end() ? UINT64_MAX : next->address - each->address;
    }
    definition.size = std::min(definition.size, region.section.bytes - offset);
    if (definition.size == 0) continue;
    ends[definition.region] = definition.address + definition.size;
    (is_function ? functions_ : variables_).push_back(definition);
  }
}

void Layout::FindOverlays() {
  const Definition* furthest = nullptr;
  const auto end = [](const Definition& d) { return d.address + d.size; };
  for (const Definition& function : functions_) {
    if (furthest != nullptr && function.address < end(*furthest)) {
      overlays_[furthest->region];
      overlays_[function.region];
    }
    if (furthest == nullptr || end(function) > end(*furthest)) furthest = &function;
  }
  for (const Definition& function : functions_) {
    if (overlays_.contains(function.region)) overlays_[function.region].push_back(&function);
  }
}

void Layout::ReadRelocations() {
  for (const object::ELFSectionRef section : file_.sections()) {
    if (section.getType() != ELF::SHT_RELA && section.getType() != ELF::SHT_CREL) continue;
    uint64_t base = 0;
    if (is_linked()) {
      // The others have been applied.
      if ((section.getFlags() & ELF::SHF_ALLOC) == 0) continue;
    } else {
      const auto patched = Take(section.getRelocatedSection(), file_.section_end());
      if (patched == file_.section_end() || !region_of_.contains(patched->getIndex())) continue;
      base = regions_[region_of_[patched->getIndex()]].address;
    }
    for (const object::ELFRelocationRef relocation : section.relocations()) {
      uint64_t target = Take(relocation.getAddend());
      if (const auto symbol = relocation.getSymbol(); symbol != file_.symbol_end()) {
        const auto home = Take(symbol->getSection(), file_.section_end());
        const bool may_be_replaced =
            !is_linked() && object::ELFSymbolRef(*symbol).getBinding() == ELF::STB_WEAK;
        const auto address = home == file_.section_end() || may_be_replaced
                                 ? std::nullopt
                                 : AddressOf({Take(symbol->getValue()), home->getIndex()});
        target += address ? *address : Import(Take(symbol->getName()));
      } else if (!is_linked()) {
        continue;
      }
      // Of several for one place, the first names the target.
      relocations_.try_emplace(base + relocation.getOffset(), relocation.getType(), target);
    }
  }
}

uint64_t Layout::Import(llvm::StringRef name) {
  const uint64_t address = kFirstImport | (llvm::xxh3_64bits(name) % kFirstImport & ~(kGap - 1));
  imports_.try_emplace(address, name);
  return address;
}

const Layout::Definition* Layout::FunctionAt(uint64_t address) const {
  const auto after = std::ranges::upper_bound(functions_, address, {}, &Definition::address);
  if (after == functions_.begin() || address - after[-1].address >= after[-1].size) return nullptr;
  return &after[-1];
}

llvm::SmallVector<const Layout::Definition*, 1> Layout::CalleesAt(uint64_t address,
                                                                  const Definition& caller) const {
  llvm::SmallVector<const Definition*, 1> found;
  for (const auto& [region, functions] : overlays_) {
    const auto after = std::ranges::upper_bound(functions, address, {}, &Definition::address);
    if (after == functions.begin() || address - after[-1]->address >= after[-1]->size) continue;
    if (region == caller.region) return {after[-1]};
    found.push_back(after[-1]);
  }
  if (const Definition* only = found.empty() ? FunctionAt(address) : nullptr) found.push_back(only);
  return found;
}

// Strings and padding lie between functions too, but they do not return.
bool Layout::IsStripped() const {
  if (llvm::any_of(functions_, [](const Definition& d) {
        return d.type == ELF::STT_FUNC && d.binding == ELF::STB_LOCAL && !d.source.empty();
      }))
    return false;
  std::vector<std::string> unnamed;
  unnamed.reserve(regions_.size());
  for (const Region& region : regions_)
    unnamed.emplace_back(region.section.kind == Section::kCode ? region.bytes : "");
  for (const Definition& named : llvm::concat<const Definition>(functions_, variables_)) {
    std::string& bytes = unnamed[named.region];
    if (const uint64_t offset = named.address - regions_[named.region].address;
        offset < bytes.size())
      std::fill_n(&bytes[offset], std::min(named.size, bytes.size() - offset), '\1');
  }
  using namespace std::string_view_literals;
  return llvm::any_of(unnamed, [&](llvm::StringRef bytes) {
    return (functions_.empty() && !bytes.empty() && is_linked()) || bytes.contains("\x82\x80"sv) ||
           bytes.contains("\x67\x80\0\0"sv);
  });
}

llvm::StringRef Layout::BytesAt(uint64_t address) const {
  auto after = region_at_.upper_bound(address);
  if (after == region_at_.begin()) return "";
  const Region& region = regions_[(--after)->second];
  return region.bytes.substr(address - region.address);
}

llvm::StringRef Layout::BytesOf(const Definition& definition) const {
  const Region& region = regions_[definition.region];
  return region.bytes.substr(definition.address - region.address, definition.size);
}

std::optional<Layout::Relocation> Layout::RelocationAt(uint64_t address) const {
  const auto found = relocations_.find(address);
  return found == relocations_.end() ? std::nullopt : std::optional(found->second);
}

llvm::StringRef Layout::ImportAt(uint64_t address) const {
  const auto found = imports_.find(address);
  return found == imports_.end() ? "" : found->second;
}

std::optional<uint64_t> Layout::AddressOf(object::SectionedAddress address) const {
  if (is_linked()) return address.Address;
  if (address.SectionIndex == object::SectionedAddress::UndefSection) return std::nullopt;
  const auto region = region_of_.find(address.SectionIndex);
  if (region == region_of_.end()) return std::nullopt;
  return regions_[region->second].address + address.Address;
}

}  // namespace kiln::binary
