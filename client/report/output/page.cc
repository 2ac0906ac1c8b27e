#include "client/report/output/page.h"

#include <set>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/report/output/listings.h"
#include "client/report/output/page.pb.h"
#include "client/report/output/records.h"
#include "client/report/output/side_by_side.h"
#include "client/report/page_template.h"
#include "client/report/sizes.h"
#include "client/support/files.h"
#include "client/support/function_text.h"
#include "client/support/notable_remarks.h"
#include "client/support/reply_text.h"
#include "proto/common/status.h"
#include "proto/common/text.h"

namespace kiln::report {
namespace {

constexpr uint32_t kLinesBefore = 3;
constexpr uint32_t kLinesAfter = 6;
constexpr size_t kMaxLineBytes = 400;

std::string Readable(const std::string& name) { return ToUtf8(Demangle(name)); }

// The rest of a long list counts as one row, so that it still adds up.
void Shorten(Whole& whole) {
  constexpr int kMaxRows = 5000;
  for (auto* rows : {whole.mutable_sources(), whole.mutable_symbols()}) {
    if (rows->size() <= kMaxRows) continue;
    Whole::Row rest;
    rest.set_name("[" + Count(rows->size() - kMaxRows, "smaller one") + "]");
    for (int i = kMaxRows; i < rows->size(); ++i) {
      Accumulate(*rest.mutable_bytes(), rows->Get(i).bytes());
      Accumulate(*rest.mutable_before(), rows->Get(i).before());
    }
    rows->DeleteSubrange(kMaxRows, rows->size() - kMaxRows);
    *rows->Add() = std::move(rest);
  }
}

// With no "<" in it, the data cannot end its element.
void AppendJson(const google::protobuf::Message& message, std::string& page) {
  page += absl::StrReplaceAll(FormatJson(message, /*one_line=*/true), {{"<", "\\u003c"}});
}

class PageBuilder {
 public:
  explicit PageBuilder(SourceFiles& sources) : sources_(sources) {}

  Page::Module Describe(const Module& module, const Listings& listings) {
    Page::Module entry;
    entry.set_target(TargetName(module.reply));
    entry.set_has_binary(module.contents.has_value());
    entry.set_name_in_folder(ToUtf8(module.name_in_folder));
    v1::CompileResponse& reply = *entry.mutable_reply() = module.reply;
    reply.clear_outputs();
    for (uint32_t i = 0;
         v1::FunctionStatistics& function : *reply.mutable_statistics()->mutable_functions()) {
      if (const auto found = listings.find({&module, function.name()}); found != listings.end())
        (*entry.mutable_listings())[i] = Describe(module, found->second);
      ++i;
      function.set_name(Readable(function.name()));
      Locate(module, function, /*quoted=*/function.kernel());
    }
    for (v1::Diagnostic& diagnostic : *reply.mutable_diagnostics()) {
      diagnostic.set_function(Readable(diagnostic.function()));
      Locate(module, diagnostic, /*quoted=*/false);
    }
    for (v1::Remark& remark : *reply.mutable_remarks()) {
      Page::Remark& note = *entry.add_remarks();
      note.set_notable(IsNotable(remark, reply.target()));
      remark.set_message(PlainMessage(remark));
      remark.clear_arguments();
      remark.set_function(Readable(remark.function()));
      Locate(module, remark, /*quoted=*/true);
      *note.mutable_remark() = std::move(remark);
    }
    reply.clear_remarks();
    return entry;
  }

  void AddSideBySide(const SideBySide& kernels) {
    for (const std::string& gpu : kernels.gpus) page_.add_gpus(gpu);
    for (const SideBySide::Row& row : kernels.rows) {
      Page::KernelOnGpus& kernel = *page_.add_side_by_side();
      kernel.set_module(row.source);
      for (size_t i = 0; i < row.on_gpus.size(); ++i) {
        if (row.on_gpus[i] == nullptr) continue;
        kernel.set_name(Readable(row.on_gpus[i]->name()));
        (*kernel.mutable_gpus())[kernels.gpus[i]] = *row.on_gpus[i];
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

  Page& page() { return page_; }

 private:
  Page::Listing Describe(const Module& module,
                         const std::vector<binary::Instruction>& instructions) {
    Page::Listing listing;
    std::map<std::string, uint32_t> files;
    for (const binary::Instruction& instruction : instructions) {
      v1::Diagnostic place;
      place.set_file(instruction.file);
      place.set_line(instruction.line);
      Locate(module, place, /*quoted=*/true);
      const auto [file, is_new] = files.try_emplace(place.file(), files.size());
      if (is_new) listing.add_files(place.file());
      listing.add_instructions(instruction.text);
      listing.add_offsets(instruction.offset);
      listing.add_lines(instruction.line);
      listing.add_file_indexes(file->second);
    }
    return listing;
  }

  template <typename Located>
  void Locate(const Module& module, Located& located, bool quoted) {
    if (located.file().empty()) return;
    const SourceFiles::Found& found = sources_.Find(module, located.file());
    located.set_file(ToUtf8(found.path));
    if (quoted && found.may_quote && located.line() > 0)
      wanted_lines_[found.path].insert(located.line());
  }

  SourceFiles& sources_;
  Page page_;
  std::map<std::string, std::set<uint32_t>> wanted_lines_;
};

}  // namespace

absl::StatusOr<std::string> FormatPage(const Survey& build, const Report* diff,
                                       SourceFiles& sources, const PageOptions& options) {
  ASSIGN_OR_RETURN(const Listings listings, ListFunctions(build.modules, options.assembly));
  const std::pair<absl::string_view, absl::string_view> around =
      absl::StrSplit(kPageTemplate, "%DATA%");
  std::string text = std::string(around.first) + "[[";
  PageBuilder builder(sources);
  // One at a time, since Protobuf needs several copies of what it prints.
  for (const Module& module : build.modules) {
    if (&module != build.modules.data()) text += ',';
    AppendJson(builder.Describe(module, listings), text);
  }
  builder.AddSideBySide(LineUpKernels(build.modules));
  if (options.quote_source) builder.QuoteSources();
  Page& page = builder.page();
  page.set_is_before_linking(IsBeforeLinking(build.modules));
  *page.mutable_report() = RecordBuild(build, /*with_functions=*/false);
  for (Whole& whole : *page.mutable_report()->mutable_sizes()) Shorten(whole);
  if (diff != nullptr) {
    *page.mutable_diff() = *diff;
    for (Whole& whole : *page.mutable_diff()->mutable_sizes()) Shorten(whole);
  }
  text += "],";
  AppendJson(page, text);
  absl::StrAppend(&text, "]", around.second);
  return text;
}

}  // namespace kiln::report
