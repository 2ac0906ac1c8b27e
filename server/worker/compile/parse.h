// Reads an input, as text or as bitcode, and checks that it is well-formed IR.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "kiln/v1/request.pb.h"
#include "llvm/AsmParser/AsmParserContext.h"
#include "llvm/IR/Module.h"
#include "server/worker/diagnostics/diagnostics.h"

namespace kiln {

struct ParsedModule {
  // Has the data layout of its triple, so that the alignments that its text leaves out are right.
  std::unique_ptr<llvm::Module> module;
  // The layout that the input gave, brought up to date; empty if it gave none.
  std::string stated_layout;
  // It has a source_filename of its own. If that equals the input's name, this may be false.
  bool names_its_source = false;
};

struct ParseOptions {
  // The input is a ThinLTO job's module, which may be one half of a split unit.
  bool is_thin_lto = false;
  // Learns where each part of the input is, which must then be text.
  llvm::AsmParserContext* positions = nullptr;
};

// `default_triple` is for a module that names none. A bitcode library is read lazily, so `input`
// must outlive it.
absl::StatusOr<ParsedModule> ParseModule(const v1::Input& input, const std::string& default_triple,
                                         llvm::LLVMContext& context, Diagnostics& diagnostics,
                                         const ParseOptions& options = {});

// Rejects a module whose stated layout is not `expected`.
absl::Status CheckLayout(const ParsedModule& parsed, const llvm::DataLayout& expected);

// Runs the verifier. As in clang, broken debug information is dropped with a warning.
absl::Status VerifyInput(llvm::Module& module, Diagnostics& diagnostics,
                         const llvm::AsmParserContext* positions = nullptr);

}  // namespace kiln
