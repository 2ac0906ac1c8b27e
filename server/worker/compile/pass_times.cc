#include "server/worker/compile/pass_times.h"

#include <algorithm>
#include <map>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Pass.h"
#include "llvm/Support/Timer.h"
#include "llvm/Support/raw_ostream.h"

namespace kiln {

void EnablePassTimes() { llvm::TimePassesIsEnabled = true; }

void CollectPassTimes(v1::Phase phase, v1::Statistics& statistics) {
  if (!llvm::TimePassesIsEnabled) return;
  std::string listing;
  llvm::raw_string_ostream stream(listing);
  llvm::TimerGroup::printAllJSONValues(stream, "");
  llvm::TimerGroup::clearAll();

  // Lines are `"time.<group>.<name>.wall": <seconds>,`. A pass that runs at several places repeats
  // its key, so this is not JSON that a parser would keep whole. Other groups time parts of passes,
  // such as the analyses that they ask for.
  std::map<llvm::StringRef, double> seconds;
  for (const llvm::StringRef line : llvm::split(listing, '\n')) {
    auto [name, value] = line.trim(" \t,").split(".wall\": ");
    double time = 0;
    if (name.consume_front("\"time.pass.") && !value.getAsDouble(time)) seconds[name] += time;
  }
  for (const auto& [name, time] : seconds) {
    v1::Statistics::PassTime& pass = *statistics.add_passes();
    pass.set_phase(phase);
    pass.set_name(name.str());
    pass.set_seconds(time);
  }
  auto& passes = *statistics.mutable_passes();
  std::sort(passes.pointer_begin(), passes.pointer_end(),
            [](const auto* a, const auto* b) { return a->seconds() > b->seconds(); });
}

}  // namespace kiln
