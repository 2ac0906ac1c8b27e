// Finds which symbols the linker has bound within the image. LLD's own ThinLTO reads that from the
// index of the whole link, but a job's index tells it only of the job's own symbols and imports.
// Without it, position-independent code would reach every other symbol through the GOT.
#pragma once

#include "client/kiln-dtlto/job_file.h"

namespace kiln::dtlto {

// Fills each job's local_symbols. A file that cannot be read is left for its own job to report.
void FindLocalSymbols(std::vector<Job>& jobs);

}  // namespace kiln::dtlto
