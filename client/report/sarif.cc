#include "client/report/sarif.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "client/report/sarif.pb.h"
#include "client/support/function_text.h"
#include "client/support/reply_text.h"
#include "proto/common/text.h"

namespace kiln::report {
namespace {

std::string UriOf(const std::string& path) {
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const char c : path) {
    if (absl::ascii_isalnum(c) || absl::StrContains("/-._~", c)) {
      uri += c;
    } else {
      absl::StrAppendFormat(&uri, "%%%02X", static_cast<unsigned char>(c));
    }
  }
  return uri;
}

// Even in SARIF's plain text, {0} is a placeholder and [text](target) is a link.
std::string EscapeMessage(const std::string& text) {
  std::string message = absl::StrReplaceAll(ToUtf8(text), {{"{", "{{"}, {"}", "}}"}});
  if (absl::StrContains(message, "]("))
    absl::StrReplaceAll({{"\\", "\\\\"}, {"[", "\\["}, {"]", "\\]"}}, &message);
  return message;
}

void Locate(const Finding& finding, SourceFiles& sources, sarif::Location& location) {
  const SavedReply& saved = *finding.module;
  const std::string& file = finding.file.empty() ? saved.reply.module_name() : finding.file;
  sarif::Location::Physical& physical = *location.mutable_physical_location();
  physical.mutable_artifact_location()->set_uri(UriOf(sources.Find(saved, file).path));
  if (finding.line > 0) physical.mutable_region()->set_start_line(finding.line);
  if (finding.function.empty()) return;
  sarif::Location::Logical& logical = *location.add_logical_locations();
  logical.set_fully_qualified_name(ToUtf8(Demangle(finding.function)));
  logical.set_decorated_name(finding.function);
  logical.set_kind("function");
}

}  // namespace

std::string FormatSarif(const std::vector<Finding>& findings, SourceFiles& sources) {
  sarif::Log log;
  log.set_schema("https://json.schemastore.org/sarif-2.1.0.json");
  log.set_version("2.1.0");
  sarif::Run& run = *log.add_runs();
  sarif::Run::Driver& driver = *run.mutable_tool()->mutable_driver();
  driver.set_name("Kiln");
  driver.set_version(KILN_VERSION);
  std::set<std::string> rules;
  for (const Finding& finding : findings) {
    if (rules.insert(finding.rule).second) driver.add_rules()->set_id(finding.rule);
    sarif::Result& result = *run.add_results();
    result.set_rule_id(finding.rule);
    result.set_level(LevelName(finding.level));
    const std::string subject = finding.function.empty() ? "" : Demangle(finding.function) + ": ";
    result.mutable_message()->set_text(EscapeMessage(subject + finding.message));
    if (finding.module != nullptr) Locate(finding, sources, *result.add_locations());
  }
  return FormatJson(log, /*one_line=*/false);
}

}  // namespace kiln::report
