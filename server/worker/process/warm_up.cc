#include "server/worker/process/warm_up.h"

#include <cstdlib>

#include "proto/common/status.h"
#include "server/job/job.h"
#include "server/worker/compile/compilation.h"
#include "server/worker/targets/target_info.h"

namespace kiln {
namespace {

absl::Status Compile(const char* text) {
  constexpr uint64_t kAmple = 1 << 20;
  v1::Limits limits;
  limits.set_max_input_bytes(kAmple);
  v1::CompileRequest job;
  job.add_inputs()->set_data(text);
  RETURN_IF_ERROR(CheckRequest(job, limits));

  Compilation compilation(kAmple, {.on_phase = [](v1::Phase) {}, .on_output_limit = std::abort});
  RETURN_IF_ERROR(compilation.Run(job));
  if (compilation.response().outcome() == v1::CompileResponse::COMPILED) return absl::OkStatus();
  return absl::InternalError("the built-in module failed: " +
                             compilation.response().diagnostics(0).message());
}

}  // namespace

absl::Status WarmUp() {
  for (const TargetInfo* info : TargetInfo::All())
    RETURN_IF_ERROR(Compile(info->facts.warm_up_module));
  return absl::OkStatus();
}

}  // namespace kiln
