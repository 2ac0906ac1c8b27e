// Computes the digests that name inputs on the wire.
#pragma once

#include <string_view>

#include "kiln/v1/request.pb.h"

namespace kiln {

v1::Digest DigestOf(std::string_view bytes);

}  // namespace kiln
