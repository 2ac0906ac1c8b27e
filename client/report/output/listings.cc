#include "client/report/output/listings.h"

#include <algorithm>

#include "client/binary/files.h"
#include "client/report/budget.h"
#include "proto/common/status.h"

namespace kiln::report {
namespace {

// Of code. The page takes about ten times as much.
constexpr uint64_t kMaxBytes = 512 << 10;

struct Candidate {
  const Module* module;
  const v1::FunctionStatistics* function;
};

}  // namespace

absl::StatusOr<Listings> ListFunctions(const std::vector<Module>& modules,
                                       const std::vector<std::string>& patterns) {
  std::vector<Candidate> candidates;
  for (const Module& module : modules) {
    for (const v1::FunctionStatistics& function : module.reply.statistics().functions()) {
      const auto matches = [&](const std::string& pattern) {
        return MatchesName(pattern, function.name());
      };
      if (module.contents && (patterns.empty() || std::ranges::any_of(patterns, matches)))
        candidates.push_back({&module, &function});
    }
  }
  if (candidates.empty() && !patterns.empty())
    return absl::NotFoundError("--assembly matches no function of a binary; mend its pattern");
  std::ranges::sort(candidates, {}, [](const Candidate& each) {
    return std::tuple(!each.function->kernel(), ~each.function->code_bytes(), each.module,
                      std::string_view(each.function->name()));
  });
  struct Wanted {
    std::set<std::string> names;
    std::map<uint64_t, const Module*> modules;
  };
  std::map<std::filesystem::path, Wanted> by_file;
  uint64_t bytes = 0;
  for (const auto& [module, function] : candidates) {
    if (patterns.empty() && bytes + function->code_bytes() > kMaxBytes) continue;
    bytes += function->code_bytes();
    by_file[module->file].names.insert(function->name());
    by_file[module->file].modules[module->hash] = module;
  }
  Listings listings;
  for (const auto& [file, wanted] : by_file) {
    ASSIGN_OR_RETURN(std::vector<binary::Binary> binaries,
                     binary::ReadBinaries(file, wanted.names));
    for (binary::Binary& each : binaries) {
      const auto module = wanted.modules.find(each.hash);
      if (module == wanted.modules.end()) continue;
      for (auto& [name, listing] : each.contents.listings)
        listings[{module->second, name}] = std::move(listing);
    }
  }
  return listings;
}

}  // namespace kiln::report
