#include "server/daemon/dispatch/dispatcher.h"

#include <gtest/gtest.h>

#include <future>

#include "proto/common/digest.h"
#include "tests/unit/daemon/dispatch/workers.h"

namespace kiln {
namespace {

constexpr char kModule[] = R"(
  source_filename = "m.c"
  target triple = "riscv64-unknown-linux-gnu"
  define i32 @one() { ret i32 1 }
  define i32 @two() { ret i32 2 })";

Origin From(const std::string& name, Role role = Role::kReadWrite) {
  return {.request_id = "id", .caller = {name}, .user = "", .unit_scope = name, .role = role};
}

v1::CompileRequest DigestAlone() {
  v1::CompileRequest request = RequestFor(kModule);
  request.mutable_inputs(0)->clear_data();
  *request.mutable_inputs(0)->mutable_digest() = DigestOf(kModule);
  return request;
}

class DispatcherTest : public testing::Test {
 protected:
  absl::StatusOr<v1::CompileResponse> Compile(v1::CompileRequest request,
                                              const Origin& origin = From("alice"),
                                              const std::string& uploaded = kModule) {
    const auto upload = [&](const std::vector<int>& missing, v1::CompileRequest& incomplete,
                            const CancelCheck&) {
      for (const int input : missing) incomplete.mutable_inputs(input)->set_data(uploaded);
      uploads_ += std::ssize(missing);
      return absl::OkStatus();
    };
    return dispatcher_.Compile(request, origin, upload, NeverCancelled());
  }

  CacheOptions Options() const {
    CacheOptions options;
    options.folder = folder_;
    options.max_bytes = options.max_memory_bytes = 1 << 24;
    return options;
  }

  const std::filesystem::path folder_ = testing::TempDir() + "dispatch-" + std::to_string(getpid());
  // After the cache has gone, whose threads may still write there.
  const std::shared_ptr<void> removal_{nullptr,
                                       [this](void*) { std::filesystem::remove_all(folder_); }};
  const std::unique_ptr<Pool> pool_ = StartPool(TestLimits(1));
  Queue queue_{TestLimits(1)};
  ResultCache cache_{Options(), pool_->capabilities(), [](const std::string&) {}};
  Dispatcher dispatcher_{*pool_, queue_, &cache_};
  std::atomic<int64_t> uploads_ = 0;
};

TEST_F(DispatcherTest, OnlyAMissIsUploaded) {
  const v1::CompileResponse miss = Compile(DigestAlone()).value();
  const v1::CompileResponse hit = Compile(DigestAlone(), From("bob")).value();
  EXPECT_EQ(uploads_, 1);
  EXPECT_FALSE(miss.cache_hit());
  EXPECT_TRUE(hit.cache_hit());
  EXPECT_EQ(hit.outputs(0).data(), miss.outputs(0).data());
}

TEST_F(DispatcherTest, AnUploadThatIsNotItsDigestIsNeverStored) {
  std::string other = kModule;
  other.replace(other.find("i32 1"), 5, "i32 3");
  EXPECT_TRUE(absl::IsInvalidArgument(Compile(DigestAlone(), From("bob"), other).status()));
  EXPECT_FALSE(Compile(DigestAlone())->cache_hit());
}

TEST_F(DispatcherTest, AReadOnlyCallerHitsButStoresNothing) {
  const Origin reader = From("bob", Role::kReadOnly);
  EXPECT_FALSE(Compile(RequestFor(kModule), reader)->cache_hit());
  EXPECT_FALSE(Compile(RequestFor(kModule))->cache_hit());
  EXPECT_TRUE(Compile(RequestFor(kModule), reader)->cache_hit());
}

TEST_F(DispatcherTest, NoCacheNeitherStoresNorHits) {
  v1::CompileRequest fresh = RequestFor(kModule);
  fresh.set_no_cache(true);
  EXPECT_FALSE(Compile(fresh)->cache_hit());
  EXPECT_FALSE(Compile(RequestFor(kModule))->cache_hit());
  EXPECT_FALSE(Compile(fresh)->cache_hit());
}

TEST_F(DispatcherTest, AHitNeedsNoPlaceInTheQueue) {
  ASSERT_TRUE(Compile(RequestFor(kModule)).ok());
  std::vector<std::unique_ptr<Queue::Ticket>> places;
  while (true) {
    auto place = queue_.Admit({.caller = {"alice"}}, 1);
    if (!place.ok()) break;
    places.push_back(*std::move(place));
  }
  EXPECT_TRUE(Compile(RequestFor(kModule))->cache_hit());
  EXPECT_TRUE(absl::IsUnavailable(Compile(RequestFor(kModule + std::string("\n"))).status()));
}

TEST_F(DispatcherTest, IdenticalJobsShareOneCompile) {
  const auto busy = queue_.Admit({}, 1).value();
  std::optional<Queue::Turn> only_worker(busy->TakeTurn(absl::OkStatus).value());
  auto first = std::async(std::launch::async, [&] { return Compile(RequestFor(kModule)); });
  auto second = std::async(std::launch::async, [&] { return Compile(RequestFor(kModule)); });
  WaitUntil([&] { return dispatcher_.followers() == 1; });
  only_worker.reset();
  EXPECT_NE(first.get()->cache_hit(), second.get()->cache_hit());
}

TEST_F(DispatcherTest, IncrementalWorkIsKeptApartByScope) {
  v1::CompileRequest request = RequestFor(kModule);
  request.set_incremental(true);
  ASSERT_GT(Compile(request)->incremental().units(), 1);
  const v1::CompileResponse bobs = Compile(request, From("bob")).value();
  EXPECT_FALSE(bobs.cache_hit());
  EXPECT_EQ(bobs.incremental().reused_units(), 0);
  *request.mutable_inputs(0)->mutable_data() += "\ndefine i32 @three() { ret i32 3 }";
  EXPECT_GT(Compile(request)->incremental().reused_units(), 0);
}

TEST_F(DispatcherTest, AnotherCompilersRequestIsTurnedAwayBeforeItIsChecked) {
  v1::CompileRequest without_inputs;
  EXPECT_TRUE(absl::IsInvalidArgument(Compile(without_inputs).status()));
  without_inputs.set_required_compiler_identity("another");
  EXPECT_TRUE(absl::IsAborted(Compile(without_inputs).status()));
}

}  // namespace
}  // namespace kiln
