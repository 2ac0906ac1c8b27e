#include "client/kiln/cache_command.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "client/kiln/cache_report.pb.h"
#include "client/kiln/console.h"
#include "client/library/private_folder.h"
#include "client/support/local_runs.h"
#include "client/support/reply_text.h"
#include "client/support/snapshot_folder.h"
#include "proto/common/text.h"

namespace kiln {
namespace {

std::string Describe(const v1::CacheStats& stats) {
  return absl::StrFormat(
      "folder    %s\n"
      "size      %s of %s, in %d entries\n"
      "since the daemon started:\n"
      "  hits           %d\n"
      "  misses         %d\n"
      "  units          %d hits, %d misses\n"
      "  evicted        %d\n"
      "  damaged        %d\n"
      "  failed writes  %d\n"
      "  verified       %d, of which %d differed\n",
      stats.folder(), FormatBytes(stats.size_bytes()), FormatBytes(stats.max_size_bytes()),
      stats.entries(), stats.hits(), stats.misses(), stats.unit_hits(), stats.unit_misses(),
      stats.evictions(), stats.damaged_entries(), stats.failed_writes(), stats.verified_hits(),
      stats.verify_mismatches());
}

std::string DescribeTiers(const v1::CacheStats& stats) {
  std::string text = "tier          hits    misses        read     written  errors\n";
  for (const v1::CacheStats::Tier& tier : stats.tiers()) {
    absl::StrAppendFormat(&text, "  %-6s  %8d  %8d  %10s  %10s  %6d\n", ForTerminal(tier.name()),
                          tier.hits(), tier.misses(), FormatBytes(tier.read_bytes()),
                          FormatBytes(tier.written_bytes()), tier.errors());
  }
  return text;
}

std::string Describe(const v1::CacheStats::Shared& shared) {
  std::string text = absl::StrFormat(
      "shared    %s, %s%s\n"
      "  written        %d, and %d dropped\n"
      "  bad signature  %d%s\n",
      shared.address(), shared.reachable() ? "reachable" : "away",
      shared.read_only() ? ", read-only" : "", shared.writes(), shared.dropped_writes(),
      shared.rejected_entries(),
      shared.rejected_entries() > 0 ? "; check that every daemon has the same key" : "");
  if (!shared.read_error().empty())
    absl::StrAppend(&text, "  a read failed: ", shared.read_error(), "\n");
  if (!shared.write_error().empty())
    absl::StrAppend(&text, "  a write failed: ", shared.write_error(), "\n");
  return ForTerminal(text);
}

SnapshotFolder OwnSnapshots() {
  const absl::StatusOr<std::filesystem::path> parent = PrivateFolder();
  return SnapshotFolder(parent.ok() ? *parent / kSnapshotFolderName : "");
}

// The launchers' counts are shown even when the service is away, which may be the very reason.
ExitStatus ShowStats(const Client& client, bool json) {
  const auto stats = client.GetCacheStats();
  std::map<std::string, uint64_t> local = ReadRunCounts();
  CacheReport report;
  report.set_served(local[kServed]);
  report.set_direct_hits(local[kDirectHit]);
  report.set_resumed(local[kResumed]);
  for (const char* count : {kServed, kDirectHit, kResumed}) local.erase(count);
  if (stats.ok()) *report.mutable_cache() = *stats;

  std::string text = stats.ok() ? Describe(*stats) + DescribeTiers(*stats) : "";
  if (const std::string& error = report.cache().write_error(); !error.empty())
    absl::StrAppend(&text, "results are not being cached: ", ForTerminal(error), "\n");
  if (report.cache().has_shared()) text += Describe(report.cache().shared());
  absl::StrAppendFormat(
      &text,
      "kiln-cc and kiln-dtlto, since the last clear or --zero:\n  %6d  through the service\n",
      report.served());
  std::string asides;
  for (const auto& [reason, count] : local) {
    if (reason.starts_with(kWhole)) {
      (*report.mutable_whole())[ToUtf8(reason.substr(kWhole.size()))] = count;
      absl::StrAppendFormat(&asides, "  %6d  compiled %s\n", count, reason);
      continue;
    }
    if (reason.starts_with(kIdleSearch)) {
      (*report.mutable_idle_searches())[ToUtf8(reason.substr(kIdleSearch.size()))] = count;
      absl::StrAppendFormat(&asides, "  %6d  %s\n", count, reason);
      continue;
    }
    (*report.mutable_local())[ToUtf8(reason)] = count;
    absl::StrAppendFormat(&text, "  %6d  local: %s\n", count, reason);
  }
  absl::StrAppendFormat(&text, "  %6d  of all these were direct hits\n", report.direct_hits());
  if (report.resumed() > 0)
    absl::StrAppendFormat(&text, "  %6d  front ends resumed from a snapshot\n", report.resumed());
  text += asides;
  for (const SnapshotFolder::Snapshot& snapshot : OwnSnapshots().List()) {
    report.set_snapshots(report.snapshots() + 1);
    report.set_snapshot_bytes(report.snapshot_bytes() + snapshot.bytes);
  }
  if (report.snapshots() > 0) {
    absl::StrAppendFormat(&text, "snapshots: %d, which hold up to %d MiB\n", report.snapshots(),
                          report.snapshot_bytes() >> 20);
  }
  const ExitStatus printed = Print(json ? FormatJson(report, /*one_line=*/false) : text);
  return std::max(printed, Report(stats.status()));
}

ExitStatus Verify(const Client& client, bool json) {
  const auto result = client.VerifyCache();
  if (!result.ok()) return Report(result.status());
  const ExitStatus printed =
      Print(json ? FormatJson(*result, /*one_line=*/false)
                 : absl::StrFormat("%d entries checked; %d damaged, and removed\n",
                                   result->entries(), result->damaged_entries()));
  return result->damaged_entries() > 0 ? kFailed : printed;
}

ExitStatus Check(const Client& client, bool json) {
  const auto result = client.CheckSharedCache();
  if (!result.ok()) return Report(result.status());
  std::string text = result->address() + "\n";
  bool failed = false;
  for (const v1::CheckSharedCacheResponse::Step& step : result->steps()) {
    failed |= !step.error().empty();
    absl::StrAppendFormat(&text, "  %-10s %s\n", step.name(),
                          step.error().empty()
                              ? absl::StrFormat("ok, %.0f ms", step.seconds() * 1e3)
                              : "FAILED: " + step.error());
  }
  if (result->read_only() && !failed) text += "  write      not tried, since it is read-only\n";
  const ExitStatus printed =
      Print(json ? FormatJson(*result, /*one_line=*/false) : ForTerminal(text));
  return failed ? kFailed : printed;
}

}  // namespace

void EndSnapshots() { OwnSnapshots().Shrink(0); }

ExitStatus RunCache(const Client& client, const CacheFlags& flags) {
  const ExitStatus status = flags.action == "stats"    ? ShowStats(client, flags.json)
                            : flags.action == "verify" ? Verify(client, flags.json)
                            : flags.action == "check"  ? Check(client, flags.json)
                                                       : Report(client.ClearCache());
  if (flags.zero || flags.action == "clear") ResetRunCounts();
  if (flags.action == "clear") EndSnapshots();
  return status;
}

}  // namespace kiln
