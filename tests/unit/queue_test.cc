#include "server/pool/queue.h"

#include <gtest/gtest.h>

#include <future>

#include "proto/common/wire.h"

namespace kiln {
namespace {

v1::Limits LimitsOf(uint32_t workers, uint32_t jobs, uint64_t bytes) {
  v1::Limits limits;
  limits.set_workers(workers);
  limits.set_queue_jobs(jobs);
  limits.set_queue_bytes(bytes);
  return limits;
}

std::string Reason(const absl::Status& status) {
  return std::string(status.GetPayload(wire::kReasonTrailer).value_or(absl::Cord()));
}

absl::Status GiveUp() { return absl::CancelledError(""); }

TEST(QueueTest, IsBoundedInJobs) {
  Queue queue(LimitsOf(1, 1, 100));
  auto first = queue.Admit(1).value();
  const auto second = queue.Admit(1).value();
  EXPECT_EQ(Reason(queue.Admit(1).status()), wire::kQueueFull);
  first.reset();
  EXPECT_TRUE(queue.Admit(1).ok());
}

TEST(QueueTest, IsBoundedInBytesButTakesAnyOneJob) {
  Queue queue(LimitsOf(4, 4, 100));
  EXPECT_TRUE(queue.Admit(1000).ok());
  const auto first = queue.Admit(60).value();
  EXPECT_TRUE(queue.Admit(40).ok());
  EXPECT_EQ(Reason(queue.Admit(41).status()), wire::kQueueFull);
}

TEST(QueueTest, GivesTurnsInOrderAndSkipsThoseWhoLeft) {
  Queue queue(LimitsOf(1, 8, 100));
  auto running = queue.Admit(1).value();
  ASSERT_TRUE(running->AwaitTurn(GiveUp).ok());
  EXPECT_TRUE(absl::IsCancelled(queue.Admit(1).value()->AwaitTurn(GiveUp)));

  std::vector<int> order;
  std::vector<std::future<void>> waiters;
  for (int i = 0; i < 3; ++i) {
    // Patience is first asked once the job is in line.
    auto in_line = std::make_shared<std::promise<void>>();
    std::future<void> joined = in_line->get_future();
    waiters.push_back(std::async(std::launch::async, [&, i, in_line]() mutable {
      const auto ticket = queue.Admit(1).value();
      const absl::Status turn = ticket->AwaitTurn([&] {
        if (in_line) std::exchange(in_line, nullptr)->set_value();
        return absl::OkStatus();
      });
      if (turn.ok()) order.push_back(i);
    }));
    joined.wait();
  }
  EXPECT_EQ(queue.load().queued, 3);
  running.reset();
  waiters.clear();
  EXPECT_EQ(order, (std::vector{0, 1, 2}));
  EXPECT_EQ(queue.load().running, 0);
}

TEST(QueueTest, IsIdleOnlyWhenEmpty) {
  Queue queue(LimitsOf(1, 1, 100));
  auto uploading = queue.Admit(1).value();
  EXPECT_FALSE(queue.CloseIfIdleFor({}));
  EXPECT_FALSE(queue.AwaitEmpty({}));
  uploading.reset();
  EXPECT_FALSE(queue.CloseIfIdleFor(std::chrono::hours(1)));
  EXPECT_TRUE(queue.CloseIfIdleFor({}));
  EXPECT_EQ(Reason(queue.Admit(1).status()), wire::kDraining);
}

}  // namespace
}  // namespace kiln
