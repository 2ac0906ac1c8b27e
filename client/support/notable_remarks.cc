#include "client/support/notable_remarks.h"

#include <algorithm>

namespace kiln {

v1::RemarkOptions NotableRemarkOptions() {
  v1::RemarkOptions options;
  options.set_passed("^loop-(vectorize|unroll)$");
  options.set_missed("^(loop-vectorize|regalloc)$");
  options.set_analysis("^loop-vectorize$");
  return options;
}

bool IsNotable(const v1::Remark& remark, const v1::Target& target) {
  if (remark.pass().empty() || SaysVectorized(remark)) return true;
  if (remark.pass() == "loop-unroll") return remark.name().ends_with("Unrolled");
  if (remark.name() == "LoopSpillReloadCopies") {
    return std::ranges::any_of(remark.arguments(), [](const v1::Remark::Argument& argument) {
      return argument.key() == "NumSpills" || argument.key() == "NumReloads";
    });
  }
  // A GPU's lanes are its vectors, so nobody expects more of its loops.
  return SaysWhyNotVectorized(remark) && !target.triple().starts_with("amd");
}

bool SaysVectorized(const v1::Remark& remark) {
  return remark.pass() == "loop-vectorize" && remark.name() == "Vectorized";
}

bool SaysWhyNotVectorized(const v1::Remark& remark) {
  return remark.message().starts_with("loop not vectorized: ") ||
         remark.name() == "VectorizationNotBeneficial";
}

}  // namespace kiln
