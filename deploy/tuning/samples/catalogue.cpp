// Training input: C++ that leans on the standard library. It is compiled, and never run.

#include <algorithm>
#include <chrono>
#include <functional>
#include <iomanip>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <variant>
#include <vector>

#ifndef VERSION
#define VERSION 0
#endif

namespace catalogue {

using Field = std::variant<std::monostate, long, double, std::string>;
using Row = std::map<std::string, Field, std::less<>>;

class BadQuery : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Parts>
std::string Join(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

std::string Show(const Field& field) {
  return std::visit(
      [](const auto& value) -> std::string {
        if constexpr (std::is_same_v<std::decay_t<decltype(value)>, std::monostate>)
          return "-";
        else
          return Join(std::setw(12), value);
      },
      field);
}

struct Condition {
  virtual ~Condition() = default;
  virtual bool Holds(const Row& row) const = 0;
};

template <typename Compare>
class Comparison final : public Condition {
 public:
  Comparison(std::string name, Field limit) : name_(std::move(name)), limit_(std::move(limit)) {}
  bool Holds(const Row& row) const override {
    const auto found = row.find(name_);
    return found != row.end() && Compare()(found->second, limit_);
  }

 private:
  std::string name_;
  Field limit_;
};

std::unique_ptr<Condition> Parse(std::string_view text) {
  const size_t at = text.find_first_of("<=");
  if (at == text.npos) throw BadQuery(Join("no sign in ", std::quoted(text)));
  const std::string name(text.substr(0, at)), rest(text.substr(at + 1));
  Field limit = rest;
  try {
    limit = std::stol(rest);
  } catch (const std::invalid_argument&) {
    if (rest.empty()) throw BadQuery("no limit for " + name);
  }
  if (text[at] == '<') return std::make_unique<Comparison<std::less<>>>(name, limit);
  return std::make_unique<Comparison<std::equal_to<>>>(name, limit);
}

class Table {
 public:
  void Add(Row row);
  std::string Report(const std::vector<std::string>& queries, const std::string& order) const;
  std::optional<double> Mean(const std::string& name) const;

 private:
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<const Row>> rows_;
  std::unordered_map<std::string, std::set<size_t>> having_;
  std::vector<std::function<void(const Row&)>> listeners_;
};

void Table::Add(Row row) {
  const std::lock_guard lock(mutex_);
  row.emplace("added", long{std::chrono::steady_clock::now().time_since_epoch().count()});
  for (const auto& [name, field] : row) having_[name].insert(rows_.size());
  rows_.push_back(std::make_shared<const Row>(std::move(row)));
  for (const auto& listener : listeners_) listener(*rows_.back());
  listeners_.emplace_back([last = rows_.back()](const Row& next) {
    if (next == *last) throw BadQuery("a row came twice");
  });
}

std::string Table::Report(const std::vector<std::string>& queries, const std::string& order) const {
  std::vector<std::unique_ptr<Condition>> conditions;
  std::transform(queries.begin(), queries.end(), std::back_inserter(conditions), Parse);
  std::vector<std::tuple<std::string, const Row*>> chosen;
  for (const auto& row : rows_) {
    const auto holds = [&](const auto& condition) { return condition->Holds(*row); };
    if (std::all_of(conditions.begin(), conditions.end(), holds))
      chosen.emplace_back(Show(row->at(order)), row.get());
  }
  std::sort(chosen.begin(), chosen.end());
  std::string report = Join(chosen.size(), " rows\n");
  for (const auto& [key, row] : chosen) {
    for (const auto& [name, field] : *row) report += name + "=" + Show(field) + " ";
    report.back() = '\n';
  }
  return report;
}

std::optional<double> Table::Mean(const std::string& name) const {
  const auto found = having_.find(name);
  if (found == having_.end()) return std::nullopt;
  const auto add = [&](double sum, size_t at) {
    return sum + std::get<double>(rows_[at]->at(name));
  };
  return std::accumulate(found->second.begin(), found->second.end(), VERSION + 0.0, add) /
         found->second.size();
}

}  // namespace catalogue
