// How kiln-cc and kiln-dtlto use the service: as something that a build can do without.
#pragma once

#include <string>
#include <vector>

#include "client/support/exit_status.h"
#include "client/support/launcher_variables.h"
#include "client/support/local.h"
#include "kiln/client.h"

namespace kiln {

// Makes a call, and returns its status. Gives up quickly on a service that is away. Thread-safe.
absl::Status CallService(const std::function<absl::Status(const Client&)>& call);

// A compile may wait its turn for long, but no call about a record or a snapshot is worth that.
inline CallOptions Briefly() { return {.timeout = std::chrono::seconds(10)}; }

// Compiles so, and as stock LLVM would unless KILN_TRANSFORMS is set.
absl::StatusOr<v1::CompileResponse> CompileForLauncher(v1::CompileRequest& request,
                                                       const std::stop_token& stop = {});

// Why the reply cannot stand for what LLVM `llvm_version` would do here, if it cannot.
std::optional<Local> WhyUnusable(const absl::StatusOr<v1::CompileResponse>& reply,
                                 const std::string& llvm_version);

// The reply's error or diagnostics.
std::string Explain(const absl::StatusOr<v1::CompileResponse>& reply);

// For arguments that are not a job: answers --help and --version, and calls the rest wrong usage.
ExitStatus PrintUsage(const char* program, const char* usage,
                      const std::vector<std::string>& arguments);

// Prints "PROGRAM: error: MESSAGE".
void PrintError(const char* program, const absl::Status& status);

// Whether the compile must fail sooner than run locally.
bool IsForbidden(const Local& local);
// If so, prints why, and returns the exit status.
std::optional<ExitStatus> RefuseIfForbidden(const char* program, const Local& local);

}  // namespace kiln
