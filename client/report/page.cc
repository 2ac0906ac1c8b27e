#include "client/report/page.h"

#include <set>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/report/page.pb.h"
#include "client/report/page_template.h"
#include "client/report/side_by_side.h"
#include "client/support/files.h"
#include "client/support/function_text.h"
#include "client/support/notable_remarks.h"
#include "client/support/reply_text.h"
#include "proto/common/text.h"

namespace kiln::report {
namespace {

constexpr uint32_t kLinesBefore = 3;
constexpr uint32_t kLinesAfter = 6;
constexpr size_t kMaxLineBytes = 400;

std::string Readable(const std::string& name) { return ToUtf8(Demangle(name)); }

class PageBuilder {
 public:
  explicit PageBuilder(SourceFiles& sources) : sources_(sources) {}

  void AddModule(const SavedReply& saved) {
    Page::Module& module = *page_.add_modules();
    module.set_target(TargetName(saved.reply));
    v1::CompileResponse& reply = *module.mutable_reply() = saved.reply;
    reply.clear_outputs();
    for (v1::FunctionStatistics& function : *reply.mutable_statistics()->mutable_functions()) {
      function.set_name(Readable(function.name()));
      Locate(saved, function, /*quoted=*/function.kernel());
    }
    for (v1::Diagnostic& diagnostic : *reply.mutable_diagnostics()) {
      diagnostic.set_function(Readable(diagnostic.function()));
      Locate(saved, diagnostic, /*quoted=*/false);
    }
    for (v1::Remark& remark : *reply.mutable_remarks()) {
      Page::Remark& entry = *page_.add_remarks();
      entry.set_module(page_.modules_size() - 1);
      entry.set_notable(IsNotable(remark, reply.target()));
      remark.set_message(PlainMessage(remark));
      remark.clear_arguments();
      remark.set_function(Readable(remark.function()));
      Locate(saved, remark, /*quoted=*/true);
      *entry.mutable_remark() = std::move(remark);
    }
    reply.clear_remarks();
  }

  void AddSideBySide(const SideBySide& kernels) {
    for (const std::string& gpu : kernels.gpus) page_.add_gpus(gpu);
    for (const auto& row : kernels.rows) {
      Page::KernelOnGpus& kernel = *page_.add_side_by_side();
      for (size_t i = 0; i < row.size(); ++i) {
        if (row[i] == nullptr) continue;
        kernel.set_name(Readable(row[i]->name()));
        (*kernel.mutable_gpus())[kernels.gpus[i]] = *row[i];
      }
    }
  }

  void QuoteSources() {
    for (const auto& [path, wanted] : wanted_lines_) {
      const std::string text = ReadText(path).value_or("");
      auto& lines = *(*page_.mutable_sources())[ToUtf8(path)].mutable_lines();
      uint32_t number = 0;
      for (const absl::string_view raw : absl::StrSplit(absl::StripSuffix(text, "\n"), '\n')) {
        ++number;
        const auto nearest = wanted.lower_bound(number - std::min(number, kLinesAfter));
        if (nearest == wanted.end()) break;
        if (*nearest <= number + kLinesBefore)
          lines[number] = Abbreviate(std::string(absl::StripSuffix(raw, "\r")), kMaxLineBytes);
      }
    }
  }

  const Page& page() const { return page_; }

 private:
  template <typename Located>
  void Locate(const SavedReply& saved, Located& located, bool quoted) {
    if (located.file().empty()) return;
    const SourceFiles::Found& found = sources_.Find(saved, located.file());
    located.set_file(ToUtf8(found.path));
    if (quoted && found.may_quote && located.line() > 0)
      wanted_lines_[found.path].insert(located.line());
  }

  SourceFiles& sources_;
  Page page_;
  std::map<std::string, std::set<uint32_t>> wanted_lines_;
};

}  // namespace

std::string FormatPage(const std::vector<SavedReply>& replies, SourceFiles& sources,
                       bool quote_source) {
  PageBuilder builder(sources);
  for (const SavedReply& saved : replies) builder.AddModule(saved);
  builder.AddSideBySide(LineUpKernels(replies));
  if (quote_source) builder.QuoteSources();
  // With no "<" in it, the data cannot end its element.
  const std::string json =
      absl::StrReplaceAll(FormatJson(builder.page(), /*one_line=*/true), {{"<", "\\u003c"}});
  return absl::StrReplaceAll(kPageTemplate, {{"%DATA%", json}});
}

}  // namespace kiln::report
