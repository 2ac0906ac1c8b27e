#include "server/worker/process/sandbox.h"

#include <fcntl.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <memory>

#include "proto/common/status.h"
#include "server/job/outcome.h"

namespace kiln {
namespace {

constexpr int kAllowed[] = {
    // Memory. qsort asks sysinfo how much there is.
    SCMP_SYS(brk), SCMP_SYS(munmap), SCMP_SYS(mremap), SCMP_SYS(futex), SCMP_SYS(sysinfo),
    // The job's socket, and files in memory for standard error and the hsaco link.
    SCMP_SYS(recvfrom), SCMP_SYS(sendto), SCMP_SYS(poll), SCMP_SYS(ppoll), SCMP_SYS(memfd_create),
    SCMP_SYS(read), SCMP_SYS(pread64), SCMP_SYS(write), SCMP_SYS(lseek), SCMP_SYS(dup),
    SCMP_SYS(dup2), SCMP_SYS(dup3), SCMP_SYS(writev), SCMP_SYS(fstat), SCMP_SYS(close),
    // The process's own signals, clocks and exit.
    SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(getpid),
    SCMP_SYS(gettid), SCMP_SYS(getrusage), SCMP_SYS(clock_gettime), SCMP_SYS(restart_syscall),
    SCMP_SYS(exit_group)};

absl::Status Lower(int resource, rlim_t value) {
  rlimit limit = {};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max =
      std::min(value, resource == RLIMIT_AS ? limit.rlim_cur : limit.rlim_max);
  if (setrlimit(resource, &limit) == 0) return absl::OkStatus();
  return SystemError(absl::StatusCode::kInternal, "cannot set a resource limit");
}

absl::Status LimitResources(const v1::Limits& limits) {
  uint64_t mapped_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages;
  RETURN_IF_ERROR(Lower(RLIMIT_AS, mapped_pages * getpagesize() + limits.job_memory_bytes()));
  RETURN_IF_ERROR(Lower(RLIMIT_STACK, kJobStackBytes));
  // Files in memory are outside the address space.
  RETURN_IF_ERROR(Lower(RLIMIT_FSIZE, limits.max_output_bytes()));
  RETURN_IF_ERROR(Lower(RLIMIT_NOFILE, 10));
  return Lower(RLIMIT_CORE, 0);
}

absl::Status FilterSystemCalls() {
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(
      seccomp_init(SCMP_ACT_ERRNO(EPERM)), seccomp_release);
  int error = filter ? 0 : -ENOMEM;
  const auto allow = [&](int call, auto... conditions) {
    if (error != 0) return;
    error =
        seccomp_rule_add(filter.get(), SCMP_ACT_ALLOW, call, sizeof...(conditions), conditions...);
  };
  for (const int call : kAllowed) allow(call);
  const scmp_arg_cmp not_code = {2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0};
  allow(SCMP_SYS(mmap), not_code);
  allow(SCMP_SYS(mprotect), not_code);
  for (const scmp_datum_t advice : {MADV_DONTNEED, MADV_HUGEPAGE})
    allow(SCMP_SYS(madvise), scmp_arg_cmp{2, SCMP_CMP_EQ, advice, 0});
  // glibc's fstat. The filter cannot see the path, so a job that was taken over could stat one.
  allow(SCMP_SYS(newfstatat), scmp_arg_cmp{3, SCMP_CMP_EQ, AT_EMPTY_PATH, 0});
  // abort.
  allow(SCMP_SYS(tgkill), scmp_arg_cmp{0, SCMP_CMP_EQ, static_cast<scmp_datum_t>(getpid()), 0});
  // Older kernels otherwise slow every filtered process with a speculation barrier.
  if (error == 0) seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_SSB, 1);
  if (error == 0) error = seccomp_load(filter.get());
  if (error == 0) return absl::OkStatus();
  return SystemError(absl::StatusCode::kInternal,
                     "cannot confine jobs; the kernel or container must allow seccomp filters",
                     -error);
}

}  // namespace

absl::Status EnterSandbox(const v1::Limits& limits) {
  RETURN_IF_ERROR(LimitResources(limits));
  return FilterSystemCalls();
}

}  // namespace kiln
