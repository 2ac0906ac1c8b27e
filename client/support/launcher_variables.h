// The KILN_ variables that steer kiln-cc, kiln-dtlto and kiln-lsp.
#pragma once

#include <chrono>
#include <cstdint>

#include "absl/status/status.h"

namespace kiln {

// Refuses a switch that is neither on nor off, and a name that is one slip away from a real one.
// Call it before the rest.
absl::Status CheckLauncherVariables();

// Whether KILN_STRICT forbids local RISC-V and AMDGPU compiles.
bool IsStrict();

// Whether KILN_TRANSFORMS adds Kiln's transforms to clang's pipeline.
bool WantsTransforms();

// Whether KILN_INCREMENTAL asks for only the changed functions to be compiled.
bool WantsIncremental();

// Whether KILN_SEARCH asks for the best of many settings.
bool WantsSearch();

// Whether KILN_SAVE_REPLY asks for a reply beside each object.
bool SavesReplies();

// Whether KILN_NO_DIRECT makes the front end run for every command.
bool ForbidsDirectHits();

// From KILN_SNAPSHOT_MEMORY: the most bytes that all of a user's snapshots may hold.
uint64_t SnapshotMemory();

// From KILN_SNAPSHOT_IDLE: how long one is kept while it is not used.
std::chrono::milliseconds SnapshotIdle();

}  // namespace kiln
