// The units of incremental compiles, in memory and on disk.

#include <gtest/gtest.h>

#include <future>

#include "server/daemon/cache/result_cache.h"
#include "server/daemon/cache/signed_entry.h"

namespace kiln {
namespace {

constexpr std::chrono::minutes kLong{1};

CachedValue Value(const std::string& text) { return std::make_shared<const std::string>(text); }

// The values in a row, with "-" for a miss.
std::string Joined(const std::vector<CachedValue>& values) {
  std::string text;
  for (const CachedValue& value : values) text += value != nullptr ? *value : "-";
  return text;
}

class UnitsTest : public testing::Test {
 protected:
  ~UnitsTest() override {
    cache_.reset();
    std::filesystem::remove_all(folder_);
  }

  // As a daemon that starts on the same folder.
  ResultCache& Restart(const std::string& salt = "", const std::string& identity = "") {
    if (cache_ != nullptr) cache_->Flush(kLong);
    CacheOptions options;
    options.folder = folder_;
    options.max_bytes = options.max_memory_bytes = 1 << 20;
    options.salt = salt;
    v1::Capabilities capabilities;
    capabilities.set_compiler_identity(identity);
    capabilities.mutable_limits()->set_max_output_bytes(1 << 20);
    cache_ = std::make_unique<ResultCache>(options, capabilities, [](const std::string&) {});
    return *cache_;
  }

  std::string Find(const std::vector<CacheKey>& keys) { return Joined(cache_->FindUnits(keys)); }

 private:
  const std::filesystem::path folder_ = testing::TempDir() + "units-" + std::to_string(getpid());
  std::unique_ptr<ResultCache> cache_;
};

TEST_F(UnitsTest, OutliveTheDaemonAndACheckUnderAnyKey) {
  const CacheKey odd("../\0", 4);
  Restart().InsertUnits({{"a", "1"}, {odd, "2"}, {"empty", ""}}, /*may_write=*/true);
  EXPECT_EQ(Find({odd, "b", "a", "empty", "a"}), "2-11");
  ResultCache& cache = Restart();
  EXPECT_EQ(cache.Check().entries(), 3);
  for (const auto tier : {ResultCache::kDisk, ResultCache::kMemory}) {
    EXPECT_EQ(Find({odd, "b", "a", "empty"}), "2-1");
    EXPECT_EQ(cache.look_ups(ResultCache::kUnit, tier, /*hit=*/true), 3);
  }
}

TEST_F(UnitsTest, MissUnderAnotherSaltOrCompiler) {
  Restart().InsertUnits({{"a", "1"}}, /*may_write=*/true);
  Restart("salt");
  EXPECT_EQ(Find({"a"}), "-");
  Restart("", "compiler");
  EXPECT_EQ(Find({"a"}), "-");
}

TEST_F(UnitsTest, OfAReadOnlyCallerAreNotKept) {
  ResultCache& cache = Restart();
  cache.InsertUnits({{"a", "1"}}, /*may_write=*/true);
  cache.InsertUnits({{"a", "2"}, {"b", "2"}}, /*may_write=*/false);
  EXPECT_EQ(Find({"a", "b"}), "1-");
  Restart();
  EXPECT_EQ(Find({"a", "b"}), "1-");
}

TEST_F(UnitsTest, GoFromEveryTierOnAMismatchOrAClear) {
  ResultCache& cache = Restart();
  cache.InsertUnits({{"a", "1"}, {"b", "2"}}, /*may_write=*/true);
  EXPECT_FALSE(cache.VerifyUnit("a", "1", "9"));
  EXPECT_TRUE(cache.VerifyUnit("b", "2", "2"));
  EXPECT_EQ(Find({"a", "b"}), "-2");
  EXPECT_EQ(cache.Stats().verified_hits(), 2);
  EXPECT_EQ(cache.Stats().verify_mismatches(), 1);
  cache.InsertUnits({{"c", "3"}}, /*may_write=*/true);
  ASSERT_TRUE(cache.Clear().ok());
  cache.Flush(kLong);
  EXPECT_EQ(Find({"a", "b", "c"}), "---");
}

TEST(MemoryStoreTest, DropsTheLeastRecentlyUsedAndWhatCouldNeverFit) {
  const auto large = [](char letter) { return Value(std::string(1000, letter)); };
  MemoryStore store(4000);
  store.Insert({{"a", large('a')}, {"b", large('b')}, {"c", large('c')}});
  store.Find(std::vector<CacheKey>{"a"});
  store.Insert({{"d", large('d')}, {"d", large('e')}, {"huge", Value(std::string(4000, 'h'))}});
  std::string kept;
  for (const CachedValue& value : store.Find(std::vector<CacheKey>{"a", "b", "c", "d", "huge"}))
    kept += value != nullptr ? value->front() : '-';
  EXPECT_EQ(kept, "a-ce-");
  EXPECT_LE(store.bytes(), 4000);
}

TEST(WriteBehindTest, BoundsItsBacklogButNeverDropsARemoval) {
  std::promise<void> go_on;
  std::string written;
  WriteBehind writer(2500,
                     [&, wait = go_on.get_future().share()](std::span<const KeyedValue> batch) {
                       wait.wait();
                       for (const KeyedValue& write : batch) written += write.key;
                       return true;
                     });
  for (const char* key : {"a", "b", "c"}) writer.Add({{key, Value(std::string(1100, 'v'))}});
  writer.Add({{std::string(500, 'r'), nullptr}});
  go_on.set_value();
  writer.Flush(std::chrono::steady_clock::now() + kLong);
  EXPECT_EQ(written, "ab" + std::string(500, 'r'));
  EXPECT_EQ(writer.dropped(), 1);
}

TEST(WriteBehindTest, AFailureDropsOnlyItsBatchAndARemovalIsTriedAgain) {
  int batches = 0;
  std::string written;
  WriteBehind writer(2500, [&](std::span<const KeyedValue> batch) {
    if (++batches <= 2) return false;
    for (const KeyedValue& write : batch) written += write.key;
    return true;
  });
  writer.Add({{"a", Value("v")}, {"r", nullptr}, {"b", Value("v")}});
  EXPECT_TRUE(writer.Flush(std::chrono::steady_clock::now() + kLong));
  EXPECT_EQ(written, "br");
  EXPECT_EQ(writer.dropped(), 1);
}

TEST(SignedEntryTest, EveryChangeIsNoticed) {
  const std::string signed_entry = SignEntry("secret", "key", "entry");
  EXPECT_EQ(CheckSignature("secret", "key", signed_entry), "entry");
  EXPECT_FALSE(CheckSignature("secreT", "key", signed_entry));
  EXPECT_FALSE(CheckSignature("secret", "keY", signed_entry));
  EXPECT_FALSE(CheckSignature("secret", "key", signed_entry + "!"));
  for (size_t bit = 0; bit < signed_entry.size() * 8; ++bit) {
    std::string flipped = signed_entry;
    flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ 1 << bit % 8);
    EXPECT_FALSE(CheckSignature("secret", "key", flipped)) << bit;
    EXPECT_FALSE(CheckSignature("secret", "key", signed_entry.substr(0, bit / 8))) << bit;
  }
}

}  // namespace
}  // namespace kiln
