#include "server/worker/compile/compilation.h"

#include <chrono>

#include "llvm/Support/TargetSelect.h"
#include "proto/common/name_suffix.h"
#include "server/job/job.h"
#include "server/worker/compile/bound_advice.h"
#include "server/worker/compile/check_instrumentation.h"
#include "server/worker/compile/check_module.h"
#include "server/worker/compile/emit.h"
#include "server/worker/compile/lean.h"
#include "server/worker/compile/link_libraries.h"
#include "server/worker/compile/parse.h"
#include "server/worker/compile/pass_times.h"
#include "server/worker/compile/pipeline.h"
#include "server/worker/compile/reporter.h"
#include "server/worker/compile/steering.h"
#include "server/worker/compile/target_machine.h"
#include "server/worker/compile/text_positions.h"
#include "server/worker/compile/thin_lto.h"
#include "server/worker/diagnostics/errors.h"
#include "server/worker/targets/assemble.h"
#include "server/worker/targets/llvm_options.h"
#include "server/worker/targets/target_info.h"

namespace kiln {

class Compilation::Stages {
 public:
  Stages(uint64_t max_output_bytes, Hooks hooks)
      : on_phase_(std::move(hooks.on_phase)),
        budget_(max_output_bytes, std::move(hooks.on_output_limit)) {}

  absl::Status Run(const v1::CompileRequest& job, const ObjectMaker& make_object,
                   Steering* steering) {
    steering_ = steering;
    absl::Status status = RunStages(job, make_object);
    EndPhase();
    if (absl::IsInvalidArgument(status) || absl::IsUnimplemented(status)) return status;
    if (status.ok()) {
      remarks_.Finish();
      if (!diagnostics_.AreLlvms()) response_.clear_transcript();
      response_.set_outcome(v1::CompileResponse::COMPILED);
      return status;
    }
    if (!status.message().empty())
      diagnostics_.Add(v1::Diagnostic::ERROR, std::string(status.message()));
    response_.set_outcome(v1::CompileResponse::REJECTED);
    if (!diagnostics_.AreLlvms() || response_.outputs().empty()) {
      response_.clear_transcript();
      response_.clear_outputs();
    }
    return absl::OkStatus();
  }

  v1::CompileResponse& response() { return response_; }
  // Any diagnostic may quote an input's name.
  bool IsIndependentOfNames() const { return names_dropped_ && response_.diagnostics().empty(); }

 private:
  using Clock = std::chrono::steady_clock;

  absl::Status RunStages(const v1::CompileRequest& job, const ObjectMaker& make_object) {
    RETURN_IF_ERROR(reporter_.Configure(job));
    RETURN_IF_ERROR(ApplyLlvmOptions(job.codegen()));
    if (job.time_passes()) EnablePassTimes();

    RETURN_IF_ERROR(Load(job, /*may_skip_verifier=*/make_object != nullptr));
    // From here on the module is for a target that can compile it, and valid if it was verified.
    StartPhase(v1::OPTIMIZE);
    DropInputName(job);
    if (job.has_front_end()) LastNameSuffix(module()) = job.front_end().last_name_suffix();
    *statistics().mutable_ir_before() = MeasureIr(module());
    const LoadedModule loaded = {
        module(),  is_verified_, target_, *machine_,
        reporter_, statistics(), output_, [this](v1::Phase phase) { StartPhase(phase); }};
    if (make_object) {
      RETURN_IF_ERROR(make_object(loaded));
    } else {
      if (steering_ != nullptr) RETURN_IF_ERROR(steering_->Start(loaded));
      absl::Status status = Optimize(job);
      if (status.ok()) status = Emit(job);
      if (steering_ != nullptr && !absl::IsInvalidArgument(status))
        RETURN_IF_ERROR(
            steering_->Conclude(diagnostics_.Check().ok() ? Object(job) : "", response_));
      RETURN_IF_ERROR(status);
    }
    RETURN_IF_ERROR(Deliver(job));
    return diagnostics_.Check();
  }

  // clang goes on after an error, and may find more.
  absl::Status CheckMayGoOn(const v1::CompileRequest& job) const {
    return job.has_front_end() && job.emit() != v1::Output::HSACO ? absl::OkStatus()
                                                                  : diagnostics_.Check();
  }

  absl::Status Load(const v1::CompileRequest& job, bool may_skip_verifier) {
    StartPhase(v1::PARSE);
    const bool is_thin_lto = CountInputs(job, v1::Input::THINLTO_INDEX) > 0;
    // Uniquing lets imported functions share the module's debug types.
    if (is_thin_lto) context_.enableDebugTypeODRUniquing();
    const auto positions =
        job.text_positions() ? std::make_unique<llvm::AsmParserContext>() : nullptr;
    ASSIGN_OR_RETURN(parsed_,
                     ParseModule(job.inputs(0), job.target().triple(), context_, diagnostics_,
                                 {.is_thin_lto = is_thin_lto, .positions = positions.get()}));

    StartPhase(v1::VERIFY);
    ASSIGN_OR_RETURN(const NamedTriple triple, ResolveTriple(job.target(), module()));
    // As inside clang, nothing checks such a module. If it is wrong, the fork takes the harm.
    if (job.has_front_end() && job.inputs_size() == 1 && !positions) {
      ASSIGN_OR_RETURN(target_, TakeTargetAsGiven(job.target(), triple, module()));
      *response_.mutable_target() = Describe(target_, {});
      is_verified_ = true;
      return CreateMachine(job);
    }
    // The verifier may drop debug information, and the linker needs valid IR.
    is_verified_ = !may_skip_verifier || job.inputs_size() > 1 || positions ||
                   module().getNamedMetadata("llvm.dbg.cu") != nullptr;
    if (is_verified_) RETURN_IF_ERROR(VerifyInput(module(), diagnostics_, positions.get()));
    if (positions) AttachTextPositions(module(), *positions);
    ASSIGN_OR_RETURN(target_, ResolveTarget(job.target(), triple, module()));
    *response_.mutable_target() = Describe(target_, job.target());
    RETURN_IF_ERROR(CreateMachine(job));

    if (job.inputs_size() > 1) {
      StartPhase(v1::LINK_LIBRARIES);
      if (is_thin_lto) {
        ASSIGN_OR_RETURN(thin_lto_index_, ImportForThinLto(job, *machine_, module()));
      } else {
        RETURN_IF_ERROR(LinkLibraries(job, target_, module(), diagnostics_));
      }
      // What came in is input too.
      RETURN_IF_ERROR(VerifyInput(module(), diagnostics_));
      RETURN_IF_ERROR(ResolveTarget(job.target(), triple, module()).status());
    }
    if (!is_thin_lto)
      RETURN_IF_ERROR(TargetInfo::Of(target_.triple).CheckLinked(target_, module()));
    return CheckModuleFitsTarget(module(), target_, diagnostics_);
  }

  absl::Status CreateMachine(const v1::CompileRequest& job) {
    ASSIGN_OR_RETURN(machine_, CreateTargetMachine(target_, job, module()));
    module().setDataLayout(machine_->createDataLayout());
    return CheckLayout(parsed_, module().getDataLayout());
  }

  absl::Status Optimize(const v1::CompileRequest& job) {
    context_.setDiscardValueNames(job.pipeline().discard_value_names());
    ASSIGN_OR_RETURN(optimizer_,
                     Optimizer::Create(job, *machine_, context_, thin_lto_index_.get(), steering_));
    optimizer_->Run(module(), statistics());
    if (steering_ != nullptr) steering_->Pause();
    *statistics().mutable_ir_after() = MeasureIr(module());
    CollectPassTimes(v1::OPTIMIZE, statistics());
    return CheckMayGoOn(job);
  }

  // Once no pass can see the input's name, the result can be cached for any name. Text output and
  // stack usage show it, a module without a source_filename has taken it for one, and an index and
  // text positions refer to it.
  void DropInputName(const v1::CompileRequest& job) {
    names_dropped_ = job.emit() != v1::Output::LLVM_IR && parsed_.names_its_source &&
                     thin_lto_index_ == nullptr && !job.text_positions() &&
                     !job.codegen().stack_usage();
    if (names_dropped_) module().setModuleIdentifier(module().getSourceFileName());
  }

  absl::Status Emit(const v1::CompileRequest& job) {
    StartPhase(v1::CODEGEN);
    if (job.emit() == v1::Output::LLVM_IR) {
      module().print(output_, nullptr, job.front_end().use_list_order());
    } else if (job.emit() != v1::Output::LLVM_BITCODE) {
      RETURN_IF_ERROR(GenerateCode(job));
    } else if (job.has_front_end() || job.pipeline().lto() != v1::Pipeline::NO_LTO) {
      optimizer_->WriteBitcode(module(), job.front_end().use_list_order(), output_);
    } else {
      EmitBitcode(module(), output_);
    }
    return absl::OkStatus();
  }

  absl::Status Deliver(const v1::CompileRequest& job) {
    if (job.emit() == v1::Output::HSACO) {
      StartPhase(v1::LINK_HSACO);
      // The object is not part of the reply.
      budget_.Refund(output_.bytes().size());
      OutputBuffer hsaco(budget_);
      RETURN_IF_ERROR(TargetInfo::Of(target_.triple)
                          .HsacoLinker()(output_.bytes(), IsLean(job), hsaco, diagnostics_));
      hsaco.MoveTo(response_, job.emit());
    } else {
      output_.MoveTo(response_, job.emit());
    }
    if (SplitsDwarf(job)) dwo_.MoveTo(response_, v1::Output::SPLIT_DWARF);
    if (!stack_usage_.bytes().empty()) stack_usage_.MoveTo(response_, v1::Output::STACK_USAGE);
    return absl::OkStatus();
  }

  absl::Status GenerateCode(const v1::CompileRequest& job) {
    // A ThinLTO module has been through clang's pipeline already, and a front end knows its flags.
    if (thin_lto_index_ == nullptr && !job.has_front_end())
      RETURN_IF_ERROR(CheckInstrumentation(module()));
    const bool as_text = job.emit() == v1::Output::ASSEMBLY;
    const bool measures = !job.has_front_end() || job.front_end().measures_functions() ||
                          optimizer_->advice().is_pending() ||
                          (steering_ != nullptr && TargetInfo::Of(target_.triple).has_kernels());
    back_end_ = CreateBackEnd(
        *machine_,
        as_text ? llvm::CodeGenFileType::AssemblyFile : llvm::CodeGenFileType::ObjectFile, output_,
        SplitsDwarf(job) ? &dwo_ : nullptr, [this](llvm::Pass& pass) {
          return steering_ != nullptr ? steering_->OnBackEndPass(pass) : nullptr;
        });
    std::optional<StackUsageCapture> capture;
    if (job.codegen().stack_usage()) capture.emplace();
    FunctionMeter meter;
    if (measures) {
      meter = reporter_.RunMetered(*back_end_, module());
    } else {
      back_end_->run(module());
    }
    if (steering_ != nullptr) steering_->Pause();
    CollectPassTimes(v1::CODEGEN, statistics());
    // The assembly printer holds its last lines until it is destroyed.
    if (as_text || capture) back_end_.reset();
    if (capture) stack_usage_ << capture->Finish();
    if (!measures || !diagnostics_.Check().ok()) return CheckMayGoOn(job);

    StartPhase(v1::MEASURE);
    if (const llvm::StringRef object = Object(job); !object.empty()) {
      meter.Measure(object, *machine_, statistics());
      optimizer_->advice().Give(module(), statistics());
    } else {
      diagnostics_.Add(v1::Diagnostic::NOTE,
                       "no statistics for functions, since LLVM cannot read this assembly back; "
                       "emit an object for them");
    }
    return absl::OkStatus();
  }

  // What the back end has written, as an object. Empty if that is assembly which LLVM cannot read.
  llvm::StringRef Object(const v1::CompileRequest& job) {
    if (job.emit() != v1::Output::ASSEMBLY) return output_.bytes();
    if (assembled_.empty()) assembled_ = Assemble(output_.bytes(), *machine_).value_or("");
    return assembled_;
  }

  void StartPhase(v1::Phase phase) {
    EndPhase();
    statistics().add_phases()->set_phase(phase);
    on_phase_(phase);
  }

  void EndPhase() {
    const Clock::time_point started = std::exchange(phase_start_, Clock::now());
    if (statistics().phases().empty()) return;
    statistics().mutable_phases()->rbegin()->set_seconds(
        std::chrono::duration<double>(phase_start_ - started).count());
  }

  llvm::Module& module() const { return *parsed_.module; }
  v1::Statistics& statistics() { return *response_.mutable_statistics(); }

  std::function<void(v1::Phase)> on_phase_;
  Clock::time_point phase_start_;
  Steering* steering_ = nullptr;
  bool is_verified_ = false;
  bool names_dropped_ = false;
  v1::CompileResponse response_;
  OutputBudget budget_;
  OutputBuffer output_{budget_};
  std::string assembled_;
  OutputBuffer dwo_{budget_};
  OutputBuffer stack_usage_{budget_};

  // Members, so that a job which exits straight after its reply never pays to free them.
  llvm::LLVMContext context_;
  Reporter reporter_{response_, budget_, context_};
  Diagnostics& diagnostics_ = reporter_.diagnostics();
  Remarks& remarks_ = reporter_.remarks();
  ParsedModule parsed_;
  Target target_;
  std::unique_ptr<llvm::ModuleSummaryIndex> thin_lto_index_;
  std::unique_ptr<llvm::TargetMachine> machine_;
  std::unique_ptr<Optimizer> optimizer_;
  std::unique_ptr<llvm::legacy::PassManager> back_end_;
};

void InitializeCompiler() {
  // "All" is Kiln's own: targets/CMakeLists.txt links stubs for the rest.
  llvm::InitializeAllTargetInfos();
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  llvm::InitializeAllAsmParsers();
  // The bitcode reader would run the verifier too, and abort where VerifyInput explains.
  SetLlvmOption("disable-auto-upgrade-debug-info", "true");
}

Compilation::Compilation(uint64_t max_output_bytes, Hooks hooks)
    : stages_(std::make_unique<Stages>(max_output_bytes, std::move(hooks))) {}

Compilation::~Compilation() = default;

absl::Status Compilation::Run(const v1::CompileRequest& job, const ObjectMaker& make_object,
                              Steering* steering) {
  return stages_->Run(job, make_object, steering);
}

bool Compilation::IsIndependentOfNames() const { return stages_->IsIndependentOfNames(); }

v1::CompileResponse& Compilation::response() { return stages_->response(); }

}  // namespace kiln
