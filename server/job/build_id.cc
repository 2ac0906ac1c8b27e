#include "server/job/build_id.h"

#include <link.h>

#include <span>

#include "absl/strings/escaping.h"

namespace kiln {

// NOLINTBEGIN(performance-no-int-to-ptr)
std::string OwnBuildId() {
  const auto padded = [](size_t bytes) { return (bytes + 3) / 4 * 4; };
  // The first object that is listed is the program itself.
  dl_phdr_info program = {};
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* first) {
        *static_cast<dl_phdr_info*>(first) = *object;
        return 1;
      },
      &program);
  for (const ElfW(Phdr) & segment : std::span(program.dlpi_phdr, program.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    const auto* next = reinterpret_cast<const char*>(program.dlpi_addr + segment.p_vaddr);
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
