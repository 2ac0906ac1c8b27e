#include "server/worker/search/searcher.h"

#include "llvm/CodeGen/AsmPrinter.h"
#include "proto/common/digest.h"
#include "proto/common/text.h"
#include "server/worker/compile/excerpt.h"
#include "server/worker/diagnostics/errors.h"
#include "server/worker/search/inlining.h"
#include "server/worker/search/outliner_fence.h"
#include "server/worker/search/routines.h"
#include "server/worker/search/verdict.h"
#include "server/worker/targets/target_info.h"

namespace kiln::search {
namespace {

using llvm::Function;

// No setting changes a function of fewer instructions.
constexpr unsigned kFewestInstructions = 3;

// The same code, with as little else as can be.
v1::CompileRequest StockRequest(v1::CompileRequest job, bool has_kernels) {
  job.set_emit(v1::Output::OBJECT);
  job.mutable_pipeline()->set_stock(true);
  job.mutable_codegen()->clear_stack_usage();
  job.clear_remarks();
  job.clear_time_passes();
  if (job.has_front_end()) {
    v1::FrontEnd quiet;
    quiet.set_last_name_suffix(job.front_end().last_name_suffix());
    quiet.set_measures_functions(has_kernels);
    *job.mutable_front_end() = quiet;
  }
  return job;
}

class WholeSearcher final : public Searcher {
 public:
  WholeSearcher(const v1::CompileRequest& job, UnitExchange exchange)
      : job_(job), exchange_(std::move(exchange)), switchboard_(job.codegen()) {}

  absl::Status Start(const LoadedModule& loaded) override {
    module_ = &loaded.module;
    machine_ = &loaded.machine;
    info_ = &TargetInfo::Of(loaded.target.triple);
    RETURN_IF_ERROR(CheckHasGoal());
    editor_ = std::make_unique<Editor>(job_, loaded.machine, switchboard_);
    Prelude prelude;
    *prelude.mutable_target() = AsMessage(loaded.target);
    prelude.set_module(Excerpt(loaded.module, {}));
    queue_ = std::make_unique<TaskQueue>(prelude, exchange_);
    if (!info_->has_kernels() && !is_forced()) StartStock();
    has_library_ = llvm::none_of(loaded.module, [](const Function& function) {
      return function.hasFnAttribute("no-builtins");
    });
    if (info_->has_kernels() || MustStartAsStock()) {
      pipeline_ = job_.pipeline();
    } else {
      pipeline_ = PipelineFor(space(), job_.pipeline());
      AskForLeastSize();
      opening_ = {&space().opening};
    }
    switchboard_.Hold(opening_);
    return absl::OkStatus();
  }

  const v1::Pipeline& pipeline() const override { return pipeline_; }

  void SetUp(PassSetup& setup) override {
    switchboard_.Watch(setup);
    setup.BeforeLatePasses([this, &setup](llvm::Module&) {
      switchboard_.Release();
      const bool asked = !info_->has_kernels() && AskForLeastSize();
      const bool changed = is_forced() ? Force() : Search();
      for (const auto& [name, count] : editor_->counters()) setup.counters[name] += count;
      return asked || changed;
    });
  }

  bool HasSettled(const Function& function) const override {
    return switchboard_.Has(function.getName());
  }

  llvm::Pass* OnBackEndPass(llvm::Pass& pass) override {
    if (auto* printer = dynamic_cast<llvm::AsmPrinter*>(&pass)) {
      module_->getContext().setOptPassGate(switchboard_);
      if (shares_code_) DefineRoutines(*printer);
    }
    return pass.getPassName() == "Machine Outliner" ? CreateOutlinerFence() : nullptr;
  }

  void Pause() override { switchboard_.Release(); }

  absl::Status Conclude(llvm::StringRef object, v1::CompileResponse& response) override {
    if (stock_) {
      const Finding& stock = queue_->Await(*stock_);
      const std::string reason = WhyNotKept(stock, object, response);
      // The ordinary compile of a kernel is no worse than stock's, and may be better.
      if (stock.compiles() && !info_->has_kernels()) stock_bytes_ = stock.code_bytes();
      if (!reason.empty()) {
        // If this is stock's very object, it need not be compiled again.
        if (!stock_bytes_ || DigestOf(object).hash() != stock.object_hash())
          return Uncuttable(reason);
        found_.clear_functions();
        found_.set_idle_reason(reason);
      }
    }
    if (info_->has_kernels() && !is_forced() && found_.functions().empty()) {
      found_.set_idle_reason(llvm::any_of(response.statistics().functions(), HasScratch)
                                 ? "no setting lessens the scratch or the spills of its kernels"
                                 : "no kernel has scratch or spills");
    }
    *response.mutable_search() = found_;
    return absl::OkStatus();
  }

  std::optional<uint64_t> stock_bytes() const override { return stock_bytes_; }

 private:
  const SearchSpace& space() const { return info_->facts.search; }
  bool is_forced() const { return !job_.forced_setting().empty(); }

  const SearchSetting* Find(const std::string& name) const {
    const auto found = std::ranges::find(space().settings, name, &SearchSetting::name);
    return found == space().settings.end() ? nullptr : &*found;
  }

  absl::Status CheckHasGoal() const {
    if (is_forced() && Find(job_.forced_setting()) == nullptr) {
      return WrongRequest("'{0}' is not a search setting; `kiln targets {1}` lists them",
                          job_.forced_setting(), module_->getTargetTriple().getArchName());
    }
    const v1::Pipeline::Level level = job_.pipeline().level();
    if (space().goal == SearchSpace::kNothing)
      return Uncuttable("its target has no settings to try");
    if (space().goal == SearchSpace::kSmallestCode && level != v1::Pipeline::OS &&
        level != v1::Pipeline::OZ)
      return Uncuttable("its target is searched only for size, at -Os and -Oz");
    if (Subjects().empty())
      return Uncuttable(info_->has_kernels() ? "it has no optimised kernel"
                                             : "it has no optimised function");
    return absl::OkStatus();
  }

  static bool IsOptimized(const Function& function) {
    return !function.isDeclaration() && !function.hasOptNone() &&
           !function.hasFnAttribute(llvm::Attribute::Naked);
  }

  std::vector<Function*> Subjects() const {
    std::vector<Function*> subjects;
    for (Function& function : *module_) {
      if (IsOptimized(function) && function.hasName() && !function.isDefTriviallyDead() &&
          (function.hasKernelCallingConv() || !info_->has_kernels())) {
        subjects.push_back(&function);
      }
    }
    return subjects;
  }

  // The search's own start inlines less. That would add calls to a function that must make none,
  // and in C++ would keep copies of what the module need not define.
  bool MustStartAsStock() const {
    return llvm::any_of(*module_, [this](const Function& function) {
      return IsOptimized(function) && !function.hasFnAttribute(llvm::Attribute::AlwaysInline) &&
             (editor_->StandsAlone(function) || function.hasLinkOnceLinkage() ||
              function.hasAvailableExternallyLinkage());
    });
  }

  // That also turns the outliner on, and calls a library in place of some instructions.
  bool AskForLeastSize() {
    bool changed = false;
    for (Function& function : *module_) {
      // LLVM would reach a handler's outlined end through a register that nobody has saved.
      if (function.hasFnAttribute("interrupt")) {
        function.addFnAttr("nooutline");
      } else if (IsOptimized(function) && !function.hasMinSize() &&
                 !function.hasFnAttribute(llvm::Attribute::Hot) &&
                 !editor_->StandsAlone(function)) {
        function.addFnAttr(llvm::Attribute::MinSize);
        changed = true;
      }
    }
    return changed;
  }

  void StartStock() {
    stock_ =
        queue_->Submit(Task::STOCK, StockRequest(job_, info_->has_kernels()).SerializeAsString());
    queue_->Send();
  }

  // These two say whether they have changed the module.
  bool Force() {
    const SearchSetting& setting = *Find(job_.forced_setting());
    if (setting.inlining == SearchSetting::kMeasured) InlineWhatPays(Subjects(), *editor_, nullptr);
    for (Function* function : Subjects()) {
      if (editor_->Suits(setting, *function)) Apply(*function, {&setting});
    }
    return true;
  }

  bool Search() {
    llvm::DenseMap<const Function*, v1::Search::Function> winners;
    const auto inlining =
        std::ranges::find(space().settings, SearchSetting::kMeasured, &SearchSetting::inlining);
    if (inlining != space().settings.end()) {
      const std::vector<Function*> subjects = Subjects();
      queue_->Expect(subjects.size());
      for (const auto& [callee, bytes] : InlineWhatPays(subjects, *editor_, queue_.get())) {
        v1::Search::Gain& gain = *winners[callee].add_gains();
        gain.set_setting(inlining->name);
        gain.set_code_bytes(static_cast<int32_t>(bytes));
      }
      queue_->Expect(0);
    }
    for (const auto& [function, finding] : TrySettings()) {
      if (finding.gains().empty()) continue;
      winners[function].mutable_gains()->MergeFrom(finding.gains());
      Settings settings;
      for (const v1::Search::Gain& gain : finding.gains()) settings.push_back(Find(gain.setting()));
      if (!stock_) StartStock();
      Apply(*function, settings);
    }
    for (const Function& function : *module_) {
      if (const auto winner = winners.find(&function); winner != winners.end()) {
        winner->second.set_name(
            ToUtf8(llvm::GlobalValue::dropLLVMManglingEscape(function.getName())));
        *found_.add_functions() = std::move(winner->second);
      }
    }
    return !winners.empty();
  }

  std::vector<Choice> TrySettings() {
    std::vector<std::pair<Function*, TaskQueue::Number>> tasks;
    for (Function* function : Subjects()) {
      if (function->hasAvailableExternallyLinkage()) continue;
      if (function->getInstructionCount() < kFewestInstructions && !info_->has_kernels()) continue;
      // A kernel's figures include its callees'.
      const auto bodies =
          info_->has_kernels() ? WithCallees(*function) : std::vector<const Function*>{function};
      tasks.emplace_back(function, queue_->Submit(Task::SETTINGS, Excerpt(*module_, bodies)));
    }
    std::vector<Choice> choices;
    choices.reserve(tasks.size());
    for (const auto& [function, task] : tasks) choices.push_back({function, queue_->Await(task)});
    DropUnprofitableSharing(choices, space(), *machine_);
    return choices;
  }

  void Apply(Function& function, const Settings& settings) {
    shares_code_ |= llvm::any_of(settings, std::mem_fn(&SearchSetting::shares_code));
    editor_->Apply(function, settings);
  }

  std::string WhyNotKept(const Finding& stock, llvm::StringRef object,
                         const v1::CompileResponse& response) {
    if (!stock.compiles()) return "it has no stock object to compare with";
    if (object.empty()) return "it does not compile with the search's settings";
    if (info_->has_kernels()) {
      Reconcile(stock, response.statistics(), found_);
      return WhyKernelsAreWorse(stock, response.statistics());
    }
    Finding searched = Examine(object, *info_, /*counts_unwind_tables=*/true);
    searched.set_warnings(CountWarnings(response));
    found_.set_stock_bytes(stock.code_bytes());
    found_.set_bytes(searched.code_bytes());
    return WhyNotSmaller(stock, searched, has_library_);
  }

  const v1::CompileRequest& job_;
  const UnitExchange exchange_;
  Switchboard switchboard_;
  Settings opening_;
  llvm::Module* module_ = nullptr;
  const llvm::TargetMachine* machine_ = nullptr;
  const TargetInfo* info_ = nullptr;
  v1::Pipeline pipeline_;
  std::unique_ptr<Editor> editor_;
  std::unique_ptr<TaskQueue> queue_;
  std::optional<TaskQueue::Number> stock_;
  v1::Search found_;
  bool has_library_ = false;
  bool shares_code_ = false;
  std::optional<uint64_t> stock_bytes_;
};

}  // namespace

std::unique_ptr<Searcher> Searcher::Create(const v1::CompileRequest& job, UnitExchange exchange) {
  return std::make_unique<WholeSearcher>(job, std::move(exchange));
}

}  // namespace kiln::search
