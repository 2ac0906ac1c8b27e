// Runs a command's -cc1 jobs as the driver asks for them, one after another.
//
// A lone job runs in this process, and each of several in a fork. Those for the service are started
// early, such as one for each GPU, but they print and write in the driver's order.
#pragma once

#include <map>
#include <vector>

#include "client/driver/front_end.pb.h"
#include "client/kiln-frontend/plan.h"
#include "proto/common/unique_fd.h"

namespace kiln::frontend {

class JobRunner {
 public:
  JobRunner(const cc::Start& start, Plan& plan, std::vector<Job>& jobs)
      : start_(start), plan_(plan), jobs_(jobs) {}
  // Ends the jobs that the driver never came to.
  ~JobRunner();

  // `words` is a job's program and its arguments. Returns its exit status.
  int Run(Words words);

 private:
  struct Fork {
    pid_t pid;
    // Its turn comes with a write to this.
    UniqueFd turn;
    UniqueFd messages;
    UniqueFd output;
  };

  bool MayStartEarly(const Job& job) const;
  void Start(size_t number);

  const cc::Start& start_;
  Plan& plan_;
  std::vector<Job>& jobs_;
  std::map<size_t, Fork> forks_;
};

}  // namespace kiln::frontend
