#include "server/worker/search/task_runner.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "proto/common/digest.h"
#include "proto/common/kernel_rules.h"
#include "server/worker/compile/compilation.h"
#include "server/worker/compile/target_machine.h"
#include "server/worker/compile/trial.h"
#include "server/worker/diagnostics/errors.h"
#include "server/worker/search/editor.h"
#include "server/worker/search/verdict.h"
#include "server/worker/targets/llvm_options.h"
#include "server/worker/targets/target_info.h"

namespace kiln::search {

class TaskRunner::Workshop {
 public:
  Workshop(const v1::CompileRequest& settings, const llvm::TargetMachine& machine)
      : info_(TargetInfo::Of(machine.getTargetTriple())),
        routines_(info_.Routines(machine, /*has_frames=*/false)),
        switchboard_(settings.codegen()),
        bench_(PipelineFor(info_.facts.search, settings.pipeline()), machine),
        editor_(settings, bench_.machine(), switchboard_) {
    switchboard_.Watch(bench_.setup());
    // A kernel that has a winner gets these only as one of its settings.
    bench_.setup().may_change = [](const llvm::Function&) { return false; };
  }

  Finding CompileStock(const v1::CompileRequest& job, uint64_t max_output_bytes,
                       const std::function<void()>& on_output_limit) const {
    Compilation compilation(max_output_bytes, {[](v1::Phase) {}, on_output_limit});
    const v1::CompileResponse& reply = compilation.response();
    if (!compilation.Run(job).ok() || reply.outcome() != v1::CompileResponse::COMPILED) return {};
    Finding finding = Examine(reply.outputs(0).data(), info_, /*counts_unwind_tables=*/true);
    finding.set_warnings(CountWarnings(reply));
    finding.set_object_hash(DigestOf(reply.outputs(0).data()).hash());
    for (const v1::FunctionStatistics& function : reply.statistics().functions()) {
      if (function.kernel()) *finding.add_kernels() = function;
    }
    return finding;
  }

  Finding TryInlining(llvm::StringRef excerpt) {
    size_t callees = 0;
    // The callees count from 1.
    const auto measure = [&](size_t chosen) {
      Trial trial(bench_, excerpt);
      std::vector<llvm::Function*> bodies;
      for (llvm::Function& function : trial.module()) {
        if (!function.isDeclaration()) bodies.push_back(&function);
      }
      callees = bodies.size() - 1;
      if (chosen > 0) editor_.Inline(trial.subject(), bodies[chosen]);
      for (llvm::Function* callee : llvm::drop_begin(bodies)) callee->deleteBody();
      Settings usual;
      for (const SearchSetting& setting : info_.facts.search.settings) {
        if (setting.is_usual && editor_.Suits(setting, trial.subject())) usual.push_back(&setting);
      }
      editor_.Apply(trial.subject(), usual);
      return Measure(trial).finding;
    };
    Finding finding = measure(0);
    finding.clear_undefined_symbols();
    for (size_t callee = 1; finding.compiles() && callee <= callees; ++callee) {
      const Finding inlined = measure(callee);
      finding.add_growths(inlined.compiles()
                              ? static_cast<int64_t>(inlined.code_bytes() - finding.code_bytes())
                              : INT32_MAX);
    }
    return finding;
  }

  Finding TrySettings(llvm::StringRef excerpt) {
    Settings candidates;
    Measured best;
    {
      Trial trial(bench_, excerpt);
      for (const SearchSetting& setting : info_.facts.search.settings) {
        if (setting.inlining != SearchSetting::kMeasured && editor_.Suits(setting, trial.subject()))
          candidates.push_back(&setting);
      }
      best = Measure(trial);
    }
    if (!best.finding.compiles()) return {};
    Settings winners;
    std::vector<v1::Search::Gain> gains;
    for (const SearchSetting* setting : candidates) {
      if (info_.has_kernels() && !HasScratch(best.kernel)) break;
      if (best.finding.code_bytes() < setting->fewest_bytes) continue;
      winners.push_back(setting);
      Trial trial(bench_, excerpt);
      Measured next = editor_.Apply(trial.subject(), winners) ? Measure(trial) : Measured();
      switchboard_.Forget();
      if (std::optional<v1::Search::Gain> gain = GainOf(best, next)) {
        gains.emplace_back(*std::move(gain)).set_setting(setting->name);
        best = std::move(next);
      } else {
        winners.pop_back();
      }
    }
    best.finding.mutable_gains()->Add(gains.begin(), gains.end());
    return best.finding;
  }

 private:
  struct Measured {
    Finding finding;
    v1::FunctionStatistics kernel;
  };

  // Beyond the routines that the object will hold.
  bool CallsMore(Finding was, const Finding& now) const {
    for (const Routine& routine : routines_)
      was.mutable_undefined_symbols()->Add(routine.symbols.begin(), routine.symbols.end());
    return NewSymbol(was, now, /*has_library=*/false) != nullptr;
  }

  Measured Measure(Trial& trial) {
    llvm::Function& subject = trial.subject();
    const std::string name = subject.getName().str();
    if (subject.isDiscardableIfUnused()) subject.setLinkage(llvm::GlobalValue::ExternalLinkage);
    trial.Optimize();
    switchboard_.Release();
    trial.module().getContext().setOptPassGate(switchboard_);
    const bool compiles = trial.GenerateCode();
    switchboard_.Forget();
    if (!compiles) return {};
    Measured measured = {Examine(trial.object(), info_, /*counts_unwind_tables=*/false), {}};
    if (const v1::FunctionStatistics* figures = trial.FiguresOf(name)) measured.kernel = *figures;
    return measured;
  }

  std::optional<v1::Search::Gain> GainOf(const Measured& was, const Measured& now) const {
    if (!now.finding.compiles()) return std::nullopt;
    if (info_.has_kernels()) return KernelGain(was.kernel, now.kernel);
    // Such as a routine that multiplies, which the function may not be able to reach.
    if (CallsMore(was.finding, now.finding)) return std::nullopt;
    const auto bytes = [](const Finding& finding) {
      return finding.code_bytes() + finding.other_bytes();
    };
    if (bytes(now.finding) >= bytes(was.finding) ||
        now.finding.code_bytes() > was.finding.code_bytes())
      return std::nullopt;
    v1::Search::Gain gain;
    gain.set_code_bytes(static_cast<int32_t>(bytes(was.finding) - bytes(now.finding)));
    return gain;
  }

  const TargetInfo& info_;
  const std::vector<Routine> routines_;
  Switchboard switchboard_;
  TrialBench bench_;
  Editor editor_;
};

TaskRunner::TaskRunner(const v1::CompileRequest& settings, uint64_t max_output_bytes,
                       std::function<void()> on_output_limit)
    : settings_(settings),
      max_output_bytes_(max_output_bytes),
      on_output_limit_(std::move(on_output_limit)) {}

TaskRunner::~TaskRunner() = default;

absl::Status TaskRunner::Compile(worker::UnitBatch batch, worker::BatchResults& results) {
  auto& parts = *batch.mutable_parts();
  if (workshop_ == nullptr) RETURN_IF_ERROR(SetUp(parts[0]));
  for (const worker::Unit& unit : batch.units()) {
    Task task;
    if (!task.ParseFromString(unit.recipe()) || unit.parts_size() != 1)
      return Uncuttable("a task is malformed");
    // No two tasks share a part, so it is in this batch.
    const std::string& part = parts[unit.parts(0)];
    Finding finding;
    if (task.kind() == Task::INLINING) {
      finding = workshop_->TryInlining(part);
    } else if (task.kind() == Task::SETTINGS) {
      finding = workshop_->TrySettings(part);
    } else {
      v1::CompileRequest job;
      if (!job.ParseFromString(part)) return Uncuttable("a task is malformed");
      finding = workshop_->CompileStock(job, max_output_bytes_, on_output_limit_);
    }
    finding.SerializeToString(results.add_results());
  }
  return absl::OkStatus();
}

absl::Status TaskRunner::SetUp(const std::string& bytes) {
  RETURN_IF_ERROR(ApplyLlvmOptions(settings_.codegen()));
  Prelude prelude;
  llvm::LLVMContext context;
  if (!prelude.ParseFromString(bytes)) return Uncuttable("its prelude is malformed");
  auto empty = llvm::parseBitcodeFile({prelude.module(), ""}, context);
  if (!empty) return Uncuttable(llvm::toString(empty.takeError()));
  ASSIGN_OR_RETURN(const auto machine,
                   CreateTargetMachine(AsTarget(prelude.target()), settings_, **empty));
  workshop_ = std::make_unique<Workshop>(settings_, *machine);
  return absl::OkStatus();
}

}  // namespace kiln::search
