#include "client/support/reply_files.h"

#include "absl/strings/escaping.h"
#include "client/support/reply_text.h"
#include "proto/common/digest.h"
#include "proto/common/status.h"

namespace kiln {

absl::StatusOr<std::string> HashOfObject(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  return absl::BytesToHexString(DigestOf(bytes).hash());
}

absl::Status WriteOutputs(const v1::CompileResponse& reply, const OutputPaths& paths, Links links) {
  for (auto output = reply.outputs().rbegin(); output != reply.outputs().rend(); ++output) {
    const std::string& path = output->kind() == v1::Output::REMARKS_YAML  ? paths.remarks_yaml
                              : output->kind() == v1::Output::SPLIT_DWARF ? paths.split_dwarf
                                                                          : paths.main;
    if (!path.empty()) RETURN_IF_ERROR(WriteFile(path, output->data(), links));
  }
  return absl::OkStatus();
}

std::string FormatSavedReply(v1::CompileResponse reply, bool one_line) {
  for (v1::Output& output : *reply.mutable_outputs()) output.clear_data();
  reply.clear_transcript();
  return FormatJson(reply, one_line);
}

}  // namespace kiln
