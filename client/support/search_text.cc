#include "client/support/search_text.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/support/function_text.h"
#include "proto/common/text.h"

namespace kiln {
namespace {

std::string Describe(const v1::Search::Gain& gain) {
  std::vector<std::string> parts;
  for (const auto& [saved, unit] :
       {std::pair(gain.code_bytes(), "bytes"), std::pair(gain.scratch_bytes(), "bytes of scratch"),
        std::pair(gain.spills(), "spills")}) {
    if (saved != 0) parts.push_back(absl::StrFormat("%+d %s", -int64_t{saved}, unit));
  }
  if (parts.empty()) return gain.setting();
  return absl::StrCat(gain.setting(), " (", absl::StrJoin(parts, ", "), ")");
}

std::string Outcome(const v1::Search& search) {
  if (!search.idle_reason().empty())
    return "the search changed nothing, since " + search.idle_reason();
  if (search.units() == 0) return "each function has the forced setting";
  if (search.stock_bytes() > 0) {
    const auto stock = static_cast<double>(search.stock_bytes());
    return absl::StrFormat("the search took stock's %d bytes to %d after linking (%+.1f%%)",
                           search.stock_bytes(), search.bytes(),
                           (static_cast<double>(search.bytes()) - stock) * 100 / stock);
  }
  int64_t scratch = 0;
  int64_t spills = 0;
  for (const v1::Search::Function& kernel : search.functions()) {
    for (const v1::Search::Gain& gain : kernel.gains()) {
      scratch += gain.scratch_bytes();
      spills += gain.spills();
    }
  }
  return absl::StrCat("the search saved ", scratch, " bytes of scratch and ",
                      Count(spills, "spill"), " in ", Count(search.functions_size(), "kernel"),
                      ", beside stock's");
}

}  // namespace

std::string SummarizeSearch(const v1::CompileResponse& response) {
  return ForTerminal(response.module_name() + ": " + Outcome(response.search()) + "\n");
}

std::string ListWinners(const v1::Search& search) {
  std::string text;
  if (search.units() > 0)
    absl::StrAppend(&text, "  trials   ", search.reused_units(), " of ", search.units(),
                    " reused\n");
  for (const v1::Search::Function& function : search.functions()) {
    absl::StrAppend(
        &text, "  winner   ", Demangle(function.name()), ": ",
        absl::StrJoin(function.gains(), ", ",
                      [](std::string* out, const auto& gain) { *out += Describe(gain); }),
        "\n");
  }
  return text;
}

}  // namespace kiln
