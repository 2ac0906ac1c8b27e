#include "server/worker/compile/referee.h"

#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/IR/InstIterator.h"
#include "proto/common/kernel_rules.h"
#include "server/worker/compile/excerpt.h"
#include "server/worker/compile/trial.h"
#include "server/worker/targets/target_info.h"

namespace kiln {
namespace {

using llvm::Function;
using Functions = std::vector<const Function*>;

constexpr char kPassName[] = "kiln-referee";
// Each round takes the transforms from some functions, and tries the rest again.
constexpr int kMaxRounds = 3;

// Sets of functions whose code depends on each other's: a kernel counts its callees' registers, a
// callee is fitted to all its kernels, and LDS is laid out for all that use it.
class Neighbourhoods {
 public:
  explicit Neighbourhoods(const llvm::Module& module) {
    const auto lds = TargetInfo::Of(module.getTargetTriple()).facts.kernel_address_space;
    for (const llvm::GlobalValue& global : module.global_values()) {
      const auto* function = dyn_cast<Function>(&global);
      if (function != nullptr && !function->isDeclaration()) {
        sets_.insert(function);
        if (CallsTheUnknown(*function)) is_one_ = true;
      }
      if (global.getValueType()->isFunctionTy() ? !global.isDeclaration()
                                                : global.getAddressSpace() == lds) {
        JoinUsers(global, global);
      }
    }
    for (const Function& function : module) {
      if (!function.isDeclaration()) members_[KeyOf(function)].push_back(&function);
    }
  }

  const llvm::Value* KeyOf(const Function& function) const {
    return is_one_ ? nullptr : sets_.getLeaderValue(&function);
  }
  const Functions& MembersOf(const llvm::Value* key) const { return members_.at(key); }

 private:
  // The back end then assumes the most that any function of the module needs.
  static bool CallsTheUnknown(const Function& function) {
    return llvm::any_of(llvm::instructions(function), [](const llvm::Instruction& instruction) {
      const auto* call = dyn_cast<llvm::CallBase>(&instruction);
      if (call == nullptr || call->isInlineAsm()) return false;
      const Function* callee = call->getCalledFunction();
      return callee == nullptr || (callee->isDeclaration() && !callee->isIntrinsic());
    });
  }

  void JoinUsers(const llvm::GlobalValue& global, const llvm::Constant& holder) {
    for (const llvm::User* user : holder.users()) {
      if (const auto* instruction = dyn_cast<llvm::Instruction>(user)) {
        sets_.unionSets(&global, instruction->getFunction());
      } else if (!isa<llvm::GlobalValue>(user)) {
        JoinUsers(global, *cast<llvm::Constant>(user));
      }
    }
  }

  llvm::EquivalenceClasses<const llvm::Value*> sets_;
  bool is_one_ = false;
  llvm::DenseMap<const llvm::Value*, Functions> members_;
};

// Why a function must not say that a local has left memory, or "".
std::string WhyNoGain(const v1::FunctionStatistics& was, const v1::FunctionStatistics& now) {
  if (now.stack_bytes() == 0 || now.stack_bytes() < was.stack_bytes() ||
      now.lds_bytes() < was.lds_bytes())
    return "";
  return absl::StrCat("saved no scratch: ", was.stack_bytes(), " -> ", now.stack_bytes(), " bytes");
}

class Referee {
 public:
  Referee(PassSetup& setup, v1::Pipeline pipeline, const llvm::TargetMachine& machine,
          std::function<bool(const Function&)> is_exempt)
      : setup_(setup),
        pipeline_(std::move(pipeline)),
        machine_(machine),
        is_exempt_(std::move(is_exempt)) {}

  void Judge(llvm::Module& module) {
    changes_.clear();
    for (Function& function : module) {
      if (function.isDeclaration() || !function.hasName() || (is_exempt_ && is_exempt_(function)))
        continue;
      auto passes = passes::FindChanges(function, setup_.function_analyses, setup_.options);
      if (!passes.empty()) changes_[&function] = std::move(passes);
    }
    if (changes_.empty()) return;
    if (bench_ == nullptr) bench_ = std::make_unique<TrialBench>(pipeline_, machine_);
    const Neighbourhoods neighbourhoods(module);
    llvm::SetVector<const llvm::Value*> keys;
    for (const Function* function : changes_.keys()) keys.insert(neighbourhoods.KeyOf(*function));
    for (const llvm::Value* key : keys) Settle(module, neighbourhoods.MembersOf(key));
  }

  bool Allows(const Function& function) const { return changes_.contains(&function); }

 private:
  using Objections = llvm::MapVector<const Function*, std::string>;

  void Settle(const llvm::Module& module, const Functions& members) {
    const std::string excerpt = Excerpt(module, members);
    bench_->setup().may_change = [](const Function&) { return false; };
    Trial stock(*bench_, excerpt);
    stock.Optimize();
    const bool stock_compiles = stock.GenerateCode();

    bench_->setup().may_change = [&](const Function& copy) {
      return changes_.contains(module.getFunction(copy.getName()));
    };
    const auto is_changed = [this](const Function* function) {
      return changes_.contains(function);
    };
    for (int round = 1; llvm::any_of(members, is_changed); ++round) {
      Trial ours(*bench_, excerpt);
      ours.Optimize();
      const bool compiles = ours.GenerateCode();
      // The transforms have mended it.
      if (compiles && !stock_compiles) return;
      const Objections objections = compiles ? Compare(members, stock, ours) : Objections{};
      if (compiles && objections.empty()) return;
      for (const auto& [function, reason] : objections) Veto(*function, reason);
      if (compiles && round < kMaxRounds) continue;
      const char* reason = compiles         ? "made another function worse"
                           : stock_compiles ? "not compiled"
                                            : "gone unchecked, since it does not compile alone";
      for (const Function* function : members) Veto(*function, reason);
    }
  }

  Objections Compare(const Functions& members, const Trial& stock, const Trial& ours) const {
    Objections objections;
    for (const Function* function : members) {
      const v1::FunctionStatistics* was = stock.FiguresOf(function->getName());
      const v1::FunctionStatistics* now = ours.FiguresOf(function->getName());
      if (was == nullptr || now == nullptr) continue;
      if (const std::vector<Regression> worse = Regressions(*was, *now); !worse.empty()) {
        for (const Function* culprit : Culprits(*function, members)) {
          objections.try_emplace(culprit,
                                 culprit == function
                                     ? worse.front().text
                                     : (worse.front().text + ", in " + function->getName()).str());
        }
      } else if (llvm::any_of(changes_.lookup(function),
                              std::mem_fn(&passes::PassInfo::saves_memory))) {
        if (std::string why = WhyNoGain(*was, *now); !why.empty())
          objections.try_emplace(function, why);
      }
    }
    return objections;
  }

  // The changed functions that a kernel calls, or if it is seen to call none, all of them.
  Functions Culprits(const Function& kernel, const Functions& members) const {
    const auto changed = [this](Functions functions) {
      std::erase_if(functions, [this](const Function* f) { return !changes_.contains(f); });
      return functions;
    };
    const Functions called = changed(WithCallees(kernel));
    return called.empty() ? changed(members) : called;
  }

  void Veto(const Function& function, const std::string& reason) {
    const auto found = changes_.find(&function);
    if (found == changes_.end()) return;
    const auto names = llvm::map_range(
        found->second, [](const passes::PassInfo* pass) { return llvm::StringRef(pass->name); });
    ++setup_.counters[std::string(kPassName) + ".KeptStock"];
    llvm::OptimizationRemarkEmitter(&function).emit([&] {
      return llvm::OptimizationRemarkMissed(kPassName, "KeptStock", &function)
             << "kept stock's code for " << llvm::ore::NV("Function", &function) << ": with "
             << llvm::join(names, " and ") << " it would have " << reason;
    });
    changes_.erase(found);
  }

  PassSetup& setup_;
  const v1::Pipeline pipeline_;
  const llvm::TargetMachine& machine_;
  const std::function<bool(const Function&)> is_exempt_;
  std::unique_ptr<TrialBench> bench_;
  // The functions that may be changed, and by what.
  llvm::MapVector<const Function*, std::vector<const passes::PassInfo*>> changes_;
};

}  // namespace

void AddReferee(PassSetup& setup, const v1::Pipeline& pipeline, const llvm::TargetMachine& machine,
                std::function<bool(const Function&)> is_exempt) {
  if (pipeline.stock() || !TargetInfo::Of(machine.getTargetTriple()).has_kernels()) return;
  const auto referee = std::make_shared<Referee>(setup, pipeline, machine, std::move(is_exempt));
  setup.may_change = std::bind_front(&Referee::Allows, referee);
  setup.BeforeLatePasses([referee](llvm::Module& module) {
    referee->Judge(module);
    return false;
  });
}

}  // namespace kiln
