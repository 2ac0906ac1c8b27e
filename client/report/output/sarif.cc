#include "client/report/output/sarif.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "client/report/output/sarif.pb.h"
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

void Locate(const Finding& finding, SourceFiles& sources, const std::string& elsewhere,
            sarif::Location& location) {
  const Module* module = finding.module;
  const std::string& file = !finding.file.empty() ? finding.file
                            : module              ? module->reply.module_name()
                                                  : elsewhere;
  sarif::Location::Physical& physical = *location.mutable_physical_location();
  physical.mutable_artifact_location()->set_uri(
      UriOf(module == nullptr || file.empty() ? elsewhere : sources.Find(*module, file).path));
  physical.mutable_region()->set_start_line(std::max(finding.line, 1U));
  if (finding.function.empty()) return;
  sarif::Location::Logical& logical = *location.add_logical_locations();
  logical.set_fully_qualified_name(ToUtf8(Demangle(finding.function)));
  logical.set_decorated_name(finding.function);
  logical.set_kind("function");
}

}  // namespace

std::string FormatSarif(std::vector<Finding> findings, SourceFiles& sources,
                        const std::string& elsewhere) {
  constexpr size_t kMaxResults = 25'000;
  std::vector<Finding> chosen;
  for (const Finding::Level level : {Finding::kError, Finding::kWarning, Finding::kNote}) {
    for (Finding& finding : findings) {
      if (finding.level == level && chosen.size() < kMaxResults)
        chosen.push_back(std::move(finding));
    }
  }
  if (findings.size() > kMaxResults) {
    chosen.back() = {Finding::kNote, "report/left_out",
                     Count(findings.size() - kMaxResults + 1, "more result") + " did not fit"};
  }
  sarif::Log log;
  log.set_schema("https://json.schemastore.org/sarif-2.1.0.json");
  log.set_version("2.1.0");
  sarif::Run& run = *log.add_runs();
  sarif::Run::Driver& driver = *run.mutable_tool()->mutable_driver();
  driver.set_name("Kiln");
  driver.set_version(KILN_VERSION);
  std::set<std::string> rules;
  for (const Finding& finding : chosen) {
    if (rules.insert(finding.rule).second) driver.add_rules()->set_id(finding.rule);
    sarif::Result& result = *run.add_results();
    result.set_rule_id(finding.rule);
    result.set_level(LevelName(finding.level));
    const std::string subject = finding.function.empty() ? "" : Demangle(finding.function) + ": ";
    result.mutable_message()->set_text(EscapeMessage(subject + finding.message));
    Locate(finding, sources, elsewhere, *result.add_locations());
  }
  return FormatJson(log, /*one_line=*/false);
}

}  // namespace kiln::report
