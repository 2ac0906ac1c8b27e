#include "client/kiln-frontend/parent.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sysexits.h>

#include <climits>
#include <csignal>

#include "llvm/Support/Signals.h"
#include "proto/common/file_io.h"
#include "proto/common/frames.h"

namespace kiln::frontend {
namespace {

int control_socket = -1;

UniqueFd Send(const cc::Event& event) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) Abandon();
  UniqueFd own(ends[0]);
  if (!SendDescriptor(control_socket, UniqueFd(ends[1]).get()).ok()) Abandon();
  if (!WriteFrame(own.get(), event).ok()) Abandon();
  return own;
}

void Describe(const Local& local, cc::Event::Local& described) {
  described.set_kind(static_cast<uint32_t>(local.kind));
  described.set_reason(local.reason);
  described.set_detail(local.detail);
}

}  // namespace

cc::Start MeetParent(int control) {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  control_socket = control;
  cc::Start start;
  if (!ReadFrame(control, start, INT_MAX).ok()) Abandon();
  // The tools that the driver runs get none of these.
  for (const int fd : {control, start.error_stream(), start.output_stream()})
    fcntl(fd, F_SETFD, FD_CLOEXEC);
  return start;
}

int ControlSocket() { return control_socket; }

void SetControlSocket(int control) { control_socket = control; }

cc::Answer Tell(const cc::Event& event) {
  cc::Answer answer;
  if (!ReadFrame(Send(event).get(), answer, INT_MAX).ok()) Abandon();
  return answer;
}

std::string Printed(int file) {
  lseek(file, 0, SEEK_SET);
  absl::StatusOr<std::string> text = ReadToEnd(file, "", INT_MAX);
  if (!text.ok()) Abandon();
  return *std::move(text);
}

void TellLocal(const Local& local) {
  cc::Event event;
  Describe(local, *event.mutable_finishes_locally());
  Tell(event);
}

void StepAside(const Local& local) {
  llvm::sys::RunInterruptHandlers();
  cc::Event event;
  Describe(local, *event.mutable_steps_aside());
  Send(event);
  Abandon();
}

void Abandon() {
  llvm::sys::RunInterruptHandlers();
  _exit(EX_SOFTWARE);
}

void Finish(int exit_status) {
  cc::Event event;
  event.set_done(exit_status);
  Send(event);
  _exit(exit_status);
}

}  // namespace kiln::frontend
