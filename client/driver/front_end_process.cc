#include "client/driver/front_end_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <atomic>
#include <climits>
#include <list>
#include <thread>

#include "client/driver/clang_build.h"
#include "client/driver/process_watch.h"
#include "client/library/find_program.h"
#include "proto/common/frames.h"
#include "proto/common/status.h"

namespace kiln::cc {
namespace {

Local Failed(absl::string_view cause) {
  return Unsupported("kiln-frontend failed", std::string(cause) + "\n");
}

class Conversation {
 public:
  Conversation(const FrontEndRun& run, pid_t child, UniqueFd control)
      : run_(run), child_(child), control_(std::move(control)), watch_(child) {}

  // The exit status that the front end gave, or why it gave none.
  std::variant<int, Local> Hold() {
    absl::Status status = WriteFrame(control_.get(), run_.start, check_);
    while (status.ok() && !end_) status = TakeEvent();
    stop_.request_stop();
    if (end_ && std::holds_alternative<int>(*end_)) {
      TEMP_FAILURE_RETRY(waitpid(child_, nullptr, 0));
    } else {
      watch_.End();
    }
    if (absl::IsDeadlineExceeded(status)) return Unsupported("kiln-frontend hung");
    return end_.value_or(Failed("it crashed, or was killed"));
  }

 private:
  absl::Status Check() {
    if (stop_.stop_requested()) return absl::CancelledError();
    if (answering_ > 0) watch_.NoteProgress();
    return watch_.IsHung() ? absl::DeadlineExceededError("") : absl::OkStatus();
  }

  absl::Status TakeEvent() {
    for (pollfd waited = {.fd = control_.get(), .events = POLLIN, .revents = 0};
         poll(&waited, 1, 1000) <= 0;) {
      RETURN_IF_ERROR(Check());
    }
    ASSIGN_OR_RETURN(UniqueFd socket, ReceiveDescriptor(control_.get()));
    Event event;
    RETURN_IF_ERROR(ReadFrame(socket.get(), event, INT_MAX, check_));
    if (event.snapshot().has_runner()) watch_.AddHelper(event.snapshot().runner());
    absl::Status status;
    if (event.has_done()) {
      end_ = event.done();
    } else if (event.has_steps_aside()) {
      end_ = LocalOf(event.steps_aside());
    } else if (event.compile().is_parallel()) {
      AnswerOnThread(std::move(event), std::move(socket));
    } else {
      const std::optional<Answer> answer = run_.answer(event, stop_.get_token());
      status = answer ? WriteFrame(socket.get(), *answer, check_) : absl::CancelledError();
    }
    watch_.NoteProgress();
    return status;
  }

  void AnswerOnThread(Event event, UniqueFd socket) {
    ++answering_;
    threads_.emplace_back([this, event = std::move(event), socket = std::move(socket)]() mutable {
      const std::optional<Answer> answer = run_.answer(event, stop_.get_token());
      --answering_;
      const auto check = [&] {
        return stop_.stop_requested() ? absl::CancelledError() : absl::OkStatus();
      };
      if (!answer || !WriteFrame(socket.get(), *answer, check).ok()) stop_.request_stop();
    });
  }

  const FrontEndRun& run_;
  const pid_t child_;
  const UniqueFd control_;
  ProcessWatch watch_;
  const CancelCheck check_ = [this] { return Check(); };
  std::optional<std::variant<int, Local>> end_;
  std::atomic<int> answering_ = 0;
  std::stop_source stop_;
  const std::stop_callback<std::function<void()>> wake_{
      stop_.get_token(), [this] { shutdown(control_.get(), SHUT_RDWR); }};
  const std::stop_callback<std::function<void()>> pass_on_{run_.options.stop,
                                                           [this] { stop_.request_stop(); }};
  std::list<std::jthread> threads_;
};

}  // namespace

const std::string& FrontEndProgram() {
  static const std::string program = ProgramBesideOrOnPath("kiln-frontend");
  return program;
}

Local LocalOf(const Event::Local& local) {
  return {static_cast<Local::Kind>(local.kind()), local.reason(), local.detail()};
}

std::variant<Finished, Local> RunFrontEnd(FrontEndRun run) {
  if (FrontEndProgram().empty()) {
    return Local{Local::Kind::kUnknownTarget, "kiln-frontend is missing",
                 "install it beside this program, or on PATH\n"};
  }
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return Failed(SystemError(absl::StatusCode::kUnavailable, "cannot make a socket").message());
  UniqueFd control(ends[0]);
  UniqueFd its_control(ends[1]);
  const UniqueFd errors(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
  const UniqueFd output(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  run.start.set_clang_build(kClang.build_id);
  run.start.set_error_stream(errors.get());
  run.start.set_output_stream(output.get());
  run.command.insert(run.command.begin(), {FrontEndProgram(), std::to_string(ends[1])});
  // Fewer page faults and quicker small blocks save a tenth of its time. The user's own settings
  // follow, and win.
  run.options.variables.emplace_back(
      "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=33554432:"
      "glibc.malloc.trim_threshold=1073741824:"
      "glibc.malloc.tcache_count=65535:glibc.malloc.mxfast=0");
  run.options.inherited = {its_control.get(), errors.get(), output.get()};

  absl::StatusOr<CapturedChild> child = CapturedChild::Start(run.command, run.options);
  if (!child.ok()) return Failed(child.status().message());
  its_control = UniqueFd();
  const std::variant<int, Local> end = Conversation(run, child->pid(), std::move(control)).Hold();
  if (const auto* local = std::get_if<Local>(&end)) return *local;
  absl::StatusOr<Finished> finished = child->Collect(std::get<int>(end));
  if (!finished.ok()) return Failed(finished.status().message());
  return *std::move(finished);
}

}  // namespace kiln::cc
