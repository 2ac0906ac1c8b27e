#include "server/worker/process/memory.h"

#include <link.h>
#include <malloc.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <span>

// NOLINTBEGIN(performance-no-int-to-ptr): this file is about addresses.
namespace kiln {
namespace {

constexpr uintptr_t kHugePage = 2 << 20;

struct Range {
  uintptr_t begin;
  uintptr_t end;
  size_t size() const { return end - begin; }
  void* address() const { return reinterpret_cast<void*>(begin); }
};

uintptr_t RoundDown(uintptr_t address, uintptr_t unit) { return address / unit * unit; }
uintptr_t RoundUp(uintptr_t address, uintptr_t unit) { return RoundDown(address + unit - 1, unit); }

Range WholePages(uintptr_t begin, uintptr_t end) {
  return {RoundDown(begin, getpagesize()), RoundUp(end, getpagesize())};
}

// The worker is not position-independent, so its segments are where their headers say.
std::span<const ElfW(Phdr)> Segments() {
  return {reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
}

Range RangeOf(const ElfW(Phdr) & segment) {
  return WholePages(segment.p_vaddr, segment.p_vaddr + segment.p_memsz);
}

void CopyToHugePages(Range range, int protection) {
  const size_t reserved = range.size() + kHugePage;
  void* scratch =
      mmap(nullptr, reserved, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (scratch == MAP_FAILED) return;
  // At the same offset within a huge page, so that the move keeps the pages whole.
  void* copy = static_cast<char*>(scratch) +
               (range.begin - reinterpret_cast<uintptr_t>(scratch)) % kHugePage;
  madvise(copy, range.size(), MADV_HUGEPAGE);
  std::memcpy(copy, range.address(), range.size());
  // The swap is atomic, so it is safe even though this code is inside the range.
  if (mprotect(copy, range.size(), protection) == 0) {
    mremap(copy, range.size(), range.size(), MREMAP_MAYMOVE | MREMAP_FIXED, range.address());
  }
  munmap(scratch, reserved);
}

}  // namespace

void MoveProgramToHugePages() {
#ifdef __SANITIZE_ADDRESS__
  // The copy would read the red zones between constants.
  return;
#endif
  for (const auto& segment : Segments()) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    CopyToHugePages(RangeOf(segment), PROT_READ | ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0));
  }
}

void TuneAllocator() {
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
}

void ConsolidateHeap() { malloc_trim(kHugePage); }

void UnshareHeap() {
  const auto heap_end = reinterpret_cast<uintptr_t>(sbrk(0));
  CopyToHugePages(WholePages(heap_end - mallinfo2().arena, heap_end), PROT_READ | PROT_WRITE);
}

}  // namespace kiln
// NOLINTEND(performance-no-int-to-ptr)
