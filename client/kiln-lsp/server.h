// The Language Server Protocol, on standard input and output. It offers only what clangd does not,
// so that the two can serve one file.
#pragma once

#include "client/kiln-lsp/settings.h"
#include "client/support/exit_status.h"
#include "kiln/client.h"

namespace kiln::lsp {

// Returns when the editor says to exit, or goes away.
ExitStatus Serve(const Settings& settings, const Client& client);

}  // namespace kiln::lsp
