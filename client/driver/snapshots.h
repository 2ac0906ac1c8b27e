// What kiln-cc and kiln-lsp tell the front end about snapshots.
#pragma once

#include "client/driver/front_end.pb.h"

namespace kiln::cc {

// Does nothing if the user has turned them off, or has no folder for them.
void AllowSnapshots(Start& start);

}  // namespace kiln::cc
