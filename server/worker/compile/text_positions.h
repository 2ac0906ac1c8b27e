// Positions in a module's own text, for CompileRequest.text_positions. They become the module's
// line tables, so that remarks, diagnostics and assembly carry them as they would a source's.
#pragma once

#include "kiln/v1/response.pb.h"
#include "llvm/AsmParser/AsmParserContext.h"
#include "llvm/IR/Module.h"

namespace kiln {

// Replaces the debug information of a module that has passed the verifier.
void AttachTextPositions(llvm::Module& module, const llvm::AsmParserContext& positions);

// Points `error` at the first instruction of `function` that the verifier rejects, or failing that
// at the function. It leaves marks on the instructions.
void LocateVerifierError(llvm::Function& function, const llvm::AsmParserContext& positions,
                         v1::Diagnostic& error);

}  // namespace kiln
