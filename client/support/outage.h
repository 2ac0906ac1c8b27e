// Lets one launcher tell the next that the service is slow to fail, as a hung daemon or a dead host
// is, so that a build waits for it now and then, and not once for each file.
#pragma once

namespace kiln {

// Both are about the server that KILN_SERVER names.
void NoteOutage();
bool IsOutageRecent();

}  // namespace kiln
