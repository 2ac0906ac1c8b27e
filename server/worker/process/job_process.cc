#include "server/worker/process/job_process.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <climits>

#include "llvm/Support/raw_ostream.h"
#include "proto/common/frames.h"
#include "proto/common/status.h"
#include "proto/common/text.h"
#include "server/job/outcome.h"
#include "server/job/worker.pb.h"
#include "server/worker/compile/compilation.h"
#include "server/worker/incremental/planner.h"
#include "server/worker/incremental/unit_compiler.h"
#include "server/worker/process/crash_handler.h"
#include "server/worker/process/memory.h"
#include "server/worker/process/sandbox.h"
#include "server/worker/search/searcher.h"
#include "server/worker/search/task_runner.h"

namespace kiln {
namespace {

constexpr size_t kMaxPrintedBytes = 64 << 10;

class JobProcess {
 public:
  JobProcess(int socket, const v1::Limits& limits)
      : socket_(socket),
        limits_(limits),
        compilation_(limits.max_output_bytes(),
                     {.on_phase = [this](v1::Phase phase) { EnterPhase(phase); },
                      .on_output_limit = [this] { StopAt(v1::CompileResponse::OUTPUT); }}) {}

  [[noreturn]] void Run() {
    CatchFatalErrors({
        .on_crash =
            [this](const v1::Crash& crash) {
              FailCrashed(response(), crash, phase_);
              Reply();
            },
        .on_refusal =
            [this](const v1::Crash& crash) {
              Fail(response(), v1::CompileResponse::REJECTED, crash.message())
                  .set_function(crash.function());
              Reply();
            },
        .on_limit = [this](v1::CompileResponse::Limit limit) { StopAt(limit); },
    });
    if (!JobHasArrived()) UnshareHeap();
    Confine();

    const auto role = Receive<worker::Assignment>().role();
    const auto job = Receive<v1::CompileRequest>();
    if (role == worker::Assignment::UNITS) CompileUnits<incremental::UnitCompiler>(job);
    if (role == worker::Assignment::TRIALS) CompileUnits<search::TaskRunner>(job);
    const UnitExchange exchange = std::bind_front(&JobProcess::Exchange, this);
    if (role == worker::Assignment::SEARCHER) searcher_ = search::Searcher::Create(job, exchange);
    FinishIfFailed(compilation_.Run(
        job, role == worker::Assignment::PLANNER ? incremental::Planner(job, exchange) : nullptr,
        searcher_.get()));
    if (!response().outputs().empty() && response().ByteSizeLong() > limits_.max_output_bytes()) {
      StopAt(v1::CompileResponse::OUTPUT);
    }
    Reply();
  }

 private:
  worker::UnitResults Exchange(worker::UnitRequests requests) const {
    worker::JobEvent event;
    *event.mutable_requests() = std::move(requests);
    Send(event);
    return Receive<worker::UnitResults>();
  }

  template <typename Compiler>
  [[noreturn]] void CompileUnits(const v1::CompileRequest& settings) {
    Compiler compiler(settings, limits_.max_output_bytes(),
                      [this] { StopAt(v1::CompileResponse::OUTPUT); });
    while (true) {
      worker::JobEvent event;
      FinishIfFailed(compiler.Compile(Receive<worker::UnitBatch>(), *event.mutable_batch()));
      // Nothing says which unit of the batch printed the text.
      if (HasPrinted()) FinishIfFailed(absl::UnimplementedError("LLVM printed a message"));
      Send(event);
    }
  }

  void FinishIfFailed(const absl::Status& status) const {
    if (status.ok()) return;
    worker::JobEvent event;
    *(absl::IsInvalidArgument(status) ? event.mutable_invalid_argument()
                                      : event.mutable_whole_reason()) =
        ToUtf8(std::string(status.message()));
    if (const auto bytes = searcher_ != nullptr ? searcher_->stock_bytes() : std::nullopt)
      event.set_stock_bytes(*bytes);
    Finish(event);
  }

  // Receive and Send end the process if the daemon has gone.
  template <typename Message>
  Message Receive() const {
    Message message;
    if (!ReadFrame(socket_, message, INT_MAX).ok()) _exit(EXIT_SUCCESS);
    return message;
  }

  void Send(const worker::JobEvent& event) const {
    if (!WriteFrame(socket_, event).ok()) _exit(EXIT_SUCCESS);
  }

  // What LLVM prints belongs to the caller, not in the daemon's log.
  void Confine() const {
    const UniqueFd printed(memfd_create("printed", 0));
    const bool redirected =
        dup2(printed.get(), STDOUT_FILENO) >= 0 && dup2(printed.get(), STDERR_FILENO) >= 0;
    const absl::Status status =
        redirected ? EnterSandbox(limits_)
                   : SystemError(absl::StatusCode::kInternal, "cannot redirect output");
    if (status.ok()) return;
    worker::JobEvent event;
    event.set_unusable(std::string(status.message()));
    Finish(event);
  }

  bool JobHasArrived() const {
    pollfd socket = {.fd = socket_, .events = POLLIN, .revents = 0};
    return poll(&socket, 1, 0) != 0;
  }

  void EnterPhase(v1::Phase phase) {
    phase_ = phase;
    worker::JobEvent event;
    event.set_phase(phase);
    Send(event);
  }

  [[noreturn]] void StopAt(v1::CompileResponse::Limit limit) {
    // Drop the remarks and figures, which may be what passed the limit.
    response().set_remarks_dropped(response().remarks_dropped() + response().remarks_size());
    response().clear_remarks();
    response().mutable_statistics()->clear_functions();
    FailOverLimit(response(), limit, limits_, phase_);
    Reply();
  }

  static bool HasPrinted() {
    llvm::outs().flush();
    return lseek(STDERR_FILENO, 0, SEEK_CUR) > 0;
  }

  void AddPrintedText() {
    if (!HasPrinted()) return;
    std::string text(kMaxPrintedBytes + 1, '\0');
    text.resize(std::max<ssize_t>(pread(STDERR_FILENO, text.data(), text.size(), 0), 0));
    if (text.ends_with('\n')) text.pop_back();
    response().clear_transcript();
    if (response().outcome() != v1::CompileResponse::COMPILED) response().clear_outputs();
    v1::Diagnostic& note = *response().add_diagnostics();
    note.set_severity(v1::Diagnostic::NOTE);
    note.set_message("LLVM printed:\n" + Abbreviate(text, kMaxPrintedBytes));
  }

  [[noreturn]] void Reply() {
    AddPrintedText();
    rusage usage = {};
    getrusage(RUSAGE_SELF, &usage);
    response().mutable_statistics()->set_peak_memory_bytes(usage.ru_maxrss * uint64_t{1024});
    worker::JobEvent event;
    event.set_independent_of_names(compilation_.IsIndependentOfNames());
    // Lent and not moved: if sending it runs out of memory, StopAt needs it again.
    event.unsafe_arena_set_allocated_response(&response());
    Finish(event);
  }

  [[noreturn]] void Finish(const worker::JobEvent& event) const {
    _exit(WriteFrame(socket_, event).ok() ? EXIT_SUCCESS : EXIT_FAILURE);
  }

  v1::CompileResponse& response() { return compilation_.response(); }

  int socket_;
  const v1::Limits& limits_;
  v1::Phase phase_ = v1::PHASE_UNSPECIFIED;
  std::unique_ptr<search::Searcher> searcher_;
  Compilation compilation_;
};

}  // namespace

void RunJobProcess(int socket, const v1::Limits& limits) { JobProcess(socket, limits).Run(); }

}  // namespace kiln
