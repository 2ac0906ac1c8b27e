// A job is a CompileRequest in normal form: its defaults are filled in, its first input is the
// module, and whatever can be checked without LLVM has been. Later stages rely on that.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "kiln/v1/service.pb.h"

namespace kiln {

// To ignore a setting from a newer client would be to return code that it did not ask for.
absl::Status CheckAllKnown(const google::protobuf::Message& message);

// Checks a request and rewrites it in normal form, but for the order of its inputs, to which an
// upload still refers. Every input then has a digest, which is right if it has bytes too.
absl::Status CheckRequest(v1::CompileRequest& request, const v1::Limits& limits);

int CountInputs(const v1::CompileRequest& request, v1::Input::Role role);
// Whether the reply has a SPLIT_DWARF output.
bool SplitsDwarf(const v1::CompileRequest& request);

// The indices of the inputs that came as a digest alone.
std::vector<int> MissingInputs(const v1::CompileRequest& request);

// The size of all inputs, uploaded or not.
uint64_t InputBytes(const v1::CompileRequest& request);

// What a checked request will take in memory, once it is uploaded.
uint64_t MemoryBytes(const v1::CompileRequest& request);

// Turns a checked request into a job, once the `uploaded` inputs have their bytes. Fails if those
// do not match their digests.
absl::Status SealJob(v1::CompileRequest& request, const std::vector<int>& uploaded);

// The name of the module, or "" if the request has none.
std::string ModuleName(const v1::CompileRequest& request);

}  // namespace kiln
