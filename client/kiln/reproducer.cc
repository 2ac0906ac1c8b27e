#include "client/kiln/reproducer.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/support/files.h"
#include "proto/common/digest.h"
#include "proto/common/status.h"

namespace kiln {
namespace {

constexpr char kMagic[] = "kiln reproducer ";
constexpr int kVersion = 1;

}  // namespace

absl::Status SaveReproducer(const std::string& path, v1::CompileRequest request) {
  for (v1::Input& input : *request.mutable_inputs())
    *input.mutable_digest() = DigestOf(input.data());
  return WriteFile(path, absl::StrCat(kMagic, kVersion, "\n", request.SerializeAsString()));
}

absl::StatusOr<v1::CompileRequest> LoadReproducer(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  absl::string_view rest = bytes;
  int version = 0;
  if (!absl::ConsumePrefix(&rest, kMagic) ||
      !absl::SimpleAtoi(rest.substr(0, rest.find('\n')), &version)) {
    return absl::InvalidArgumentError(
        "'" + path + "' is not a reproducer; make one with `kiln compile --save-reproducer`");
  }
  if (version > kVersion) {
    return absl::InvalidArgumentError(absl::StrCat("'", path, "' is a reproducer of version ",
                                                   version, ", and this kiln reads up to ",
                                                   kVersion, "; upgrade Kiln"));
  }
  rest.remove_prefix(rest.find('\n') + 1);
  v1::CompileRequest request;
  // `emit` follows the inputs and is always set, so a file that was cut off between fields lacks
  // it.
  if (!request.ParseFromArray(rest.data(), static_cast<int>(rest.size())) ||
      request.emit() == v1::Output::KIND_UNSPECIFIED) {
    return absl::InvalidArgumentError("the reproducer '" + path +
                                      "' is cut off or damaged; copy it again, as binary");
  }
  return request;
}

}  // namespace kiln
