// The flags that keep a job from the service.
//
// A job is classed by what clang's back end reads of its parsed options, in BackendUtil.cpp, so a
// flag that only the front end reads is not listed anywhere. Each setting that the back end reads
// is either carried, in request.cc, or is here, or means nothing for ELF on Kiln's targets.
#pragma once

#include <optional>

#include "client/kiln-frontend/plan.h"
#include "client/support/local.h"

namespace kiln::frontend {

// Each reason quotes the flag from `words`.

// Why only the real compiler can run the job, as for a plugin.
std::optional<Local> WhyOnlyClang(const Job& job, Words words);

// Why a request cannot carry the job's settings, so that the front end must finish it.
std::optional<Local> WhyNotCarried(const clang::CompilerInvocation& invocation, Words words);

}  // namespace kiln::frontend
