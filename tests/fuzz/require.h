// How a fuzzer states a property. libFuzzer keeps the input that made it abort.
#pragma once

#include <cstdio>
#include <cstdlib>

namespace kiln {

inline void Require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "does not hold: %s\n", property);
  std::abort();
}

}  // namespace kiln
