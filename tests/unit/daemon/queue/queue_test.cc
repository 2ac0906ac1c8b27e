#include "server/daemon/queue/queue.h"

#include <gtest/gtest.h>

#include <future>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "proto/common/wire.h"

namespace kiln {
namespace {

constexpr uint64_t kMiB = 1 << 20;

v1::Limits LimitsOf(uint32_t workers, uint32_t jobs, uint64_t bytes, uint64_t memory = kMiB << 20) {
  v1::Limits limits;
  limits.set_workers(workers);
  limits.set_queue_jobs(jobs);
  limits.set_queue_bytes(bytes);
  limits.set_memory_bytes(memory);
  limits.set_job_memory_bytes(memory);
  return limits;
}

// From one letter for each level of the caller's name, and "!" for an interactive job.
Claim ClaimOf(const std::string& text) {
  Claim claim = {.caller = {}, .interactive = text.ends_with('!')};
  for (size_t i = 0; i < text.size() - claim.interactive; ++i) claim.caller[i] = text[i];
  return claim;
}

std::string Reason(const absl::Status& status) {
  return std::string(status.GetPayload(wire::kReasonTrailer).value_or(absl::Cord()));
}

absl::Status GiveUp() { return absl::CancelledError(""); }

// Lines jobs up behind one that has the only worker, and then sees in what order they run.
class Line {
 public:
  explicit Line(uint32_t places) : queue_(LimitsOf(1, places, 1000)) {
    blocker_ = queue_.Admit(ClaimOf("z"), 1).value();
    turn_.emplace(blocker_->TakeTurn(GiveUp).value());
  }

  // Null if the job is turned away. Otherwise it is in line on return.
  Queue::Ticket* Add(const std::string& claim, const std::string& name = "", uint64_t bytes = 1) {
    auto admitted = queue_.Admit(ClaimOf(claim), bytes);
    if (!admitted.ok()) return nullptr;
    Queue::Ticket* ticket = tickets_.emplace_back(*std::move(admitted)).get();
    Wait(*ticket, name.empty() ? claim : name);
    return ticket;
  }

  void Wait(Queue::Ticket& ticket, const std::string& name) {
    // CancelCheck is first asked once the job is in line.
    auto in_line = std::make_shared<std::promise<void>>();
    std::future<void> joined = in_line->get_future();
    waiters_.push_back(std::async(std::launch::async, [this, &ticket, name, in_line]() mutable {
      const auto turn = ticket.TakeTurn([&] {
        if (in_line) std::exchange(in_line, nullptr)->set_value();
        return absl::OkStatus();
      });
      if (turn.ok()) {
        order_ += name + " ";
      } else {
        EXPECT_EQ(Reason(turn.status()), wire::kQueueFull);
      }
    }));
    joined.wait();
  }

  std::string Run() {
    turn_.reset();
    waiters_.clear();
    EXPECT_EQ(queue_.load().running + queue_.load().queued + queue_.load().reserved_memory, 0);
    return std::string(absl::StripTrailingAsciiWhitespace(order_));
  }

 private:
  Queue queue_;
  std::unique_ptr<Queue::Ticket> blocker_;
  std::vector<std::unique_ptr<Queue::Ticket>> tickets_;
  std::string order_;
  std::vector<std::future<void>> waiters_;
  std::optional<Queue::Turn> turn_;
};

TEST(QueueTest, IsBoundedInJobs) {
  Queue queue(LimitsOf(1, 1, 100));
  auto first = queue.Admit({}, 1).value();
  const auto second = queue.Admit({}, 1).value();
  EXPECT_EQ(Reason(queue.Admit({}, 1).status()), wire::kQueueFull);
  first.reset();
  EXPECT_TRUE(queue.Admit({}, 1).ok());
}

TEST(QueueTest, IsBoundedInBytesButTakesAnyOneJob) {
  Queue queue(LimitsOf(4, 4, 100));
  EXPECT_TRUE(queue.Admit({}, 1000).ok());
  const auto first = queue.Admit({}, 60).value();
  EXPECT_TRUE(queue.Admit({}, 40).ok());
  EXPECT_EQ(Reason(queue.Admit({}, 41).status()), wire::kQueueFull);
}

TEST(QueueTest, GivesOneCallersTurnsInOrderAndSkipsThoseWhoLeft) {
  Line line(8);
  line.Add("a", "1");
  EXPECT_TRUE(absl::IsCancelled(line.Add("a", "2")->TakeTurn(GiveUp).status()));
  line.Add("a", "3");
  EXPECT_EQ(line.Run(), "1 2 3");
}

TEST(QueueTest, SharesTurnsAndPlaces) {
  constexpr struct {
    const char* name;
    uint32_t places;
    const char* arrivals;
    const char* order;
  } kCases[] = {
      {"callers take turns", 9, "a a a b b c", "a b c a b a"},
      {"more users gain a token nothing", 9, "aa ab ac b b", "aa b ab b ac"},
      {"more processes gain a user nothing", 9, "aaa aab aac ab ab", "aaa ab aab ab aac"},
      {"interactive jobs go first", 9, "a b a! c!", "a! c! b a"},
      {"but not for ever", 12, "b a! a! a! a! a! a! a! a! a!", "a! a! a! a! a! a! a! a! b a!"},
      {"a full queue refuses its own filler", 2, "a a a", "a a"},
      {"and a caller with as many", 2, "a b b c", "a b"},
      {"but has room for another caller", 4, "a a a a b b b", "a b a b"},
      {"and for an interactive job", 2, "aaa aab aac!", "aac! aaa"},
      {"which cannot take every place", 5, "a a a a a b! b! b! b!", "b! b! b! a a"},
      {"nor keep them", 5, "b! b! b! b! b! a", "b! b! b! b! a"},
  };
  for (const auto& [name, places, arrivals, order] : kCases) {
    Line line(places);
    for (const absl::string_view claim : absl::StrSplit(arrivals, ' '))
      line.Add(std::string(claim));
    EXPECT_EQ(line.Run(), order) << name;
  }
}

TEST(QueueTest, MakesRoomInBytesToo) {
  Line line(9);
  for (int i = 0; i < 3; ++i) line.Add("a", "", 300);
  EXPECT_EQ(line.Add("b", "", 1001), nullptr);
  EXPECT_NE(line.Add("b", "", 600), nullptr);
  EXPECT_EQ(line.Run(), "a b");
}

TEST(QueueTest, AJobOfManyTurnsSharesThemWithOtherCallers) {
  Line line(9);
  Queue::Ticket& large = *line.Add("a");
  line.Wait(large, "a");
  line.Wait(large, "a");
  line.Add("b");
  EXPECT_EQ(line.Run(), "a b a a");
}

TEST(QueueTest, AFollowerLendsItsClaim) {
  Line line(9);
  line.Add("a", "1");
  line.Add("a", "2");
  line.Add("a", "for-b")->AlsoServe(ClaimOf("b"));
  line.Add("a", "urgent")->AlsoServe(ClaimOf("c!"));
  EXPECT_EQ(line.Run(), "urgent 1 for-b 2");
}

TEST(QueueTest, AJobWaitsForMemoryUnlessItIsAlone) {
  Queue queue(LimitsOf(4, 4, 100 * kMiB, 1024 * kMiB));
  const auto small = queue.Admit({}, 1000).value();
  const auto large = queue.Admit({}, 50 * kMiB).value();
  {
    const auto first = small->TakeTurn(GiveUp);
    EXPECT_TRUE(first.ok() && small->TakeTurn(GiveUp).ok());
    EXPECT_TRUE(absl::IsCancelled(large->TakeTurn(GiveUp).status()));
  }
  const auto alone = large->TakeTurn(GiveUp);
  EXPECT_TRUE(alone.ok());
  EXPECT_TRUE(absl::IsCancelled(small->TakeTurn(GiveUp).status()));
}

TEST(QueueTest, OneCallerCannotTakeEveryCallOrHoldAllMemory) {
  Queue queue(LimitsOf(1, 1, 100));
  std::vector<Queue::Lease> leases;
  const auto enter_until_refused = [&](const char* caller) {
    const size_t before = leases.size();
    while (true) {
      auto entry = queue.Enter({caller});
      if (!entry.ok()) return leases.size() - before;
      leases.push_back(*std::move(entry));
    }
  };
  EXPECT_GT(enter_until_refused("a"), 1000);
  EXPECT_GT(enter_until_refused("b"), 1000);
  EXPECT_EQ(enter_until_refused("c"), 0);
  EXPECT_EQ(leases.size(), queue.max_calls());

  leases.push_back(queue.Hold({"a"}, 101).value());
  EXPECT_EQ(Reason(queue.Hold({"a"}, 1).status()), wire::kQueueFull);
  EXPECT_TRUE(queue.Hold({"b"}, 1).ok());
  // New work is refused, and never work that is done.
  EXPECT_EQ(Reason(queue.Admit(ClaimOf("a"), 1).status()), wire::kQueueFull);
  leases.push_back(queue.HoldAnyway({"a"}, 1));
  EXPECT_EQ(queue.load().bytes, 102);
  EXPECT_FALSE(queue.AwaitEmpty({}));
  leases.clear();
  EXPECT_TRUE(queue.AwaitEmpty({}) && queue.Enter({"a"}).ok() && queue.Hold({"a"}, 1).ok());
}

TEST(QueueTest, DisplacesNobodyUnlessThatMakesRoom) {
  for (const char* newcomer : {"b", "b!"}) {
    Queue queue(LimitsOf(1, 10, 1000));
    const auto running = queue.Admit(ClaimOf("a"), 700).value();
    const Queue::Turn turn = running->TakeTurn(GiveUp).value();
    std::vector<std::unique_ptr<Queue::Ticket>> waiting(6);
    for (auto& ticket : waiting) ticket = queue.Admit(ClaimOf("a"), 10).value();
    const auto with_a_place = [&] {
      return std::ranges::count_if(waiting, [](const auto& job) { return job->CheckPlace().ok(); });
    };

    EXPECT_EQ(Reason(queue.Admit(ClaimOf(newcomer), 600).status()), wire::kQueueFull);
    EXPECT_EQ(with_a_place(), 6);
    EXPECT_EQ(queue.load().bytes, 760);
    EXPECT_TRUE(queue.Admit(ClaimOf(newcomer), 260).ok());
    EXPECT_EQ(with_a_place(), 4);
    EXPECT_EQ(queue.load().queued, 4);
  }
}

TEST(QueueTest, ADrainWaitsForACallThatHasNoPlace) {
  Queue queue(LimitsOf(1, 1, 100));
  std::optional<Queue::Lease> call(queue.Enter({"a"}).value());
  queue.Close();
  EXPECT_FALSE(queue.AwaitEmpty({}));
  call.reset();
  EXPECT_TRUE(queue.AwaitEmpty({}));
}

TEST(QueueTest, IsIdleOnlyWhenEmpty) {
  Queue queue(LimitsOf(1, 1, 100));
  auto uploading = queue.Admit({}, 1).value();
  EXPECT_FALSE(queue.CloseIfIdleFor({}));
  EXPECT_FALSE(queue.AwaitEmpty({}));
  uploading.reset();
  EXPECT_FALSE(queue.CloseIfIdleFor(std::chrono::hours(1)));
  EXPECT_TRUE(queue.CloseIfIdleFor({}));
  EXPECT_EQ(Reason(queue.Admit({}, 1).status()), wire::kDraining);
}

TEST(QueueTest, UnitsCountAsMemoryAndOnlyTheFirstJobMayPassTheBound) {
  Queue queue(LimitsOf(/*workers=*/4, /*jobs=*/4, /*bytes=*/500 * kMiB, /*memory=*/1000 * kMiB));
  const auto first = queue.Admit(ClaimOf("a"), 1).value();
  const auto second = queue.Admit(ClaimOf("b"), 1).value();
  const Queue::Turn turn = first->TakeTurn(GiveUp).value();

  EXPECT_TRUE(first->HoldUnits(300 * kMiB).ok());
  EXPECT_TRUE(second->HoldUnits(200 * kMiB).ok());
  EXPECT_EQ(queue.load().bytes, 500 * kMiB + 2);
  EXPECT_EQ(Reason(second->HoldUnits(201 * kMiB)), wire::kQueueFull);
  EXPECT_TRUE(second->HoldUnits(0).ok());

  EXPECT_TRUE(first->HoldUnits(700 * kMiB).ok());
  EXPECT_FALSE(second->TakeTurn(GiveUp).ok());
  EXPECT_TRUE(first->HoldUnits(0).ok());
  EXPECT_TRUE(second->TakeTurn(GiveUp).ok());
}

}  // namespace
}  // namespace kiln
