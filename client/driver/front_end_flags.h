// The `clang -cc1` flags whose whole effect is on the front end, and so on the IR and on the files
// that the front end writes. A flag that is neither here nor in cc1_job.cc is compiled locally.
//
// Before adding one, check that clang's BackendUtil.cpp does not read its option, and add it to the
// matrix in tests/e2e/kiln-cc/test_launcher.py.
#pragma once

#include <optional>
#include <string_view>

namespace kiln::cc {

// How many of the following words belong to the flag. Empty if it is not listed.
std::optional<int> FrontEndFlagValues(std::string_view flag);

}  // namespace kiln::cc
