// Keeps page faults out of a job. They cost a fresh fork more than a small compile does.
// All of this is advice: where the kernel refuses, jobs are slower and nothing else changes.
#pragma once

namespace kiln {

// For the parent, first of all. Replaces the program's code and constants with a copy in
// anonymous huge pages. A fork inherits the page tables of anonymous memory but not those of a
// file, so no job faults on code again, and large jobs miss the TLB less.
void MoveProgramToHugePages();

// For the parent. Stops malloc from handing memory back to the kernel in the middle of a job.
void TuneAllocator();

// For the parent, once it is warm. Merges the freed blocks, which every job would otherwise do.
void ConsolidateHeap();

// For a spare fork. Gives it its own copy of the heap, in huge pages: several times cheaper than
// taking the copy-on-write faults, ahead of time or in the job.
void UnshareHeap();

}  // namespace kiln
