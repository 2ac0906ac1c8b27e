// Asks the clang driver what it would run.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "client/driver/plan.pb.h"
#include "client/support/subprocess.h"

namespace kiln::cc {

// Stands for the folder of a plan's temporary files. No real argument holds a NUL.
inline constexpr std::string_view kTemporaryFolder{"\0tmp", 4};

// Whether the driver would colour its messages, if it ran here.
bool HasColourTerminal();

// Runs none of the jobs. Fails if the driver does, with all that it printed.
absl::StatusOr<Plan> AskDriver(const Command& command, RunOptions options = {});

// The same, with the id that HIP would give the source. This may start the command itself, so it
// must be trusted. UNIMPLEMENTED, with a reason to count, if the plan would not be the command's.
absl::StatusOr<Plan> ExactPlan(const Command& command);

// Reads what `clang -###` printed when its temporary files were in `temporary_folder`.
absl::StatusOr<Plan> ParsePlan(std::string_view printed, const std::string& temporary_folder);

bool UsesTemporaryFiles(const Plan& plan);
// A job's command, with its temporary files in `folder`.
Command CommandOf(const Plan::Job& job, const std::string& folder);

}  // namespace kiln::cc
