// Puts the module's own names and positions into what a unit has said.
#pragma once

#include <map>
#include <string>

#include "kiln/v1/response.pb.h"
#include "server/worker/incremental/symbols.h"

namespace kiln::incremental {

class Restorer {
 public:
  explicit Restorer(SymbolTable& table);

  void Restore(v1::Diagnostic& diagnostic) const;
  void Restore(v1::Remark& remark) const;
  void Restore(v1::Transcript::Entry& entry) const;
  void Restore(v1::FunctionStatistics& function) const;
  std::string RestoreYaml(llvm::StringRef documents) const;

 private:
  using Owner = ir_codec::Outline::Owner;

  std::string Text(llvm::StringRef text) const;
  std::string Marks(llvm::StringRef text) const;
  // For a remark's arguments, in order. `named` is the function that an earlier one has named.
  std::string Argument(llvm::StringRef key, llvm::StringRef value, const Owner*& named) const;
  template <typename Message>
  void RestorePosition(Message& message) const;

  const ir_codec::Outline& outline_;
  std::map<std::string, std::string> input_names_;
};

}  // namespace kiln::incremental
