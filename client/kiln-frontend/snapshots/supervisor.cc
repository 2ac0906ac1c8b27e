#include "client/kiln-frontend/snapshots/supervisor.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <climits>

#include "absl/strings/str_cat.h"
#include "client/driver/answers.h"
#include "client/kiln-frontend/observer.h"
#include "client/kiln-frontend/parent.h"
#include "client/kiln-frontend/snapshots/key.h"
#include "client/kiln-frontend/snapshots/runner.h"
#include "client/kiln-frontend/snapshots/shelf.h"
#include "llvm/Support/Signals.h"
#include "proto/common/file_io.h"
#include "proto/common/frames.h"

namespace kiln::frontend {
namespace {

// For a snapshot that has been stopped, or swapped out.
constexpr std::chrono::seconds kPatience{2};

// A runner, which ends when this does.
struct Link {
  Link() {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) Abandon();
    its_lifeline = UniqueFd(ends[0]);
    lifeline = UniqueFd(ends[1]);
  }

  UniqueFd socket;
  UniqueFd lifeline;
  UniqueFd its_lifeline;
};

class Supervisor {
 public:
  Supervisor(const cc::Start& start, Plan& plan, const ResumableJob& job, Assignment& assignment,
             Shelf& shelf)
      : start_(start), plan_(plan), job_(job), assignment_(assignment), shelf_(shelf) {}

  // Nothing if the job must run without a runner.
  std::optional<Report::End> Run() {
    const bool compares = shelf_.Best() != nullptr && Tell(SnapshotFound()).should_compare();
    if (compares) assignment_.set_check(Assignment::REHEARSE);
    if (const Report last = Resume(); last.has_end()) return last.end();

    const std::string rehearsed = std::exchange(fingerprint_, "");
    assignment_.set_check(rehearsed.empty() ? Assignment::NONE : Assignment::REPORT);
    const Report last = StartAfresh();
    if (last.has_gives_up()) return std::nullopt;
    if (!last.has_end()) Abandon();
    if (!rehearsed.empty()) {
      while (rehearsed != fingerprint_ && shelf_.Best() != nullptr) shelf_.DropBest();
      cc::Event event;
      event.mutable_snapshot()->set_agreed(rehearsed == fingerprint_);
      Tell(event);
    }
    return last.end();
  }

 private:
  static cc::Event SnapshotFound() {
    cc::Event event;
    event.mutable_snapshot()->set_is_found(true);
    return event;
  }

  Report Resume() {
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    const CancelCheck in_time = [&] {
      return std::chrono::steady_clock::now() < deadline ? absl::OkStatus()
                                                         : absl::DeadlineExceededError("");
    };
    for (; shelf_.Best() != nullptr; shelf_.DropBest()) {
      Link link;
      link.socket = shelf_.ConnectToBest();
      Report first;
      if (!link.socket || !Assign(link, in_time) ||
          !ReadFrame(link.socket.get(), first, INT_MAX, in_time).ok())
        continue;
      if (first.refuses() != 0) assignment_.set_wanted(first.refuses());
      if (!first.has_accepts()) continue;
      cc::Event event;
      event.mutable_snapshot()->set_runner(first.accepts());
      Tell(event);
      return Follow(link);
    }
    return {};
  }

  Report StartAfresh() {
    Link link;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) Abandon();
    link.socket = UniqueFd(ends[0]);
    UniqueFd its_socket(ends[1]);
    llvm::outs().flush();
    const pid_t pid = fork();
    if (pid < 0) Abandon();
    if (pid == 0) {
      link.socket = UniqueFd();
      link.lifeline = UniqueFd();
      // They are this command's, and a snapshot outlives it.
      for (const char* file : plan_.compilation().getTempFiles())
        llvm::sys::DontRemoveFileOnSignal(file);
      Runner::Run(std::move(its_socket), [&](Runner& runner) { return job_.run(&runner); });
    }
    its_socket = UniqueFd();
    return Assign(link, nullptr) ? Follow(link) : Report();
  }

  bool Assign(const Link& link, const CancelCheck& check) const {
    const std::array sent = {ControlSocket(), start_.error_stream(), start_.output_stream(),
                             link.its_lifeline.get()};
    Report ready;
    return WriteFrame(link.socket.get(), assignment_, check).ok() &&
           ReadFrame(link.socket.get(), ready, INT_MAX, check).ok() &&
           llvm::all_of(sent, [&](int fd) { return SendDescriptor(link.socket.get(), fd).ok(); });
  }

  // Returns the runner's last word, which is empty if it died.
  Report Follow(const Link& link) {
    const int socket = link.socket.get();
    for (Report report; ReadFrame(socket, report, INT_MAX).ok();) {
      if (report.has_offer()) {
        const Unobserved unobserved;
        Place place;
        const UniqueFd listener = shelf_.Add(report.offer().prefix(), report.offer().memory_bytes(),
                                             *place.mutable_path());
        if (WriteFrame(socket, place).ok() && listener)
          SendDescriptor(socket, listener.get()).IgnoreError();
      } else if (report.has_awaits_turn()) {
        if (job_.await_turn) job_.await_turn();
        WriteFrame(socket, Place()).IgnoreError();
      } else if (report.has_fingerprint()) {
        fingerprint_ = report.fingerprint();
      } else {
        return report;
      }
    }
    return {};
  }

  const cc::Start& start_;
  Plan& plan_;
  const ResumableJob& job_;
  Assignment& assignment_;
  Shelf& shelf_;
  std::string fingerprint_;
};

// False if the main file cannot be read. `context` gets a hash of an editor's other buffers.
bool Describe(const cc::Start& start, const Job& job, Assignment& assignment,
              std::string& context) {
  const clang::FrontendOptions& front = job.invocation->getFrontendOpts();
  const std::string path(front.Inputs[0].getFile());
  bool is_buffer = false;
  for (const cc::Start::Editor::Buffer& buffer : start.editor().buffers()) {
    if (buffer.path() == path) {
      is_buffer = true;
      assignment.set_text(buffer.text());
    } else {
      context += cc::Hash(buffer.path()) + cc::Hash(buffer.text());
    }
  }
  if (!is_buffer) {
    // To open it is to record it.
    const UniqueFd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    absl::StatusOr<std::string> text = ReadToEnd(file.get(), path, MainFile::kMaxBytes);
    if (!text.ok()) return false;
    assignment.set_text(*std::move(text));
  }
  *assignment.mutable_source() = cc::LookAt(path);
  if (is_buffer) assignment.mutable_source()->clear_modified();
  for (char** variable = environ; *variable != nullptr; ++variable)
    assignment.add_environment(*variable);
  assignment.set_idle_ms(start.snapshots().idle_ms());
  assignment.set_output(front.OutputFile);
  assignment.set_gpu_binary(job.invocation->getCodeGenOpts().CudaGpuBinaryFileName);
  for (const std::string& output : EarlierOutputs()) assignment.add_earlier_outputs(output);
  return assignment.text().size() <= MainFile::kMaxBytes;
}

}  // namespace

bool RunWithSnapshots(const cc::Start& start, Plan& plan, Job& job, const ResumableJob& resumable) {
  Assignment assignment;
  std::string context;
  if (!start.has_snapshots() || !MayResume(plan, job) || !Describe(start, job, assignment, context))
    return resumable.run(nullptr);

  Shelf shelf = [&] {
    const Unobserved unobserved;
    const std::string rest = absl::StrCat(start.observes(), start.has_editor(), resumable.key, " ",
                                          start.mapped_folder());
    return Shelf(start.snapshots(), KeyOf(job, rest, MainFile::RoomFor(assignment.text())),
                 cc::Hash(context), assignment.text());
  }();
  const std::optional<Report::End> end =
      Supervisor(start, plan, resumable, assignment, shelf).Run();
  if (!end) return resumable.run(nullptr);
  if (!WriteAll(STDERR_FILENO, end->messages()) || !WriteAll(STDOUT_FILENO, end->output()))
    Abandon();
  return end->succeeded();
}

}  // namespace kiln::frontend
