// What each of a request's settings means for an incremental compile: it is the planner's alone, it
// goes to every unit, or it needs the whole module. unit_settings_test.cc classes every field.
#pragma once

#include "kiln/v1/request.pb.h"

namespace kiln {

// Why these settings need the whole module, or null.
const char* WholeReason(const v1::CompileRequest& job);

// Why these settings leave nothing to search for, or null.
const char* IdleReason(const v1::CompileRequest& job);

inline bool MayHaveUnits(const v1::CompileRequest& job) {
  return (job.incremental() && WholeReason(job) == nullptr) ||
         (job.search() && IdleReason(job) == nullptr);
}

// All of a request that the fork of a unit is told, and so all that its key need cover.
v1::CompileRequest SettingsOf(const v1::CompileRequest& job);
// The same for the units of a search, which make no output.
v1::CompileRequest TrialSettingsOf(const v1::CompileRequest& job);

}  // namespace kiln
