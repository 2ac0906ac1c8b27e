#include "server/daemon/dispatch/single_flight.h"

#include <gtest/gtest.h>

#include <future>

#include "tests/unit/daemon/dispatch/workers.h"

namespace kiln {
namespace {

JobResult Compiled(const std::string& label, bool depends_on_names = false) {
  JobResult result = {.response = {}, .depends_on_names = depends_on_names};
  result.response.set_outcome(v1::CompileResponse::COMPILED);
  result.response.set_module_name(label);
  return result;
}

// A call on a thread of its own. If it leads, its work runs until the test ends it.
class Caller {
 public:
  Caller(SingleFlight& flight, Queue& queue, const std::string& input_name = "a")
      : keys_{.unnamed = "job", .named = "job " + input_name},
        ticket_(queue.Admit(claim_, 1).value()),
        call_(std::async(std::launch::async, [this, &flight] {
          const CancelCheck own = [this] {
            return has_left_ ? absl::CancelledError("left") : absl::OkStatus();
          };
          return flight.Run({keys_, claim_, own}, *ticket_, std::bind_front(&Caller::Work, this));
        })) {}

  void AwaitLead() const {
    WaitUntil([this] { return leads_.load(); });
  }
  // Returns once its work has seen that, or has ended because of it.
  void Leave() {
    has_left_ = true;
    const int before = checks_;
    if (leads_) WaitUntil([&] { return checks_ > before + 1 || !leads_; });
  }
  absl::StatusOr<JobResult> End(absl::StatusOr<JobResult> result) {
    end_.set_value(std::move(result));
    return Result();
  }
  absl::StatusOr<JobResult> Result() { return call_.get(); }

 private:
  absl::StatusOr<JobResult> Work(const CancelCheck& anyone_waits) {
    auto end = end_.get_future();
    leads_ = true;
    absl::Status status;
    for (; status.ok() && end.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready;
         ++checks_)
      status = anyone_waits();
    leads_ = false;
    return status.ok() ? end.get() : status;
  }

  const CacheKeys keys_;
  const Claim claim_ = {};
  const std::unique_ptr<Queue::Ticket> ticket_;
  std::atomic<bool> leads_ = false, has_left_ = false;
  std::atomic<int> checks_ = 0;
  std::promise<absl::StatusOr<JobResult>> end_;
  std::future<absl::StatusOr<JobResult>> call_;
};

class SingleFlightTest : public testing::Test {
 protected:
  SingleFlightTest() { leader_.AwaitLead(); }

  void AwaitFollowers(uint32_t count) {
    WaitUntil([&] { return flight_.followers() == count; });
  }

  Queue queue_{TestLimits(1)};
  SingleFlight flight_;
  Caller leader_{flight_, queue_};
};

TEST_F(SingleFlightTest, FollowersGetTheLeadersResultAsAHit) {
  Caller same(flight_, queue_);
  Caller renamed(flight_, queue_, "b");
  AwaitFollowers(2);
  EXPECT_FALSE(leader_.End(Compiled("leader's"))->response.cache_hit());
  for (Caller* follower : {&same, &renamed}) {
    const v1::CompileResponse response = follower->Result()->response;
    EXPECT_EQ(response.module_name(), "leader's");
    EXPECT_TRUE(response.cache_hit());
  }
  EXPECT_EQ(flight_.followers(), 0);
}

TEST_F(SingleFlightTest, AnotherJobAndAnEndedOneAreNotFollowed) {
  const CancelCheck& stays = NeverCancelled().check_cancelled;
  EXPECT_FALSE(flight_.Follow({{"other", "other a"}, {}, stays})->has_value());
  EXPECT_TRUE(leader_.End(Compiled("")).ok());
  EXPECT_FALSE(flight_.Follow({{"job", "job a"}, {}, stays})->has_value());
}

TEST_F(SingleFlightTest, AResultThatHoldsNamesIsOnlyForThoseNames) {
  Caller same(flight_, queue_);
  Caller renamed(flight_, queue_, "b");
  AwaitFollowers(2);
  EXPECT_TRUE(leader_.End(Compiled("a", /*depends_on_names=*/true)).ok());
  EXPECT_EQ(same.Result()->response.module_name(), "a");
  EXPECT_EQ(renamed.End(Compiled("b"))->response.module_name(), "b");
}

TEST_F(SingleFlightTest, AJobGoesOnUntilItsLastCallerLeaves) {
  Caller follower(flight_, queue_);
  AwaitFollowers(1);
  leader_.Leave();
  EXPECT_EQ(flight_.followers(), 1);
  leader_.AwaitLead();
  follower.Leave();
  EXPECT_TRUE(absl::IsCancelled(follower.Result().status()));
  EXPECT_TRUE(absl::IsCancelled(leader_.Result().status()));
}

TEST_F(SingleFlightTest, AFollowerTakesOverFromALeaderThatFails) {
  Caller follower(flight_, queue_);
  AwaitFollowers(1);
  EXPECT_FALSE(leader_.End(absl::UnavailableError("lost its place")).ok());
  EXPECT_EQ(follower.End(Compiled("its own"))->response.module_name(), "its own");
}

}  // namespace
}  // namespace kiln
