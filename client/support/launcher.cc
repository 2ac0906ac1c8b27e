#include "client/support/launcher.h"

#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/library/private_daemon.h"
#include "client/support/outage.h"
#include "client/support/reply_text.h"
#include "client/support/set_up_grpc.h"
#include "proto/common/environment.h"
#include "proto/common/text.h"

namespace kiln {
namespace {

constexpr char kServiceAway[] = "service away";
constexpr char kWrongSettings[] = "wrong daemon settings";

ClientOptions Options() {
  SetUpGrpc();
  ClientOptions options;
  // Every file of a build would wait this long. A private daemon can be replaced in that time.
  if (!IsStrict())
    options.retry_for = std::chrono::milliseconds(Environment("KILN_SERVER").empty() ? 300 : 0);
  return options;
}

}  // namespace

absl::StatusOr<v1::CompileResponse> CompileForLauncher(v1::CompileRequest& request) {
  // Never destroyed: shutting gRPC down takes longer than a cache hit.
  static const Client& client = *new Client(Options());
  request.mutable_pipeline()->set_stock(!WantsTransforms());
  if (IsStrict()) return client.Compile(request);
  if (IsOutageRecent()) return absl::UnavailableError("the service was away a moment ago");
  const auto start = std::chrono::steady_clock::now();
  absl::StatusOr<v1::CompileResponse> reply = client.Compile(request);
  if (absl::IsUnavailable(reply.status()) &&
      std::chrono::steady_clock::now() - start > std::chrono::seconds(2)) {
    NoteOutage();
  }
  return reply;
}

std::string WhyUnusable(const absl::StatusOr<v1::CompileResponse>& reply,
                        const std::string& llvm_version) {
  if (absl::IsUnauthenticated(reply.status())) return "token or certificate refused";
  if (IsForWrongSettings(reply.status())) return kWrongSettings;
  if (!reply.ok())
    return absl::IsUnavailable(reply.status()) || absl::IsDeadlineExceeded(reply.status())
               ? kServiceAway
               : "request refused";
  if (reply->llvm_version() != llvm_version) return "service has another LLVM";
  if (reply->outcome() == v1::CompileResponse::OVER_LIMIT) return "over a limit";
  return reply->outcome() == v1::CompileResponse::COMPILED ? "" : "back end failed";
}

std::string Explain(const absl::StatusOr<v1::CompileResponse>& reply) {
  return reply.ok() ? FormatDiagnostics(*reply) : absl::StrCat(reply.status().message(), "\n");
}

ExitStatus PrintUsage(const char* program, const char* usage,
                      const std::vector<std::string>& arguments) {
  const std::string flag = arguments.size() == 1 ? arguments[0] : "";
  if (flag == "--version") {
    std::printf("%s %s\n", program, KILN_VERSION);
    return kDone;
  }
  const bool asked = flag == "--help" || flag == "-h";
  std::fputs(usage, asked ? stdout : stderr);
  return asked ? kDone : kWrongUsage;
}

void PrintError(const char* program, const absl::Status& status) {
  std::fputs(ForTerminal(absl::StrCat(program, ": error: ", status.message(), "\n")).c_str(),
             stderr);
}

bool ForbidsLocalCompile(const std::string& reason) {
  return IsStrict() || reason == kWrongSettings;
}

ExitStatus RefuseLocalCompile(const char* program, const std::string& reason,
                              const std::string& detail) {
  if (reason == kWrongSettings) {
    PrintError(program, absl::InvalidArgumentError(absl::StripTrailingAsciiWhitespace(detail)));
    return kWrongUsage;
  }
  std::fputs(
      ForTerminal(absl::StrCat(program, ": error: this would compile locally (", reason,
                               "), which KILN_STRICT forbids; unset it to allow that\n", detail))
          .c_str(),
      stderr);
  return reason == kServiceAway ? kNoService : kFailed;
}

}  // namespace kiln
