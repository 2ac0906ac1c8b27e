// load_clients COUNT: that many clients, each with a connection of its own, take jobs from standard
// input until it ends. A job and its answer are each one line, with tabs between the fields:
//
//   job     ID  MODULE_FILE  TEXT_TO_APPEND  REQUEST_AS_TEXT_PROTO
//   answer  ID  hit|miss     the object's SHA-256, or another outcome, or the error

#include <google/protobuf/text_format.h>

#include <iostream>
#include <mutex>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/support/files.h"
#include "client/support/subprocess.h"
#include "kiln/client.h"
#include "proto/common/digest.h"

namespace kiln {
namespace {

std::string Describe(const absl::StatusOr<v1::CompileResponse>& reply) {
  if (!reply.ok()) return absl::CEscape(reply.status().ToString());
  if (reply->outcome() == v1::CompileResponse::COMPILED)
    return absl::BytesToHexString(DigestOf(reply->outputs(0).data()).hash());
  return v1::CompileResponse::Outcome_Name(reply->outcome()) +
         (reply->crash().killed() ? " (killed)" : "");
}

std::string Answer(const Client& client, const std::string& line) {
  const std::vector<std::string> fields = absl::StrSplit(line, '\t');
  v1::CompileRequest request;
  if (!google::protobuf::TextFormat::ParseFromString(fields.at(3), &request)) std::abort();
  request.add_inputs()->set_data(ReadFile(fields[1]).value() + fields[2]);
  const auto reply = client.Compile(request, {.timeout = std::chrono::minutes(5)});
  return absl::StrCat(fields[0], reply.ok() && reply->cache_hit() ? "\thit\t" : "\tmiss\t",
                      Describe(reply), "\n");
}

void RunClients(size_t count) {
  std::mutex input;
  std::mutex output;
  std::cin.tie(nullptr);
  const auto take = [&](std::string& line) {
    const std::lock_guard lock(input);
    return static_cast<bool>(std::getline(std::cin, line));
  };
  InParallel(count, count, [&](size_t) {
    const Client client;
    for (std::string line; take(line);) {
      const std::string answer = Answer(client, line);
      const std::lock_guard lock(output);
      std::cout << answer << std::flush;
    }
  });
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  kiln::RunClients(std::stoi(argv[1]));
}
