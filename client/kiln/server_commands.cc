#include "client/kiln/server_commands.h"

#include <cmath>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "client/kiln/cache_command.h"
#include "client/kiln/console.h"
#include "client/support/reply_text.h"
#include "proto/common/text.h"

namespace kiln {
namespace {

using Names = google::protobuf::RepeatedPtrField<std::string>;

// A server that takes longer than this over a simple question is stuck.
const CallOptions kQuestion = {.timeout = std::chrono::seconds(60)};

std::string Seconds(double seconds) { return absl::FormatDuration(absl::Seconds(seconds)); }

// A heading, then the names in indented lines of at most 100 columns.
std::string List(const std::string& heading, const Names& names) {
  constexpr size_t kColumns = 100;
  if (names.empty()) return "";
  std::string text = heading + ":";
  size_t column = kColumns;
  for (const std::string& name : names) {
    if (column + 1 + name.size() > kColumns) {
      text += "\n ";
      column = 1;
    }
    text += " " + name;
    column += 1 + name.size();
  }
  return text + "\n";
}

std::string Describe(const v1::Capabilities::Architecture& architecture) {
  return List(architecture.name() + " CPUs", architecture.cpus()) +
         List(architecture.name() + " ABIs", architecture.abis());
}

std::string DescribeTransforms(const v1::Capabilities& capabilities) {
  std::string text = "Kiln's transforms:\n";
  for (const auto& transform : capabilities.transforms()) {
    absl::StrAppendFormat(&text, "  %-28s %s\n", transform.name(), transform.summary());
    for (const auto& parameter : transform.parameters()) {
      absl::StrAppendFormat(&text, "    %-26s %s\n",
                            absl::StrFormat("%s=%d", parameter.name(), parameter.default_value()),
                            parameter.summary());
    }
  }
  return text;
}

std::string DescribeSearch(const v1::Capabilities& capabilities, const std::string& architecture) {
  std::string text = absl::StrFormat("%s settings for --search, version %d:\n", architecture,
                                     capabilities.search_version());
  for (const auto& setting : capabilities.search_settings()) {
    if (std::ranges::count(setting.architectures(), architecture) > 0)
      absl::StrAppendFormat(&text, "  %-28s %s\n", setting.name(), setting.summary());
  }
  return text;
}

}  // namespace

ExitStatus RunStatus(const Client& client, bool json) {
  const auto status = client.GetStatus(kQuestion);
  if (!status.ok()) return Report(status.status());
  if (json) return Print(FormatJson(*status, /*one_line=*/false));

  const v1::Limits& limits = status->limits();
  const std::map finished(status->finished_jobs().begin(), status->finished_jobs().end());
  return Print(absl::StrFormat(
      "server    %s\n"
      "state     %s, process %d, up %s\n"
      "compiler  %s\n"
      "jobs      %d running on %d workers, %d queued\n"
      "finished  %s\n"
      "limits    %s and %s for a job, %s in, %s out\n",
      status->address(), status->draining() ? "draining" : "serving", status->pid(),
      Seconds(std::floor(status->uptime_seconds())), status->compiler_identity(),
      status->running_jobs(), limits.workers(), status->queued_jobs(),
      finished.empty() ? "none" : absl::StrJoin(finished, ", ", absl::PairFormatter(" ")),
      Seconds(limits.job_timeout_seconds()), FormatBytes(limits.job_memory_bytes()),
      FormatBytes(limits.max_input_bytes()), FormatBytes(limits.max_output_bytes())));
}

ExitStatus RunTargets(const Client& client, const TargetsFlags& flags) {
  const auto capabilities = client.GetCapabilities(kQuestion);
  if (!capabilities.ok()) return Report(capabilities.status());
  if (flags.json) return Print(FormatJson(*capabilities, /*one_line=*/false));
  if (flags.passes)
    return Print(DescribeTransforms(*capabilities) + List("LLVM's passes", capabilities->passes()));

  std::string summary = "compiler: " + capabilities->compiler_identity() + "\n";
  for (const auto& architecture : capabilities->architectures()) {
    if (architecture.name() == flags.architecture) {
      return Print(Describe(architecture) +
                   List(architecture.name() + " features", architecture.features()) +
                   DescribeSearch(*capabilities, architecture.name()));
    }
    summary += Describe(architecture);
  }
  if (!flags.architecture.empty()) {
    Report(absl::InvalidArgumentError("'" + flags.architecture +
                                      "' is not an architecture; `kiln targets` lists them"));
    return kWrongUsage;
  }
  return Print(
      summary + DescribeTransforms(*capabilities) +
      List("LLVM options for --mllvm", capabilities->llvm_options()) +
      "`kiln targets ARCHITECTURE` lists its features and search settings, and `kiln targets "
      "--passes` LLVM's passes.\n");
}

ExitStatus RunStop(const Client& client, bool is_private) {
  EndSnapshots();
  const absl::Status status = client.Shutdown();
  return is_private && absl::IsUnavailable(status) ? kDone : Report(status);
}

}  // namespace kiln
