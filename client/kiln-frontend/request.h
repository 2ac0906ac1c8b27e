// Makes the request that has the service do what clang's back end would.
#pragma once

#include <variant>

#include "clang/Frontend/CompilerInvocation.h"
#include "client/support/local.h"
#include "kiln/v1/request.pb.h"
#include "llvm/IR/Module.h"

namespace kiln::frontend {

// For settings that WhyNotCarried has passed. A Local if the module itself must stay here, which
// is left as it was.
std::variant<v1::CompileRequest, Local> RequestFor(const clang::CompilerInvocation& invocation,
                                                   llvm::Module& module);

// It has no symbol table, which is slow to make, and fails for some file-scope assembly.
std::string BitcodeOf(const llvm::Module& module);

// Whether the assembler would read another file for this text.
bool IncludesFile(llvm::StringRef assembly);
// Why such a module stays here.
Local ReadsFile();

}  // namespace kiln::frontend
