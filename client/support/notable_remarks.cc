#include "client/support/notable_remarks.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "client/support/function_text.h"
#include "client/support/targets.h"
#include "proto/common/text.h"

namespace kiln {
namespace {

bool SaysVectorized(const v1::Remark& remark) {
  return remark.pass() == "loop-vectorize" && remark.name() == "Vectorized";
}

// A `restrict`, a pragma or a flag may mend these. In real code, over nine reasons in ten are
// others, such as a call or an early exit, of loops that nobody meant to be vectorised.
bool IsNearMiss(const v1::Remark& remark) {
  constexpr std::string_view kNames[] = {"CantIdentifyArrayBounds", "CantReorderFPOps",
                                         "CantReorderMemOps", "UnsafeDep",
                                         "VectorizationNotBeneficial"};
  return std::ranges::count(kNames, remark.name()) > 0 ||
         remark.message().find("-fno-math-errno") != std::string::npos;
}

}  // namespace

v1::RemarkOptions NotableRemarkOptions() {
  v1::RemarkOptions options;
  options.set_passed("^loop-(vectorize|unroll)$");
  options.set_missed("^(loop-vectorize|regalloc)$");
  options.set_analysis("^loop-vectorize$");
  return options;
}

bool IsNotable(const v1::Remark& remark, const v1::Target& target) {
  if (IsKernelBody(remark.function())) return false;
  if (remark.pass().empty() || SaysVectorized(remark)) return true;
  if (remark.pass() == "loop-unroll") return remark.name().ends_with("Unrolled");
  const bool is_gpu = TargetHas(target.triple(), &TargetFamily::is_gpu);
  if (remark.name() == "LoopSpillReloadCopies") {
    return std::ranges::any_of(remark.arguments(), [&](const v1::Remark::Argument& argument) {
      return argument.key() == "NumSpills" || (is_gpu && argument.key() == "NumReloads");
    });
  }
  // A GPU's lanes are its vectors, so nobody expects more of its loops.
  return !is_gpu && IsNearMiss(remark);
}

std::string PlainMessage(const v1::Remark& remark) {
  if (!remark.name().ends_with("SpillReloadCopies")) {
    std::map<std::string, std::string> names;
    for (const v1::Remark::Argument& argument : remark.arguments()) {
      if (argument.value().starts_with("_Z"))
        names[argument.value()] = ToUtf8(WithoutParameters(Demangle(argument.value())));
    }
    return absl::StrReplaceAll(remark.message(), names);
  }
  std::map<std::string, std::string> counts = {
      {"NumSpills", "0"}, {"NumReloads", "0"}, {"NumVRCopies", "0"}};
  for (const v1::Remark::Argument& argument : remark.arguments())
    counts[argument.key()] = argument.value();
  const std::string where = remark.name().starts_with("Loop") ? "loop" : "function";
  return "in this " + where + ", registers spilled: " + counts["NumSpills"] +
         ", reloaded: " + counts["NumReloads"] + ", copied: " + counts["NumVRCopies"];
}

std::map<std::string_view, uint32_t> CountVectorizedLoops(const v1::CompileResponse& reply) {
  std::map<std::string_view, uint32_t> loops;
  for (const v1::Remark& remark : reply.remarks()) {
    if (SaysVectorized(remark)) ++loops[remark.function()];
  }
  return loops;
}

bool SaysWhyNotVectorized(const v1::Remark& remark) {
  return remark.message().starts_with("loop not vectorized: ") ||
         remark.name() == "VectorizationNotBeneficial";
}

}  // namespace kiln
