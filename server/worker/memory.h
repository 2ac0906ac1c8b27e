// Keeps page faults out of a job. They cost a fresh fork more than a small compile does.
// All of this is advice: where the kernel refuses, jobs are slower and nothing else changes.
#pragma once

#include <functional>

namespace kiln {

// For the parent, first of all. Replaces the program's code and constants with a copy in
// anonymous huge pages. A fork inherits the page tables of anonymous memory but not those of a
// file, so no job faults on code again, and large jobs miss the TLB less.
void MoveProgramToHugePages();

// For the parent. Stops malloc from handing memory back to the kernel in the middle of a job.
void TuneAllocator();

// For a spare fork. Takes the copy-on-write faults that its job would, until `interrupted`.
void Prefault(const std::function<bool()>& interrupted);

}  // namespace kiln
