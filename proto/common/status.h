// Early returns for absl::Status, and the bridge from errno.
#pragma once

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define RETURN_IF_ERROR(expression)                           \
  do {                                                        \
    if (absl::Status failure = (expression); !failure.ok()) { \
      return failure;                                         \
    }                                                         \
  } while (false)

#define KILN_JOIN_EXPANDED(a, b) a##b
#define KILN_JOIN(a, b) KILN_JOIN_EXPANDED(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ASSIGN_OR_RETURN(target, expression)                                            \
  auto KILN_JOIN(result_, __LINE__) = (expression);                                     \
  if (!KILN_JOIN(result_, __LINE__).ok()) return KILN_JOIN(result_, __LINE__).status(); \
  target = *std::move(KILN_JOIN(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)

namespace kiln {

// "<what>: <the error's text>".
inline absl::Status SystemError(absl::StatusCode code, const std::string& what, int error = errno) {
  return {code, what + ": " + std::generic_category().message(error)};
}

}  // namespace kiln
