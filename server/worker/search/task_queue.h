// The searcher's side of its exchange with the daemon.
#pragma once

#include <deque>
#include <optional>

#include "server/job/exchange.h"
#include "server/worker/search/tasks.pb.h"

namespace kiln::search {

class TaskQueue {
 public:
  using Number = uint32_t;

  TaskQueue(const Prelude& prelude, UnitExchange exchange);

  Number Submit(Task::Kind kind, std::string part);
  // For the progress bar: about how many more will be submitted.
  void Expect(uint32_t tasks) { expected_ = tasks; }
  // Has the daemon start on what was submitted, which Await does too.
  void Send();
  // The finding lives as long as the queue.
  const Finding& Await(Number task);

 private:
  void Exchange(bool waits);

  const UnitExchange exchange_;
  worker::UnitRequests requests_;
  uint32_t expected_ = 0;
  std::deque<std::optional<Finding>> findings_;
};

}  // namespace kiln::search
