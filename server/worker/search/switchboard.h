// Gives each function of one compile its own settings. LLVM's options are global, but it asks
// before nearly every pass whether to run that on a function, and this takes the chance to change
// them.
#pragma once

#include <vector>

#include "kiln/v1/request.pb.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/OptBisect.h"
#include "server/worker/targets/search_space.h"

namespace kiln {
struct PassSetup;
}

namespace kiln::search {

using Settings = std::vector<const SearchSetting*>;

// A context's gate, for the back end. It leaves alone the options that the request has set.
class Switchboard final : public llvm::OptPassGate {
 public:
  explicit Switchboard(const v1::CodegenOptions& codegen);

  // For IR passes.
  void Watch(PassSetup& setup);

  void Assign(llvm::StringRef function, Settings settings);
  bool Has(llvm::StringRef function) const { return by_function_.contains(function); }
  // Until Release, these are every function's. They must live that long.
  void Hold(const Settings& settings);
  // Gives every option its default again.
  void Release();
  // Releases, and takes all that was assigned away.
  void Forget();

  bool shouldRunPass(llvm::StringRef pass, llvm::StringRef description) const override;
  bool isEnabled() const override { return true; }

 private:
  void Enter(llvm::StringRef function) const;
  void Switch(const Settings* next) const;
  bool Skips(llvm::StringRef pass) const;

  llvm::StringSet<> requested_;
  llvm::StringMap<Settings> by_function_;
  bool is_held_ = false;
  mutable const Settings* current_ = nullptr;
};

}  // namespace kiln::search
