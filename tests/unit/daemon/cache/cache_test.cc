#include <google/protobuf/struct.pb.h>
#include <gtest/gtest.h>

#include <set>

#include "server/daemon/cache/entry.h"
#include "server/daemon/cache/key.h"
#include "tests/unit/each_field.h"

namespace kiln {
namespace {

TEST(CacheKeyTest, CoversEveryFieldThatCouldChangeTheResult) {
  v1::CompileRequest request;
  const CacheKeys empty = KeysFor(request, "compiler", "");
  std::set<CacheKey> seen = {empty.unnamed};
  std::set<std::string> uncovered;
  WithEachField(request, [&](const std::string& field) {
    if (!seen.insert(KeysFor(request, "compiler", "").unnamed).second) uncovered.insert(field);
  });
  EXPECT_GT(seen.size(), 40);
  const std::set<std::string> expected = {"kiln.v1.Input.data", "kiln.v1.Input.name",
                                          "kiln.v1.CompileRequest.required_compiler_identity",
                                          "kiln.v1.CompileRequest.no_cache",
                                          "kiln.v1.CompileRequest.priority"};
  EXPECT_EQ(uncovered, expected);
}

TEST(CacheKeyTest, OnlyTheNamedKeyCoversNames) {
  v1::CompileRequest request;
  request.add_inputs()->set_name("a");
  const CacheKeys a = KeysFor(request, "compiler", "");
  request.mutable_inputs(0)->set_name("b");
  const CacheKeys b = KeysFor(request, "compiler", "");
  EXPECT_EQ(a.unnamed, b.unnamed);
  EXPECT_NE(a.named, b.named);
}

TEST(CacheKeyTest, FieldsDoNotRunTogether) {
  const v1::CompileRequest request;
  EXPECT_NE(KeysFor(request, "ab", "").unnamed, KeysFor(request, "a", "b").unnamed);
  v1::CompileRequest one;
  v1::CompileRequest two;
  one.mutable_target()->add_features("+a+b");
  two.mutable_target()->add_features("+a");
  two.mutable_target()->add_features("+b");
  EXPECT_NE(KeysFor(one, "", "").unnamed, KeysFor(two, "", "").unnamed);
}

TEST(CacheKeyTest, AMapCountsByItsEntriesAndNotByTheirOrder) {
  google::protobuf::Struct up;
  google::protobuf::Struct down;
  for (int i = 0; i < 100; ++i) {
    (*up.mutable_fields())[std::to_string(i)].set_number_value(i);
    (*down.mutable_fields())[std::to_string(99 - i)].set_number_value(99 - i);
  }
  EXPECT_EQ(CanonicalText(up), CanonicalText(down));
  (*down.mutable_fields())["7"].set_number_value(8);
  EXPECT_NE(CanonicalText(up), CanonicalText(down));
}

TEST(CacheEntryTest, EveryFlippedBitAndEveryCutIsDamage) {
  const std::string value(1000, 'v');
  const std::string entry = EncodeEntry("key", value).value();
  EXPECT_LT(entry.size(), 100);
  EXPECT_EQ(DecodeEntry("key", entry, 1000).value(), value);
  EXPECT_TRUE(absl::IsDataLoss(DecodeEntry("another key", entry, 1000).status()));
  EXPECT_TRUE(absl::IsOutOfRange(DecodeEntry("key", entry, 999).status()));
  for (size_t bit = 0; bit < entry.size() * 8; ++bit) {
    std::string flipped = entry;
    flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ 1 << bit % 8);
    EXPECT_TRUE(absl::IsDataLoss(DecodeEntry("key", flipped, 1000).status())) << bit;
    EXPECT_TRUE(absl::IsDataLoss(DecodeEntry("key", entry.substr(0, bit / 8), 1000).status()))
        << bit;
  }
}

}  // namespace
}  // namespace kiln
