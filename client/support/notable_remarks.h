// The few remarks that are worth showing to someone who has not asked for any: the loops that were
// vectorised or unrolled, those that nearly were, and those that spill.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "kiln/v1/response.pb.h"

namespace kiln {

// Asks for them, and for the others of the same passes.
v1::RemarkOptions NotableRemarkOptions();

bool IsNotable(const v1::Remark& remark, const v1::Target& target);

// Its message, with names demangled, and without the register allocator's costs.
std::string PlainMessage(const v1::Remark& remark);

// By function, with the loops that were inlined into it. The names point into `reply`.
std::map<std::string_view, uint32_t> CountVectorizedLoops(const v1::CompileResponse& reply);

// It gives a reason, and not only the fact.
bool SaysWhyNotVectorized(const v1::Remark& remark);

}  // namespace kiln
