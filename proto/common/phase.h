// Words for a job's phases, in messages and progress lines.
#pragma once

#include "kiln/v1/response.pb.h"

namespace kiln {

inline const char* Activity(v1::Phase phase) {
  switch (phase) {
    case v1::QUEUE:
      return "waiting";
    case v1::PARSE:
      return "parsing";
    case v1::VERIFY:
      return "verifying";
    case v1::LINK_LIBRARIES:
    case v1::LINK_HSACO:
      return "linking";
    case v1::OPTIMIZE:
      return "optimising";
    case v1::CODEGEN:
      return "generating code";
    case v1::MEASURE:
      return "measuring";
    default:
      return "starting";
  }
}

}  // namespace kiln
