#include "server/worker/search/switchboard.h"

#include "server/worker/compile/pass_setup.h"
#include "server/worker/targets/llvm_options.h"

namespace kiln::search {

Switchboard::Switchboard(const v1::CodegenOptions& codegen) {
  for (const llvm::StringRef option : codegen.llvm_options())
    requested_.insert(option.ltrim('-').split('=').first);
}

void Switchboard::Watch(PassSetup& setup) {
  setup.callbacks.registerShouldRunOptionalPassCallback(
      [this](llvm::StringRef pass, const llvm::Any& ir) {
        const llvm::Function* function = FunctionOf(ir);
        if (function == nullptr) return true;
        Enter(function->getName());
        return !Skips(pass);
      });
}

void Switchboard::Assign(llvm::StringRef function, Settings settings) {
  Release();
  by_function_[function] = std::move(settings);
}

void Switchboard::Hold(const Settings& settings) {
  Switch(&settings);
  is_held_ = true;
}

void Switchboard::Release() {
  Switch(nullptr);
  is_held_ = false;
}

void Switchboard::Forget() {
  Release();
  by_function_.clear();
}

bool Switchboard::shouldRunPass(llvm::StringRef pass, llvm::StringRef description) const {
  // A loop's description does not name its function, which an earlier pass has entered.
  if (description.consume_front("function (")) Enter(description.drop_back());
  return !Skips(pass);
}

void Switchboard::Enter(llvm::StringRef function) const {
  if (is_held_) return;
  const auto found = by_function_.find(function);
  Switch(found == by_function_.end() ? nullptr : &found->second);
}

void Switchboard::Switch(const Settings* next) const {
  if (next == current_) return;
  const auto for_each_option = [this](const Settings* settings, auto act) {
    if (settings == nullptr) return;
    for (const SearchSetting* setting : *settings) {
      for (const llvm::StringRef option : setting->llvm_options) {
        if (const auto [name, value] = option.split('='); !requested_.contains(name))
          act(name, value);
      }
    }
  };
  for_each_option(current_, [](llvm::StringRef name, llvm::StringRef) { ResetLlvmOption(name); });
  for_each_option(current_ = next, SetLlvmOption);
}

bool Switchboard::Skips(llvm::StringRef pass) const {
  return current_ != nullptr && llvm::any_of(*current_, [&](const SearchSetting* setting) {
           return llvm::is_contained(setting->skipped_passes, pass);
         });
}

}  // namespace kiln::search
