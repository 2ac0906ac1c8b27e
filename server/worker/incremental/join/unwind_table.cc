#include "server/worker/incremental/join/unwind_table.h"

#include "llvm/Support/Endian.h"

namespace kiln::join {

void UnwindTable::Add(llvm::StringRef bytes, llvm::MutableArrayRef<Relocation> relocations,
                      Section& section) {
  using llvm::support::endian::read32le;
  llvm::SmallDenseMap<uint64_t, uint64_t> common_records;
  for (uint64_t at = 0; at + 8 <= bytes.size();) {
    const llvm::StringRef record = bytes.substr(at, read32le(bytes.data() + at) + uint64_t{4});
    const uint32_t distance = read32le(bytes.data() + at + 4);
    const uint64_t start = std::exchange(at, at + record.size());
    const auto own = relocations.take_while([&](const Relocation& r) { return r.offset < at; });
    relocations = relocations.drop_front(own.size());
    const uint64_t offset = section.bytes.size();
    if (distance == 0) {
      // A CIE's one relocation, if it has one, names the personality routine.
      const auto [copy, is_new] =
          common_frames_.try_emplace({own.empty() ? kNone : own[0].symbol, record}, offset);
      common_records[start] = copy->second;
      if (!is_new) continue;
    }
    section.bytes += record;
    if (distance != 0) {
      llvm::support::endian::write32le(section.bytes.data() + offset + 4,
                                       offset + 4 - common_records.lookup(start + 4 - distance));
    }
    for (Relocation& relocation : own) relocation.offset += offset - start;
    llvm::append_range(section.relocations, own);
  }
}

}  // namespace kiln::join
