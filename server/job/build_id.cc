#include "server/job/build_id.h"

#include <link.h>
#include <sys/auxv.h>

#include <span>

#include "absl/strings/escaping.h"

namespace kiln {

// Kiln's programs are not position-independent, so their segments are where their headers say.
// NOLINTBEGIN(performance-no-int-to-ptr)
std::string OwnBuildId() {
  const auto padded = [](size_t bytes) { return (bytes + 3) / 4 * 4; };
  for (const ElfW(Phdr) & segment :
       std::span(reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM))) {
    if (segment.p_type != PT_NOTE) continue;
    const auto* next = reinterpret_cast<const char*>(segment.p_vaddr);
    for (const char* end = next + segment.p_memsz; next < end;) {
      const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(next);
      const char* contents = next + sizeof(note) + padded(note.n_namesz);
      if (note.n_type == NT_GNU_BUILD_ID) return absl::BytesToHexString({contents, note.n_descsz});
      next = contents + padded(note.n_descsz);
    }
  }
  return "";
}
// NOLINTEND(performance-no-int-to-ptr)

}  // namespace kiln
