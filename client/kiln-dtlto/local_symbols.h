// Finds which symbols the linker has bound within the image. LLD's own ThinLTO reads that from the
// index of the whole link, but a job's index tells it only of the job's own symbols and imports.
// Without it, position-independent code would reach every other symbol through the GOT.
#pragma once

#include <filesystem>
#include <optional>

#include "client/kiln-dtlto/job_file.h"

namespace kiln::dtlto {

// Fills each job's local_symbols. A file that cannot be read is left for its own job to report.
// LLD lists no job for a module in its own cache, but writes its index. For a link with that cache,
// give the time at which it began, which tells its indexes from an earlier link's.
void FindLocalSymbols(std::vector<Job>& jobs,
                      std::optional<std::filesystem::file_time_type> cached_link_began);

}  // namespace kiln::dtlto
