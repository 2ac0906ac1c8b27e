#include "client/kiln-frontend/snapshots/runner.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

#include <climits>
#include <csignal>

#include "client/driver/answers.h"
#include "client/kiln-frontend/observer.h"
#include "client/kiln-frontend/parent.h"
#include "client/kiln-frontend/request.h"
#include "client/kiln-frontend/snapshots/holder.h"
#include "llvm/Support/Signals.h"
#include "proto/common/file_io.h"
#include "proto/common/frames.h"

namespace kiln::frontend {
namespace {

// The process gets SIGTERM when the other end of this pipe closes.
void EndWith(int lifeline) {
  // The job that left the snapshot may have ignored or blocked it.
  llvm::sys::unregisterHandlers();
  signal(SIGTERM, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  pollfd closed = {.fd = lifeline, .events = POLLIN, .revents = 0};
  if (fcntl(lifeline, F_SETOWN, getpid()) != 0 || fcntl(lifeline, F_SETSIG, SIGTERM) != 0 ||
      fcntl(lifeline, F_SETFL, O_ASYNC) != 0 || poll(&closed, 1, 0) != 0)
    _exit(1);
}

bool StillStands(const cc::FileAnswer& file) {
  if (!cc::HaveSameStamp(file, cc::LookAt(file.path()))) return false;
  return file.digest().empty() || file.is_settled() || cc::DigestAt(file.path()) == file.digest();
}

// As /dev/stdin does. A snapshot has none of the job's descriptors, and /dev/null for its input.
bool MayNameDescriptor(const cc::FileAnswer& file) {
  const std::string& path = file.path();
  return path != "/dev/null" && (file.type() == S_IFCHR || path.starts_with("/dev/fd/") ||
                                 path.starts_with("/dev/std") || path.starts_with("/proc/"));
}

}  // namespace

void Runner::Run(UniqueFd supervisor, const std::function<bool(Runner&)>& job) {
  Runner runner(std::move(supervisor));
  Report report;
  report.mutable_end()->set_succeeded(job(runner));
  runner.BeforeOutputs();
  // clang would have tried that before it came to the error.
  if (runner.lacks_output_) {
    runner.OpenOutput();
    runner.clang_->clearOutputFiles(/*EraseFiles=*/true);
  }
  runner.AwaitTurn();
  SendObservations();
  report.mutable_end()->set_messages(Printed(STDERR_FILENO));
  report.mutable_end()->set_output(Printed(STDOUT_FILENO));
  runner.Send(report);
  _exit(0);
}

Runner::Runner(UniqueFd supervisor) : supervisor_(std::move(supervisor)) {
  ForgetObservations();
  const Unobserved unobserved;
  descriptors_ = OpenDescriptors();
  TakeAssignment();
  StartStreams("", "");
}

void Runner::TakeAssignment() {
  if (!ReadFrame(supervisor_.get(), assignment_, INT_MAX).ok()) _exit(1);
  Send(Report());
  std::array<int, 4> sent = {};
  for (int& fd : sent) {
    absl::StatusOr<UniqueFd> received = ReceiveDescriptor(supervisor_.get());
    if (!received.ok()) _exit(1);
    descriptors_.push_back(fd = received->Release());
  }
  const auto [control, error_stream, output_stream, lifeline] = sent;
  EndWith(lifeline);
  SetControlSocket(control);
  clearenv();
  for (const std::string& variable : assignment_.environment()) putenv(strdup(variable.c_str()));
  ObserveFor(error_stream, output_stream, assignment_.earlier_outputs());
}

void Runner::StartStreams(const std::string& messages, const std::string& output) {
  for (const auto& [stream, text] :
       {std::pair(STDERR_FILENO, &messages), std::pair(STDOUT_FILENO, &output)}) {
    const UniqueFd file(memfd_create("printed", MFD_CLOEXEC));
    if (dup2(file.get(), stream) < 0 || !WriteAll(stream, *text)) GiveUp();
  }
}

void Runner::AwaitTurn() {
  Report report;
  report.set_awaits_turn(true);
  Ask(report);
}

void Runner::BeforeAction(clang::CompilerInstance& clang, bool has_output) {
  clang_ = &clang;
  lacks_output_ = has_output;
  clang.setOutputStream(std::make_unique<llvm::raw_null_ostream>());
  file_ = std::make_unique<MainFile>(clang, assignment_.text());
  assignment_.clear_text();
}

void Runner::BeforeParsing() {
  if (!file_->Confirm()) GiveUp();
  auto points = std::make_unique<Points>(*clang_, *file_, assignment_.wanted(),
                                         [this](size_t prefix) { Pause(prefix); });
  points_ = points.get();
  clang_->getPreprocessor().addPPCallbacks(std::move(points));
}

void Runner::Pause(size_t prefix) {
  // When its stack runs low, clang goes on in a thread, which a fork would not have.
  if (gettid() != getpid() || Observed().is_unrepeatable() || Observed().depends_on_times() ||
      !Observed().written().empty() || assignment_.check() == Assignment::REHEARSE)
    return;
  const Unobserved unobserved;
  Report report;
  report.mutable_offer()->set_prefix(prefix);
  report.mutable_offer()->set_memory_bytes(OwnMemoryBytes());
  const Place place = Ask(report);
  if (place.path().empty()) return;
  absl::StatusOr<UniqueFd> listener = ReceiveDescriptor(supervisor_.get());
  if (!listener.ok()) _exit(1);

  const std::string messages = Printed(STDERR_FILENO);
  const std::string output = Printed(STDOUT_FILENO);
  UniqueFd next = LeaveSnapshot(*std::move(listener), place.path(),
                                std::chrono::milliseconds(assignment_.idle_ms()), descriptors_);
  if (!next) return;
  // The snapshot has closed it.
  supervisor_.Release();
  supervisor_ = std::move(next);
  descriptors_ = {supervisor_.get()};
  TakeAssignment();
  StartStreams(messages, output);
  Resume(prefix);
}

void Runner::Resume(size_t prefix) {
  const llvm::StringRef was = file_->text();
  const llvm::StringRef is = assignment_.text();
  const auto [old_rest, new_rest] = std::ranges::mismatch(was, is);
  const size_t edit = old_rest == was.end() && new_rest == is.end()
                          ? SIZE_MAX
                          : static_cast<size_t>(new_rest - is.begin());
  const cc::Conditions& conditions = Observed().conditions();
  const auto changed = llvm::find_if_not(conditions.files(), StillStands);
  const auto holds = [](const cc::Fact& fact) { return cc::AnswerTo(fact) == fact.answer(); };

  Report report;
  if (changed != conditions.files().end()) {
    report.set_refuses(points_->LastBefore(changed - conditions.files().begin()));
  } else if (edit < prefix || !llvm::all_of(conditions.facts(), holds) ||
             !file_->Replace(is, assignment_.source(), points_->lexer())) {
    report.set_refuses(0);
  } else {
    report.set_accepts(getpid());
  }
  Send(report);
  if (report.has_refuses()) _exit(0);
  is_resumed_ = true;
  clang_->getFrontendOpts().OutputFile = assignment_.output();
  clang_->getCodeGenOpts().CudaGpuBinaryFileName = assignment_.gpu_binary();
  points_->NoteResumed(edit, assignment_.wanted());
  assignment_.clear_text();
}

void Runner::BeforeBackEnd(llvm::Module& module) {
  Conclude(&module);
  // For other outputs, the back end's messages need them as they are.
  const clang::frontend::ActionKind action = clang_->getFrontendOpts().ProgramAction;
  if (action == clang::frontend::EmitLLVM || action == clang::frontend::EmitBC)
    file_->RenumberLocations(module);
}

std::unique_ptr<llvm::raw_pwrite_stream> Runner::OpenOutput() {
  const clang::frontend::ActionKind action = clang_->getFrontendOpts().ProgramAction;
  std::unique_ptr<llvm::raw_pwrite_stream> output = clang_->createDefaultOutputFile(
      /*Binary=*/action == clang::frontend::EmitObj || action == clang::frontend::EmitBC);
  // clang would have said so first, and no more.
  if (output == nullptr) GiveUp();
  lacks_output_ = false;
  return output;
}

void Runner::BeforeOutputs() { Conclude(nullptr); }

// Parsing is over, and nothing has been written or sent.
void Runner::Conclude(const llvm::Module* module) {
  if (std::exchange(is_resumed_, false) &&
      llvm::any_of(Observed().conditions().files(), MayNameDescriptor))
    GiveUp();
  if (assignment_.check() == Assignment::NONE) return;
  std::string made = Printed(STDERR_FILENO);
  if (module != nullptr) made += BitcodeOf(*module);
  Report report;
  report.set_fingerprint(cc::Hash(made));
  Send(report);
  if (assignment_.check() == Assignment::REHEARSE) _exit(0);
  assignment_.clear_check();
}

void Runner::Send(const Report& report) const {
  if (!WriteFrame(supervisor_.get(), report).ok()) Abandon();
}

Place Runner::Ask(const Report& report) const {
  Send(report);
  Place place;
  if (!ReadFrame(supervisor_.get(), place, INT_MAX).ok()) Abandon();
  return place;
}

void Runner::GiveUp() const {
  Report report;
  report.set_gives_up(true);
  Send(report);
  Abandon();
}

}  // namespace kiln::frontend
