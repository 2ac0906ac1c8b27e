#include "client/support/launcher.h"

#include <cstdio>

#include "absl/strings/str_cat.h"
#include "client/library/private_daemon.h"
#include "client/support/outage.h"
#include "client/support/reply_text.h"
#include "client/support/set_up_grpc.h"
#include "proto/common/environment.h"
#include "proto/common/status.h"
#include "proto/common/text.h"

namespace kiln {
namespace {

ClientOptions Options() {
  SetUpGrpc();
  ClientOptions options;
  // Every file of a build would wait this long. A private daemon can be replaced in that time.
  if (!IsStrict())
    options.retry_for = std::chrono::milliseconds(Environment("KILN_SERVER").empty() ? 300 : 0);
  return options;
}

}  // namespace

absl::Status CallService(const std::function<absl::Status(const Client&)>& call) {
  // Never destroyed: shutting gRPC down takes longer than a cache hit.
  static const Client& client = *new Client(Options());
  if (IsStrict()) return call(client);
  if (IsOutageRecent()) return absl::UnavailableError("the service was away a moment ago");
  const auto start = std::chrono::steady_clock::now();
  absl::Status status = call(client);
  if (absl::IsUnavailable(status) &&
      std::chrono::steady_clock::now() - start > std::chrono::seconds(2)) {
    NoteOutage();
  }
  return status;
}

absl::StatusOr<v1::CompileResponse> CompileForLauncher(v1::CompileRequest& request,
                                                       const std::stop_token& stop) {
  // The transforms belong to the pipeline that makes the code, which for LTO is the link's.
  request.mutable_pipeline()->set_stock(!WantsTransforms() ||
                                        request.pipeline().lto() != v1::Pipeline::NO_LTO);
  absl::StatusOr<v1::CompileResponse> reply;
  RETURN_IF_ERROR(CallService([&](const Client& client) {
    reply = client.Compile(request, {.stop = stop});
    return reply.status();
  }));
  return reply;
}

std::optional<Local> WhyUnusable(const absl::StatusOr<v1::CompileResponse>& reply,
                                 const std::string& llvm_version) {
  const auto unsupported = [&](const char* reason) { return Unsupported(reason, Explain(reply)); };
  const absl::Status& status = reply.status();
  if (absl::IsUnauthenticated(status)) return unsupported("token or certificate refused");
  if (IsForWrongSettings(status))
    return Local{Local::Kind::kWrongSettings, "wrong settings", std::string(status.message())};
  if (absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status))
    return Local{Local::Kind::kServiceAway, "service away", Explain(reply)};
  if (!reply.ok()) return unsupported("request refused");
  if (reply->llvm_version() != llvm_version) return unsupported("service has another LLVM");
  if (reply->outcome() == v1::CompileResponse::OVER_LIMIT) return unsupported("over a limit");
  if (reply->outcome() == v1::CompileResponse::CRASHED)
    return unsupported("crashed on the service");
  // With a transcript, the errors are LLVM's own.
  if (reply->outcome() != v1::CompileResponse::COMPILED && !reply->has_transcript())
    return unsupported("service refused the module");
  return std::nullopt;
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

bool IsForbidden(const Local& local) {
  return local.kind == Local::Kind::kWrongSettings || (local.CompilesOurTarget() && IsStrict());
}

std::optional<ExitStatus> RefuseIfForbidden(const char* program, const Local& local) {
  if (!IsForbidden(local)) return std::nullopt;
  if (local.kind == Local::Kind::kWrongSettings) {
    PrintError(program, absl::InvalidArgumentError(local.detail));
    return kWrongUsage;
  }
  std::fputs(
      ForTerminal(absl::StrCat(program, ": error: this would compile locally (", local.reason,
                               "), which KILN_STRICT forbids; unset it to allow that\n",
                               local.detail))
          .c_str(),
      stderr);
  return local.kind == Local::Kind::kServiceAway ? kNoService : kFailed;
}

}  // namespace kiln
