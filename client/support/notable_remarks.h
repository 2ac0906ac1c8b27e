// The few remarks that are worth showing to someone who has not asked for any: what became of each
// loop, and where a loop spills.
#pragma once

#include "kiln/v1/response.pb.h"

namespace kiln {

// Asks for them, and for the others of the same passes.
v1::RemarkOptions NotableRemarkOptions();

bool IsNotable(const v1::Remark& remark, const v1::Target& target);

bool SaysVectorized(const v1::Remark& remark);
// It gives a reason, and not only the fact.
bool SaysWhyNotVectorized(const v1::Remark& remark);

}  // namespace kiln
