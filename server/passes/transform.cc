#include "server/passes/transform.h"

#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Transforms/Scalar/ADCE.h"
#include "llvm/Transforms/Scalar/SROA.h"

namespace kiln::passes {
namespace {

// What the vectoriser makes often has no position, so this falls back to one from its block.
const llvm::Instruction* Positioned(const llvm::Instruction& at) {
  const auto has_line = [](const llvm::Instruction& instruction) {
    return instruction.getDebugLoc() && instruction.getDebugLoc().getLine() != 0;
  };
  const auto neighbour = llvm::find_if(*at.getParent(), has_line);
  return has_line(at) || neighbour == at.getParent()->end() ? &at : &*neighbour;
}

}  // namespace

unsigned Context::Setting(const Parameter& parameter) const {
  const auto found = settings_.find(parameter.name);
  return found == settings_.end() ? parameter.default_value : found->second;
}

void Context::Passed(llvm::StringRef event, const llvm::Instruction& at,
                     const llvm::Twine& message) const {
  Count(event);
  llvm::OptimizationRemarkEmitter(&function_).emit([&] {
    return llvm::OptimizationRemark(pass_.name, event, Positioned(at)) << message.str();
  });
}

void Context::Missed(llvm::StringRef event, const llvm::Instruction& at,
                     const llvm::Twine& message) const {
  if (mode_ == Mode::kProbe) return;
  Count("Missed");
  llvm::OptimizationRemarkEmitter(&function_).emit([&] {
    return llvm::OptimizationRemarkMissed(pass_.name, event, Positioned(at)) << message.str();
  });
}

void Context::ForgetAnalyses() const {
  analyses_.invalidate(function_, llvm::PreservedAnalyses::none());
}

void Context::PromoteAllocas() const {
  ForgetAnalyses();
  // SROA counts a dead cycle of phis as a use, and only ADCE removes one.
  analyses_.invalidate(function_, llvm::ADCEPass().run(function_, analyses_));
  analyses_.invalidate(function_,
                       llvm::SROAPass(llvm::SROAOptions::ModifyCFG).run(function_, analyses_));
}

void Context::Count(llvm::StringRef event) const {
  if (counters_ != nullptr) ++(*counters_)[(pass_.name + ("." + event)).str()];
}

}  // namespace kiln::passes
