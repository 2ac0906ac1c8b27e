#include "proto/common/frames.h"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <thread>

#include "kiln/v1/request.pb.h"

namespace kiln {
namespace {

using namespace std::string_literals;

struct Sockets {
  Sockets() {
    int ends[2];
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    near = UniqueFd(ends[0]);
    far = UniqueFd(ends[1]);
  }
  UniqueFd near, far;
};

TEST(FramesTest, CarriesAMessageLargerThanTheSocketsBuffer) {
  const Sockets sockets;
  v1::Input sent;
  sent.set_data(std::string(5 << 20, 'x'));
  const std::jthread writer([&] { EXPECT_TRUE(WriteFrame(sockets.near.get(), sent).ok()); });
  v1::Input received;
  ASSERT_TRUE(ReadFrame(sockets.far.get(), received, 6 << 20).ok());
  EXPECT_EQ(received.data(), sent.data());
}

TEST(FramesTest, TellsAClosedSocketFromNonsense) {
  const struct {
    std::string_view name;
    std::string bytes;
    absl::StatusCode code;
  } cases[] = {
      {"nothing", "", absl::StatusCode::kUnavailable},
      {"cut off", "\x05\0\0\0ab"s, absl::StatusCode::kUnavailable},
      {"too large", "\xff\xff\xff\xff", absl::StatusCode::kDataLoss},
      {"not a message", "\x02\0\0\0\xff\xff"s, absl::StatusCode::kDataLoss},
  };
  for (const auto& [name, bytes, code] : cases) {
    Sockets sockets;
    ASSERT_EQ(write(sockets.near.get(), bytes.data(), bytes.size()), std::ssize(bytes));
    sockets.near = UniqueFd();
    v1::Input message;
    EXPECT_EQ(ReadFrame(sockets.far.get(), message, 100).code(), code) << name;
  }
}

TEST(FramesTest, AWaitEndsWithTheCallersCancellation) {
  const Sockets sockets;
  const CancelCheck none = [] { return absl::CancelledError(""); };
  v1::Input message;
  EXPECT_TRUE(absl::IsCancelled(ReadFrame(sockets.far.get(), message, 100, none)));
  message.set_data(std::string(5 << 20, 'x'));
  EXPECT_TRUE(absl::IsCancelled(WriteFrame(sockets.near.get(), message, none)));
}

}  // namespace
}  // namespace kiln
