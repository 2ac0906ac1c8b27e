// Why a launcher does not use the service for a command or a job.
#pragma once

#include <string>

namespace kiln {

struct Local {
  enum class Kind {
    // A link or a preprocessing, or a command that fails, and runs again only to say why.
    kNoCompile,
    kOtherTarget,
    // The driver made no plan: it is another compiler, or failed, or seems to be a link.
    // MayCompileOurTarget can tell.
    kUnknownTarget,
    // The rest compile for one of Kiln's targets, which KILN_STRICT forbids.
    kUnsupported,
    kServiceAway,
    // The private daemon refused a setting. That is an error even without KILN_STRICT.
    kWrongSettings,
  };

  bool CompilesOurTarget() const {
    return kind == Kind::kUnsupported || kind == Kind::kServiceAway || kind == Kind::kWrongSettings;
  }

  Kind kind;
  // For people. `kiln cache stats` counts each.
  std::string reason;
  // What the service said.
  std::string detail = {};
};

inline Local NoCompile(std::string reason = "no compile") {
  return {Local::Kind::kNoCompile, std::move(reason)};
}

inline Local OtherTarget() { return {Local::Kind::kOtherTarget, "other target"}; }

inline Local Unsupported(std::string reason, std::string detail = "") {
  return {Local::Kind::kUnsupported, std::move(reason), std::move(detail)};
}

}  // namespace kiln
