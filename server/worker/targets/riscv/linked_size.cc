#include "server/worker/targets/riscv/linked_size.h"

#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/Endian.h"

namespace kiln::riscv {
namespace {

namespace ELF = llvm::ELF;
using llvm::cantFail;

constexpr int64_t kCallBytes = 8, kJumpBytes = 4, kShortJumpBytes = 2;
constexpr unsigned kShortJumpBits = 12;

// Addresses are as if the sections of code followed each other.
struct Call {
  int64_t address;
  // Only if it is known, and if the call has a short form.
  std::optional<int64_t> target;
};

// The linker keeps as much of the padding as the alignment then needs.
struct Padding {
  int64_t address;
  int64_t bytes;
  llvm::Align alignment;
};

class Layout {
 public:
  explicit Layout(const llvm::object::ELFObjectFileBase& object) : object_(object) {
    for (const llvm::object::ELFSectionRef section : object.sections()) {
      if ((section.getFlags() & ELF::SHF_ALLOC) == 0 || section.isBSS()) continue;
      if (section.isText()) {
        starts_[section.getIndex()] = static_cast<int64_t>(size_.code);
        paddings_.push_back({static_cast<int64_t>(size_.code), 0, section.getAlignment()});
        size_.code += section.getSize();
      } else {
        (cantFail(section.getName()) == ".eh_frame" ? size_.unwind_tables : size_.constants) +=
            section.getSize();
      }
    }
    for (const llvm::object::SectionRef& section : object.sections()) {
      const auto code = cantFail(section.getRelocatedSection());
      if (code != object.section_end() && starts_.contains(code->getIndex())) Read(section, *code);
    }
    std::ranges::sort(calls_, {}, &Call::address);
    std::ranges::sort(paddings_, {},
                      [](const Padding& p) { return std::pair(p.address, p.bytes); });
  }

  LinkedSize Relax() const {
    const auto relaxed = [&](int64_t address) {
      const auto after = std::ranges::lower_bound(calls_, address, {}, &Call::address);
      return address - (after - calls_.begin()) * (kCallBytes - kJumpBytes);
    };
    int64_t saved = 0;
    auto padding = paddings_.begin();
    const auto pad_up_to = [&](int64_t address) {
      for (; padding != paddings_.end() && padding->address <= address; ++padding) {
        const uint64_t needed =
            llvm::offsetToAlignment(padding->address - saved, padding->alignment);
        saved += padding->bytes - static_cast<int64_t>(needed);
      }
    };
    for (const auto& [address, target] : calls_) {
      pad_up_to(address);
      const bool is_short =
          target && llvm::isInt<kShortJumpBits>(relaxed(*target) - relaxed(address));
      saved += kCallBytes - (is_short ? kShortJumpBytes : kJumpBytes);
    }
    pad_up_to(INT64_MAX);
    LinkedSize size = size_;
    size.code -= saved;
    return size;
  }

 private:
  void Read(const llvm::object::SectionRef& relocations, const llvm::object::SectionRef& code) {
    const llvm::StringRef bytes = cantFail(code.getContents());
    std::optional<llvm::object::RelocationRef> call;
    for (const llvm::object::RelocationRef& relocation : relocations.relocations()) {
      const uint64_t offset = relocation.getOffset();
      if (relocation.getType() == ELF::R_RISCV_RELAX && call && call->getOffset() == offset &&
          offset + kCallBytes <= bytes.size()) {
        const uint32_t jump = llvm::support::endian::read32le(bytes.data() + offset + kJumpBytes);
        calls_.push_back({starts_.at(code.getIndex()) + static_cast<int64_t>(offset),
                          HasShortForm(jump) ? AddressOf(*call->getSymbol()) : std::nullopt});
      }
      if (relocation.getType() == ELF::R_RISCV_ALIGN) {
        const int64_t most = cantFail(llvm::object::ELFRelocationRef(relocation).getAddend());
        paddings_.push_back({starts_.at(code.getIndex()) + static_cast<int64_t>(offset), most,
                             llvm::Align(llvm::PowerOf2Ceil(most + kShortJumpBytes))});
      }
      call.reset();
      if (relocation.getType() == ELF::R_RISCV_CALL_PLT) call = relocation;
    }
  }

  // c.j links no register, and c.jal, which only RV32 has, links ra.
  bool HasShortForm(uint32_t jump) const {
    const uint32_t link = (jump >> 7) & 31;
    return (object_.getPlatformFlags() & ELF::EF_RISCV_RVC) != 0 &&
           (link == 0 || (link == 1 && object_.getBytesInAddress() == 4));
  }

  std::optional<int64_t> AddressOf(const llvm::object::SymbolRef& symbol) const {
    const auto section = cantFail(symbol.getSection());
    if (section == object_.section_end() || !starts_.contains(section->getIndex())) return {};
    return starts_.at(section->getIndex()) + static_cast<int64_t>(cantFail(symbol.getValue()));
  }

  const llvm::object::ELFObjectFileBase& object_;
  LinkedSize size_;
  llvm::DenseMap<uint64_t, int64_t> starts_;
  std::vector<Call> calls_;
  std::vector<Padding> paddings_;
};

}  // namespace

LinkedSize SizeWhenLinked(const llvm::object::ELFObjectFileBase& object) {
  return Layout(object).Relax();
}

}  // namespace kiln::riscv
