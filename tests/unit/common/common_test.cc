#include <gtest/gtest.h>

#include <random>

#include "kiln/v1/request.pb.h"
#include "proto/common/address.h"
#include "proto/common/duration.h"
#include "proto/common/text.h"

namespace kiln {
namespace {

TEST(TextTest, EscapesOnlyWhatIsNotUtf8) {
  EXPECT_EQ(ToUtf8("caf\xc3\xa9 \xe9 \xed\xa0\x80"), "caf\xc3\xa9 \\xe9 \\xed\\xa0\\x80");
  EXPECT_EQ(Abbreviate("caf\xc3\xa9", 4), "caf\\xc3...");
  EXPECT_EQ(ForTerminal("a\x1b[0m\r\n"), "a\\x1b[0m\\x0d\n");
}

TEST(TextTest, AnyBytesSurviveAProtoString) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same cases in every run.
  for (int i = 0; i < 20'000; ++i) {
    std::string bytes(random() % 12, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    v1::Input input;
    input.set_name(ToUtf8(bytes));
    ASSERT_TRUE(v1::Input().ParseFromString(input.SerializeAsString())) << input.name();
    ASSERT_EQ(ToUtf8(input.name()), input.name());
  }
}

TEST(AddressTest, ReadsBothFormsAndNothingElse) {
  for (const auto& [text, normal] : {std::pair{"unix:/a/b", "unix:/a/b"},
                                     {"unix:///a/b", "unix:/a/b"},
                                     {"[::1]:80", "[::1]:80"},
                                     {"localhost:0", "localhost:0"}}) {
    EXPECT_EQ(Address::Parse(text).value().ToString(), normal);
  }
  for (const char* text :
       {"", "unix:", "unix:/a/", "/a/b", "host", ":80", "host:", "host:65536", "http://host:80"}) {
    EXPECT_FALSE(Address::Parse(text).ok()) << text;
  }
}

TEST(DurationTest, ReadsUnitsAndBareSeconds) {
  EXPECT_EQ(ParseDuration("1h30m"), std::chrono::minutes(90));
  EXPECT_EQ(ParseDuration("1.5"), std::chrono::milliseconds(1500));
  for (const char* text : {"", "soon", "-1s", "10 m"})
    EXPECT_EQ(ParseDuration(text), std::nullopt) << text;
}

}  // namespace
}  // namespace kiln
