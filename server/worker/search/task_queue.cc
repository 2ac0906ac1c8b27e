#include "server/worker/search/task_queue.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/ErrorHandling.h"

namespace kiln::search {

TaskQueue::TaskQueue(const Prelude& prelude, UnitExchange exchange)
    : exchange_(std::move(exchange)) {
  requests_.add_parts(prelude.SerializeAsString());
}

TaskQueue::Number TaskQueue::Submit(Task::Kind kind, std::string part) {
  Task task;
  task.set_kind(kind);
  findings_.emplace_back();
  worker::Unit& unit = *requests_.add_units();
  task.SerializeToString(unit.mutable_recipe());
  unit.add_parts(findings_.size());
  // The longest go first, so that the workers finish together.
  unit.set_urgency(part.size());
  requests_.add_parts(std::move(part));
  return findings_.size() - 1;
}

void TaskQueue::Send() { Exchange(/*waits=*/false); }

const Finding& TaskQueue::Await(Number task) {
  const std::optional<Finding>& finding = findings_.at(task);
  while (!finding) Exchange(/*waits=*/true);
  return *finding;
}

void TaskQueue::Exchange(bool waits) {
  requests_.set_no_wait(!waits);
  requests_.set_units_to_come(expected_);
  const worker::UnitResults ready = exchange_(std::exchange(requests_, {}));
  for (const auto& [number, bytes] : llvm::zip_equal(ready.units(), ready.results())) {
    if (!findings_.at(number).emplace().ParseFromString(bytes))
      llvm::reportFatalInternalError("a finding is malformed");
  }
}

}  // namespace kiln::search
