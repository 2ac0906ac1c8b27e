// The life of a fork: get ready, enter the sandbox, wait for one job, answer it, and exit.
#pragma once

#include "kiln/v1/service.pb.h"

namespace kiln {

[[noreturn]] void RunJobProcess(int socket, const v1::Limits& limits);

}  // namespace kiln
