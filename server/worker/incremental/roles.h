// The kinds of role that a member of a unit can have. units.proto describes each role.
#pragma once

#include "server/worker/incremental/units.pb.h"

namespace kiln::incremental {

inline bool IsImported(Recipe::Role role) {
  return role == Recipe::IMPORTED || role == Recipe::IMPORTED_ALONE || role == Recipe::UNWRITTEN;
}

inline bool IsCopied(Recipe::Role role) {
  return role == Recipe::COPIED || role == Recipe::COPIED_SHARED;
}

inline bool IsOwned(Recipe::Role role) {
  return role == Recipe::OWNED || role == Recipe::KEPT || role == Recipe::RETAINED;
}

// Whether passes may change it, and the back end emits it.
inline bool IsEmitted(Recipe::Role role) { return IsCopied(role) || IsOwned(role); }

inline bool HasDefinition(Recipe::Role role) { return IsImported(role) || IsEmitted(role); }

}  // namespace kiln::incremental
