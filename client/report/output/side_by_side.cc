#include "client/report/output/side_by_side.h"

#include <algorithm>
#include <map>
#include <set>

#include "client/support/function_text.h"

namespace kiln::report {
namespace {

template <typename Visit>
void ForEachKernel(const std::vector<Module>& modules, const Visit& visit) {
  for (const Module& module : modules) {
    for (const v1::FunctionStatistics& function : module.reply.statistics().functions()) {
      if (function.kernel()) visit(module.reply, function);
    }
  }
}

// Between the best and the worst share of a GPU's waves.
double OccupancyGap(const std::vector<const v1::FunctionStatistics*>& row) {
  double least = 1;
  double most = 0;
  for (const v1::FunctionStatistics* kernel : row) {
    if (kernel == nullptr) continue;
    least = std::min(least, ShareOfWaves(*kernel));
    most = std::max(most, ShareOfWaves(*kernel));
  }
  return most - least;
}

}  // namespace

SideBySide LineUpKernels(const std::vector<Module>& modules) {
  using Key = std::pair<std::string, std::string>;
  SideBySide table;
  std::set<Key> seen;
  std::set<std::string> ambiguous;
  ForEachKernel(modules, [&](const v1::CompileResponse& reply, const auto& kernel) {
    const std::string gpu = TargetName(reply);
    if (std::ranges::count(table.gpus, gpu) == 0) table.gpus.push_back(gpu);
    if (!seen.insert({kernel.name(), gpu}).second) ambiguous.insert(kernel.name());
  });

  std::map<Key, std::vector<const v1::FunctionStatistics*>> rows;
  ForEachKernel(modules, [&](const v1::CompileResponse& reply, const auto& kernel) {
    const std::string& source = kernel.file().empty() ? reply.module_name() : kernel.file();
    auto& row = rows[{kernel.name(), ambiguous.contains(kernel.name()) ? source : ""}];
    row.resize(table.gpus.size());
    row[std::ranges::find(table.gpus, TargetName(reply)) - table.gpus.begin()] = &kernel;
  });
  std::multimap<double, SideBySide::Row> by_gap;
  for (const auto& [key, row] : rows) {
    if (std::ssize(row) - std::ranges::count(row, nullptr) > 1)
      by_gap.emplace(-OccupancyGap(row), SideBySide::Row{row, key.second});
  }
  for (auto& [gap, row] : by_gap) table.rows.push_back(std::move(row));
  return table;
}

}  // namespace kiln::report
