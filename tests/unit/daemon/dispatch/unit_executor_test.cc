#include "server/daemon/dispatch/unit_executor.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "server/daemon/dispatch/unit_settings.h"
#include "server/job/job.h"
#include "tests/unit/daemon/dispatch/workers.h"

namespace kiln {
namespace {

using testing::ElementsAre;

// Each kernel is a unit that needs no other's result. The last one's object is padded to `padding`.
std::string Kernels(int count, int padding = 256) {
  std::string text = "target triple = \"amdgcn-amd-amdhsa\"\n";
  for (int i = 1; i <= count; ++i) {
    absl::StrAppend(&text, "define amdgpu_kernel void @k", i, "() align ",
                    i == count ? padding : 256, " { ret void }\n");
  }
  return text;
}

// A job whose units a real planner has asked for.
class Job {
 public:
  Job(uint32_t workers, const std::string& module)
      : pool_(StartPool(TestLimits(workers))), queue_(TestLimits(workers)) {
    v1::CompileRequest request = RequestFor(module);
    request.mutable_target()->set_cpu("gfx90a");
    EXPECT_TRUE(CheckRequest(request, TestLimits(workers)).ok());
    const auto planner = pool_->TakeFork(pool_->NextDeadline(), NeverCancelled()).value();
    planner->Assign(worker::Assignment::PLANNER, request);
    const worker::JobEvent event = planner->Receive().value();
    EXPECT_TRUE(event.has_requests()) << event.DebugString();
    plan_ = event.requests();
    settings_ = SettingsOf(request);
    executor_ = std::make_unique<UnitExecutor>(*pool_, *ticket_, worker::Assignment::UNITS,
                                               settings_, pool_->NextDeadline());
  }

  std::vector<UnitExecutor::Task> Tasks() const {
    std::vector<UnitExecutor::Task> tasks;
    for (const worker::Unit& unit : plan_.units()) {
      UnitExecutor::Task& task = tasks.emplace_back(tasks.size(), unit);
      task.parts.emplace_back(0, &plan_.parts(0));
      for (const uint32_t part : unit.parts())
        task.parts.emplace_back(part, &plan_.parts(static_cast<int>(part)));
    }
    return tasks;
  }

  // Until every task has ended, or one has failed.
  UnitExecutor::Progress Run(const std::vector<UnitExecutor::Task>& tasks) {
    executor_->Add(tasks);
    UnitExecutor::Progress all;
    while (all.results.size() + all.over_limit.size() < tasks.size() && !all.failure) {
      UnitExecutor::Progress more = executor_->Take(std::chrono::seconds(1));
      std::ranges::move(more.results, std::back_inserter(all.results));
      std::ranges::move(more.over_limit, std::back_inserter(all.over_limit));
      all.failure = std::move(more.failure);
    }
    return all;
  }

  Queue& queue() { return queue_; }
  std::unique_ptr<UnitExecutor>& executor() { return executor_; }

 private:
  const std::unique_ptr<Pool> pool_;
  Queue queue_;
  const std::unique_ptr<Queue::Ticket> ticket_ = queue_.Admit({}, 1).value();
  const Queue::Turn own_turn_ = ticket_->TakeTurn(absl::OkStatus).value();
  worker::UnitRequests plan_;
  v1::CompileRequest settings_;
  std::unique_ptr<UnitExecutor> executor_;
};

TEST(UnitExecutorTest, EachUnitHasOneResultWhateverTheWorkers) {
  Job alone(1, Kernels(40));
  Job crowd(3, Kernels(40));
  const auto expected = alone.Run(alone.Tasks()).results;
  ASSERT_GE(expected.size(), 40);
  EXPECT_THAT(crowd.Run(crowd.Tasks()).results, testing::UnorderedElementsAreArray(expected));
}

TEST(UnitExecutorTest, TheMostUrgentGoesFirst) {
  Job job(1, Kernels(3));
  std::vector<UnitExecutor::Task> tasks = job.Tasks();
  tasks.resize(3);
  for (const auto& [number, urgency] : {std::pair(0, 5), {1, 1}, {2, 9}})
    tasks[number].unit.set_urgency(urgency);
  using testing::Key;
  EXPECT_THAT(job.Run(tasks).results, ElementsAre(Key(2), Key(0), Key(1)));
}

TEST(UnitExecutorTest, TheJobsOwnTurnIsEnough) {
  Job job(2, Kernels(20));
  const auto other = job.queue().Admit({}, 1).value();
  const Queue::Turn last_turn = other->TakeTurn(absl::OkStatus).value();
  EXPECT_EQ(job.Run(job.Tasks()).results.size(), job.Tasks().size());
}

TEST(UnitExecutorTest, ALimitCountsOnlyAgainstTheUnitThatPassesItAlone) {
  Job job(1, Kernels(20, /*padding=*/2 << 20));
  const UnitExecutor::Progress progress = job.Run(job.Tasks());
  EXPECT_THAT(progress.over_limit,
              ElementsAre(testing::Pair(testing::_, v1::CompileResponse::OUTPUT)));
  EXPECT_EQ(progress.results.size(), job.Tasks().size() - 1);
}

TEST(UnitExecutorTest, AUnitThatFailsEndsTheJob) {
  Job job(1, Kernels(2));
  std::vector<UnitExecutor::Task> tasks = job.Tasks();
  tasks.front().unit.set_recipe("\xFF");
  const auto failure = job.Run(tasks).failure.value_or(worker::JobEvent());
  EXPECT_EQ(failure->whole_reason(), "a recipe is malformed");
}

TEST(UnitExecutorTest, EndingEarlyGivesBackEveryTurn) {
  Job job(3, Kernels(1));
  job.executor()->Add(std::vector(100'000, job.Tasks().at(0)));
  WaitUntil([&] { return job.queue().load().running > 1; });
  job.executor().reset();
  EXPECT_EQ(job.queue().load().running, 1);
}

}  // namespace
}  // namespace kiln
