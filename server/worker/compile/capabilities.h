// What this build of the compiler can do, and who it is.
#pragma once

#include "kiln/v1/service.pb.h"

namespace kiln {

// Everything but the limits, which are the daemon's.
v1::Capabilities DescribeCompiler();

}  // namespace kiln
