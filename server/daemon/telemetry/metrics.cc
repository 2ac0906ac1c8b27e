#include "server/daemon/telemetry/metrics.h"

#include <prometheus/text_serializer.h>

#include "absl/strings/cord.h"
#include "absl/strings/str_replace.h"
#include "proto/common/wire.h"

namespace kiln {
namespace {

constexpr char kUnauthenticated[] = "unauthenticated";
constexpr char kPermissionDenied[] = "permission_denied";
constexpr char kConnections[] = "connections";

// A trailer's words have hyphens, and a label's have underscores.
std::string LabelValue(const std::string& word) { return absl::StrReplaceAll(word, {{"-", "_"}}); }

// The series exist from the start, since a rate cannot see a new series' first step.
prometheus::Family<prometheus::Counter>& Counters(prometheus::Registry& registry, const char* name,
                                                  const char* help, const char* label,
                                                  std::initializer_list<const char*> values) {
  auto& family = prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  for (const char* value : values) family.Add({{label, LabelValue(value)}});
  return family;
}

std::array<prometheus::Histogram*, 2> Timers(prometheus::Registry& registry, const char* name,
                                             const char* help, const char* label,
                                             const char* if_false, const char* if_true) {
  // The buckets run from the time of a small hit to the default time limit.
  const prometheus::Histogram::BucketBoundaries seconds = {
      0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
      0.5,    1,     2.5,    5,     10,   30,    60,   180, 600};
  auto& family = prometheus::BuildHistogram().Name(name).Help(help).Register(registry);
  return {&family.Add({{label, if_false}}, seconds), &family.Add({{label, if_true}}, seconds)};
}

}  // namespace

Metrics::Metrics()
    : requests_(Counters(registry_, "kiln_requests_total", "Compile calls, by how they ended.",
                         "outcome",
                         {"compiled", "rejected", "crashed", "over_limit", "cancelled",
                          "unavailable", "invalid_argument", "unauthenticated"})),
      refusals_(
          Counters(registry_, "kiln_refusals_total", "Callers turned away.", "reason",
                   {wire::kQueueFull, wire::kDraining, wire::kNoWorker, wire::kCompilerIdentity,
                    kUnauthenticated, kPermissionDenied, kConnections})),
      wholes_(Counters(registry_, "kiln_incremental_whole_total",
                       "Incremental requests whose module was compiled whole.", "reason",
                       {"other"})),
      durations_(Timers(registry_, "kiln_request_duration_seconds",
                        "From a call's arrival to its outcome.", "cache", "miss", "hit")),
      waits_(Timers(registry_, "kiln_queue_wait_seconds", "A job's wait for a worker.", "priority",
                    "batch", "interactive")) {}

void Metrics::CountRequest(const std::string& outcome) {
  requests_.Add({{"outcome", outcome}}).Increment();
}

void Metrics::CountRefusal(const absl::Status& status) {
  std::string reason(status.GetPayload(wire::kReasonTrailer).value_or(absl::Cord()));
  if (absl::IsUnauthenticated(status)) reason = kUnauthenticated;
  if (absl::IsPermissionDenied(status)) reason = kPermissionDenied;
  if (!reason.empty()) refusals_.Add({{"reason", LabelValue(reason)}}).Increment();
}

void Metrics::CountRefusedConnection() { refusals_.Add({{"reason", kConnections}}).Increment(); }

void Metrics::CountWhole(std::string_view reason) {
  // A job that has been taken over could say anything.
  constexpr int kMaxReasons = 128;
  if (reason.empty()) return;
  prometheus::Labels labels = {{"reason", std::string(reason.substr(0, reason.find(':')))}};
  if (!wholes_.Has(labels) && whole_reasons_.fetch_add(1) >= kMaxReasons)
    labels["reason"] = "other";
  wholes_.Add(labels).Increment();
}

void Metrics::TimeRequest(bool cache_hit, std::chrono::duration<double> elapsed) {
  durations_[cache_hit]->Observe(elapsed.count());
}

void Metrics::TimeWait(bool interactive, double seconds) { waits_[interactive]->Observe(seconds); }

std::string Metrics::Render(std::vector<prometheus::MetricFamily> gauges) const {
  for (prometheus::MetricFamily& family : registry_.Collect()) gauges.push_back(std::move(family));
  return prometheus::TextSerializer().Serialize(gauges);
}

}  // namespace kiln
