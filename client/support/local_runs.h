// Counts how kiln-cc and kiln-dtlto handled each command, for `kiln cache stats`. The counts are
// the user's and not a daemon's, since the commands that matter most never reach one.
//
// A count is the size of a file in ~/.cache/kiln/launcher/counts, whose name is the reason.
// Appending a byte needs no lock. Counting is best effort.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace kiln {

// Not a reason: the command went through the service.
inline constexpr char kServed[] = "served";
// Nor is this: a command that is counted as well was answered from a record.
inline constexpr char kDirectHit[] = "direct hit";
// So is each job whose front end was resumed from a snapshot.
inline constexpr char kResumed[] = "resumed";
// And each module that was compiled whole under KILN_INCREMENTAL, with its reason after this.
inline constexpr std::string_view kWhole = "whole: ";
// And each whose search changed nothing, likewise.
inline constexpr std::string_view kIdleSearch = "idle search: ";

// A reason is a few words, such as "other target" or "flag -fsanitize=address".
void CountRun(const std::string& reason);
std::map<std::string, uint64_t> ReadRunCounts();
void ResetRunCounts();

}  // namespace kiln
