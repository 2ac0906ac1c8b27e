// The client library, against the daemon that $KILN_SERVER names. Runs from the repository's root.

#include "kiln/client.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <latch>

#include "client/support/files.h"

namespace kiln {
namespace {

using std::chrono::milliseconds;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

v1::CompileRequest RequestFor(const std::string& path) {
  v1::CompileRequest request;
  request.add_inputs()->set_data(ReadFile("tests/cases/" + path).value());
  request.set_no_cache(true);
  return request;
}

v1::CompileRequest Small() { return RequestFor("programs/loop.ll"); }

v1::CompileRequest Endless() {
  v1::CompileRequest request = RequestFor("bad-input/huge-vector.ll");
  request.mutable_target()->set_cpu("gfx90a");
  return request;
}

std::string ObjectOf(const absl::StatusOr<v1::CompileResponse>& reply) {
  return reply.value().outputs().at(0).data();
}

TEST(ClientTest, AsynchronousCallsOutliveTheirClientAndAgree) {
  std::vector<std::future<absl::StatusOr<v1::CompileResponse>>> calls(20);
  {
    const Client client;
    for (auto& call : calls) call = client.CompileAsync(Small());
  }
  const std::string expected = ObjectOf(Client().Compile(Small()));
  for (auto& call : calls) EXPECT_EQ(ObjectOf(call.get()), expected);
}

TEST(ClientTest, AnEmptyOptionOverridesTheEnvironment) {
  setenv("KILN_TOKEN_FILE", "/absent", /*replace=*/1);
  const Client inheriting;
  const Client overriding({.token_file = ""});
  unsetenv("KILN_TOKEN_FILE");
  EXPECT_THAT(std::string(inheriting.GetCapabilities().status().message()),
              HasSubstr("KILN_TOKEN_FILE"));
  EXPECT_TRUE(overriding.GetCapabilities().ok());
}

TEST(ClientTest, SendsLargeInputsInChunksWhateverTheirOrder) {
  v1::CompileRequest request;
  v1::Input& library = *request.add_inputs();
  library.set_role(v1::Input::LIBRARY);
  library.set_data(std::string(20 << 20, '\n'));
  *request.add_inputs() = Small().inputs(0);
  request.mutable_inputs(1)->mutable_data()->append(3 << 20, '\n');
  EXPECT_EQ(ObjectOf(Client().Compile(request)), ObjectOf(Client().Compile(Small())));
}

TEST(ClientTest, AStreamCarriesEverySetting) {
  v1::CompileRequest request = Small();
  request.mutable_codegen()->set_addrsig(false);
  request.mutable_pipeline()->set_level(v1::Pipeline::O1);
  std::vector<v1::Phase> phases;
  const auto streamed =
      Client().Compile(request, {.on_phase = [&](v1::Phase p) { phases.push_back(p); }});
  EXPECT_EQ(ObjectOf(streamed), ObjectOf(Client().Compile(request)));
  EXPECT_NE(ObjectOf(streamed), ObjectOf(Client().Compile(Small())));
  EXPECT_THAT(phases, ElementsAre(v1::QUEUE, v1::PARSE, v1::VERIFY, v1::OPTIMIZE, v1::CODEGEN,
                                  v1::MEASURE));
}

TEST(ClientTest, CancelsARunningCall) {
  std::stop_source stop;
  std::latch running(1);
  auto call =
      Client().CompileAsync(Endless(), {.stop = stop.get_token(), .on_phase = [&](v1::Phase phase) {
                                          if (phase == v1::CODEGEN) running.count_down();
                                        }});
  running.wait();
  stop.request_stop();
  EXPECT_TRUE(absl::IsCancelled(call.get().status()));
}

TEST(ClientTest, CancelsACallThatWaitsForAnAbsentServer) {
  std::stop_source stop;
  auto call =
      Client({.server = "unix:/nonexistent/socket", .retry_for = milliseconds::max()})
          .CompileAsync(Small(), {.timeout = milliseconds::max(), .stop = stop.get_token()});
  EXPECT_EQ(call.wait_for(milliseconds(50)), std::future_status::timeout);
  stop.request_stop();
  EXPECT_TRUE(absl::IsCancelled(call.get().status()));
}

TEST(ClientTest, StopsAtItsDeadlineAndStaysUsable) {
  const Client client;
  EXPECT_TRUE(
      absl::IsDeadlineExceeded(client.Compile(Endless(), {.timeout = milliseconds(200)}).status()));
  EXPECT_EQ(client.Compile(Small()).value().outcome(), v1::CompileResponse::COMPILED);
}

uint64_t Finished(const Client& client, const std::string& outcome) {
  v1::ServerStatus status = client.GetStatus().value();
  return (*status.mutable_finished_jobs())[outcome];
}

TEST(ClientTest, RetriesAWrongIdentityButNeverAnOutcome) {
  const Client client({.retry_for = milliseconds(300)});
  v1::CompileRequest request = Small();
  request.set_required_compiler_identity("another");
  const absl::Status status = client.Compile(request).status();
  EXPECT_TRUE(absl::IsAborted(status));
  EXPECT_THAT(std::string(status.message()), HasSubstr("requires another"));
  EXPECT_GT(Finished(client, "aborted"), 1);

  request = RequestFor("bad-input/mfma-on-gfx1030.ll");
  request.mutable_target()->set_cpu("gfx1030");
  EXPECT_EQ(client.Compile(request).value().outcome(), v1::CompileResponse::CRASHED);
  EXPECT_EQ(Finished(client, "crashed"), 1);
}

}  // namespace
}  // namespace kiln
