// An analysis, as the protocol's diagnostics, inlay hints, lenses and hovers.
#pragma once

#include "client/kiln-lsp/analysis.h"
#include "llvm/Support/JSON.h"

namespace kiln::lsp {

// Errors, warnings, remarks on what was missed, and why a loop that `saved` vectorised no longer
// is. `with_hints` adds the remarks on what was done.
llvm::json::Array DiagnosticsOf(const Analysis& analysis, const v1::CompileResponse& saved,
                                const Settings& settings, bool with_hints);

// The remarks on what was done, at the ends of the lines in `range`.
llvm::json::Array InlayHintsOf(const Analysis& analysis, const Settings& settings,
                               const llvm::lsp::Range& range);

// A lens's command. Its arguments are the file's URI and the function's mangled name.
inline constexpr char kShowAssembly[] = "kiln.showAssembly";

// Each function's figures, and how they differ from those in `saved`.
llvm::json::Array LensesOf(const Analysis& analysis, const v1::CompileResponse& saved,
                           const std::string& uri);

// The assembly of the line at `position`, or null.
llvm::json::Value HoverOf(const Analysis& analysis, const llvm::lsp::Position& position,
                          bool as_markdown);

// The assembly of a whole function, or "".
std::string ListingOf(const Analysis& analysis, const std::string& function);

}  // namespace kiln::lsp
