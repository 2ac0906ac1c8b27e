#include "client/report/sizes.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "client/support/function_text.h"
#include "proto/common/text.h"

namespace kiln::report {
namespace {

using binary::Section;
using Rows = google::protobuf::RepeatedPtrField<Whole::Row>;
// A name, a source and a section.
using Key = std::array<std::string, 3>;

constexpr char kObjects[] = "the objects";
constexpr char kNoSource[] = "[no source]";

void Add(Bytes& to, const Section& section, uint64_t bytes) {
  if (section.kind == Section::kCode) to.set_code(to.code() + bytes);
  if (section.kind == Section::kConstants) to.set_constants(to.constants() + bytes);
  if (section.kind == Section::kData) to.set_data(to.data() + bytes);
  if (section.kind == Section::kZeros) to.set_zeros(to.zeros() + bytes);
  if (section.in_flash) to.set_flash(to.flash() + bytes);
  if (section.in_ram) to.set_ram(to.ram() + bytes);
}

// As a linker would: ".text" for ".text.main".
std::string OutputName(const std::string& section) {
  for (const std::string name : {".text", ".rodata", ".srodata", ".data.rel.ro", ".data", ".sdata",
                                 ".bss", ".sbss", ".tdata", ".tbss", ".gcc_except_table"}) {
    if (section == name || section.starts_with(name + ".")) return name;
  }
  return section;
}

void Sort(Rows& rows, uint64_t (*weight)(const Whole::Row&)) {
  std::sort(rows.pointer_begin(), rows.pointer_end(), [&](const auto* a, const auto* b) {
    return std::tuple(weight(*b), std::string_view(a->name()), std::string_view(a->source())) <
           std::tuple(weight(*a), std::string_view(b->name()), std::string_view(b->source()));
  });
}

class Tally {
 public:
  void AddModule(const Module& module, const binary::Contents& contents) {
    const std::string own = module.is_image() ? kNoSource : module.reply.module_name();
    std::vector<uint64_t> rest;
    std::vector<std::string> names;
    for (const Section& section : contents.sections) {
      rest.push_back(section.bytes);
      names.push_back(contents.is_linked ? section.name : OutputName(section.name));
    }
    const auto count = [&](std::string name, const std::string& source, size_t index,
                           uint64_t bytes) {
      if (bytes == 0) return;
      for (Bytes* sum : {&total_, &sections_[{names[index]}], &sources_[{source}],
                         &symbols_[{std::move(name), source, names[index]}]})
        Add(*sum, contents.sections[index], bytes);
    };
    for (const binary::Symbol& symbol : contents.symbols) {
      const uint64_t bytes = std::min(symbol.bytes, rest[symbol.section]);
      rest[symbol.section] -= bytes;
      count(IsOutlined(symbol.name) ? kOutlinedName : ToUtf8(Demangle(symbol.name)),
            symbol.source.empty() ? own : symbol.source, symbol.section, bytes);
    }
    for (size_t i = 0; i < rest.size(); ++i) count("[rest of " + names[i] + "]", own, i, rest[i]);
  }

  Whole Finish(const std::string& name, bool is_gpu) {
    Whole whole;
    whole.set_name(name);
    whole.set_is_gpu(is_gpu);
    *whole.mutable_bytes() = total_;
    for (const auto& [sums, rows] : {std::pair(&sections_, whole.mutable_sections()),
                                     std::pair(&sources_, whole.mutable_sources()),
                                     std::pair(&symbols_, whole.mutable_symbols())}) {
      while (!sums->empty()) {
        auto sum = sums->extract(sums->begin());
        Whole::Row& row = *rows->Add();
        row.set_name(std::move(sum.key()[0]));
        row.set_source(std::move(sum.key()[1]));
        row.set_section(std::move(sum.key()[2]));
        *row.mutable_bytes() = std::move(sum.mapped());
      }
      Sort(*rows, [](const Whole::Row& row) { return Total(row.bytes()); });
    }
    return whole;
  }

 private:
  Bytes total_;
  std::map<Key, Bytes> sections_, sources_, symbols_;
};

std::string BaseName(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// Two checkouts are in different folders, so a source counts by its last part.
Rows Differences(const Rows& before, const Rows& after, bool are_sources) {
  std::map<Key, Whole::Row> both;
  for (const Rows* rows : {&before, &after}) {
    for (const Whole::Row& row : *rows) {
      Whole::Row& sum = both[{are_sources ? BaseName(row.name()) : row.name(),
                              BaseName(row.source()), row.section()}];
      Accumulate(rows == &before ? *sum.mutable_before() : *sum.mutable_bytes(), row.bytes());
    }
  }
  Rows changed;
  for (auto& [key, row] : both) {
    if (row.mutable_bytes()->SerializeAsString() == row.mutable_before()->SerializeAsString())
      continue;
    row.set_name(key[0]);
    row.set_source(key[1]);
    row.set_section(key[2]);
    *changed.Add() = std::move(row);
  }
  Sort(changed, [](const Whole::Row& row) {
    return std::max(Total(row.bytes()), Total(row.before())) -
           std::min(Total(row.bytes()), Total(row.before()));
  });
  return changed;
}

}  // namespace

void Accumulate(Bytes& to, const Bytes& more) {
  to.set_code(to.code() + more.code());
  to.set_constants(to.constants() + more.constants());
  to.set_data(to.data() + more.data());
  to.set_zeros(to.zeros() + more.zeros());
  to.set_flash(to.flash() + more.flash());
  to.set_ram(to.ram() + more.ram());
}

uint64_t Total(const Bytes& bytes) {
  return bytes.code() + bytes.constants() + bytes.data() + bytes.zeros();
}

std::vector<Whole> AddUpSizes(const std::vector<Module>& modules) {
  const bool has_image = std::ranges::any_of(modules, &Module::is_image);
  std::vector<Whole> wholes;
  std::map<std::pair<bool, std::string>, Tally> groups;
  for (const Module& module : modules) {
    if (!module.contents || module.is_bitcode()) continue;
    if (module.is_image()) {
      Tally tally;
      tally.AddModule(module, *module.contents);
      wholes.push_back(tally.Finish(module.reply.module_name(), /*is_gpu=*/false));
    } else if (module.is_gpu() || !has_image) {
      groups[{module.is_gpu(), module.is_gpu() ? TargetName(module.reply) : kObjects}].AddModule(
          module, *module.contents);
    }
  }
  for (auto& [key, tally] : groups) wholes.push_back(tally.Finish(key.second, key.first));
  return wholes;
}

std::vector<Whole> CompareSizes(const std::vector<Whole>& before, const std::vector<Whole>& after) {
  // One image may have been renamed, but objects are never compared with one.
  const auto strays = [](const std::vector<Whole>& own, const std::vector<Whole>& other) {
    std::set<std::string> names;
    for (const Whole& whole : own) {
      if (!whole.is_gpu() && whole.name() != kObjects) names.insert(whole.name());
    }
    for (const Whole& whole : other) names.erase(whole.name());
    return names;
  };
  const std::set<std::string> gone = strays(before, after), added = strays(after, before);
  const auto key = [&](const Whole& whole) {
    return gone.size() == 1 && added.size() == 1 && gone.contains(whole.name()) ? *added.begin()
                                                                                : whole.name();
  };
  std::map<std::string, const Whole*> unmatched;
  for (const Whole& whole : before) unmatched[key(whole)] = &whole;
  std::vector<Whole> changes;
  const auto add = [&](const Whole& named) -> Whole& {
    changes.emplace_back().set_name(named.name());
    changes.back().set_is_gpu(named.is_gpu());
    return changes.back();
  };
  for (const Whole& now : after) {
    Whole& change = add(now);
    *change.mutable_bytes() = now.bytes();
    const auto match = unmatched.extract(key(now));
    if (match.empty()) continue;
    const Whole& was = *match.mapped();
    *change.mutable_before() = was.bytes();
    *change.mutable_sections() = Differences(was.sections(), now.sections(), false);
    *change.mutable_sources() = Differences(was.sources(), now.sources(), true);
    *change.mutable_symbols() = Differences(was.symbols(), now.symbols(), false);
  }
  for (const auto& [name, was] : unmatched) *add(*was).mutable_before() = was->bytes();
  return changes;
}

}  // namespace kiln::report
