#include "client/report/comparison.h"

#include <map>

#include "client/support/function_text.h"
#include "client/support/notable_remarks.h"

namespace kiln::report {
namespace {

using Key = std::vector<std::string>;

// Moves to `pairs` the things whose key occurs equally often on both sides. Those of one key are
// paired in order.
template <typename T, typename KeyOf>
void Match(Pair<std::vector<T>>& unmatched, std::vector<Pair<T>>& pairs, const KeyOf& key_of) {
  std::map<Key, Pair<std::vector<T*>>> groups;
  for (T& thing : unmatched.before) groups[key_of(thing)].before.push_back(&thing);
  for (T& thing : unmatched.after) groups[key_of(thing)].after.push_back(&thing);
  for (const auto& [key, group] : groups) {
    if (group.before.size() != group.after.size()) continue;
    for (size_t i = 0; i < group.before.size(); ++i)
      pairs.push_back({std::exchange(*group.before[i], {}), std::exchange(*group.after[i], {})});
  }
  std::erase_if(unmatched.before, [](const T& thing) { return !thing; });
  std::erase_if(unmatched.after, [](const T& thing) { return !thing; });
}

template <typename T>
void AddUnmatched(const Pair<std::vector<T>>& unmatched, std::vector<Pair<T>>& pairs) {
  for (const T& thing : unmatched.before) pairs.push_back({.before = thing});
  for (const T& thing : unmatched.after) pairs.push_back({.after = thing});
}

std::vector<Pair<const Module*>> MatchModules(const std::vector<Module>& before,
                                              const std::vector<Module>& after) {
  // Whoever names two replies means them to be compared, even for two GPUs.
  if (before.size() == 1 && after.size() == 1) return {{&before.front(), &after.front()}};

  Pair<std::vector<const Module*>> unmatched;
  for (const Module& module : before) unmatched.before.push_back(&module);
  for (const Module& module : after) unmatched.after.push_back(&module);
  std::vector<Pair<const Module*>> pairs;
  Match(unmatched, pairs, [](const Module* m) {
    return Key{TargetName(m->reply), m->name_in_folder, m->reply.module_name()};
  });
  Match(unmatched, pairs, [](const Module* m) {
    const std::filesystem::path module = m->reply.module_name();
    return Key{TargetName(m->reply), m->name_in_folder, module.filename()};
  });
  Match(unmatched, pairs,
        [](const Module* m) { return Key{TargetName(m->reply), m->reply.module_name()}; });
  // An object names its source otherwise than a reply does.
  Match(unmatched, pairs, [](const Module* m) {
    return Key{TargetName(m->reply), m->name_in_folder.empty() && !m->is_image()
                                         ? m->reply.module_name()
                                         : m->name_in_folder};
  });
  // A lone image may have its version in its name.
  Match(unmatched, pairs, [](const Module* m) {
    return Key{TargetName(m->reply),
               m->is_image() ? "" : m->name_in_folder + " " + m->reply.module_name()};
  });
  AddUnmatched(unmatched, pairs);
  return pairs;
}

std::vector<Function> FunctionsOf(const Module* module) {
  if (module == nullptr) return {};
  std::map<std::string_view, uint32_t> loops = CountVectorizedLoops(module->reply);
  std::vector<Function> functions;
  for (const v1::FunctionStatistics& figures : module->reply.statistics().functions())
    functions.push_back({module, &figures, loops[figures.name()]});
  return functions;
}

// A kernel is never compared with a function, whose figures are of another kind.
std::string KindOf(const Function& function) { return function.figures->kernel() ? "k" : "f"; }

}  // namespace

Comparison Compare(const std::vector<Module>& before, const std::vector<Module>& after) {
  Comparison comparison = {.modules = MatchModules(before, after), .functions = {}};
  Pair<std::vector<Function>> strays;
  for (const auto& modules : comparison.modules) {
    Pair<std::vector<Function>> unmatched = {FunctionsOf(modules.before),
                                             FunctionsOf(modules.after)};
    Match(unmatched, comparison.functions,
          [](const Function& f) { return Key{KindOf(f), f.figures->name()}; });
    Match(unmatched, comparison.functions, [](const Function& f) {
      return Key{KindOf(f), WithoutParameters(Demangle(f.figures->name()))};
    });
    Match(unmatched, comparison.functions, [](const Function& f) {
      return Key{KindOf(f),
                 f.figures->kernel() ? TemplateName(f.figures->name()) : f.figures->name()};
    });
    std::ranges::copy(unmatched.before, std::back_inserter(strays.before));
    std::ranges::copy(unmatched.after, std::back_inserter(strays.after));
  }
  Match(strays, comparison.functions, [](const Function& f) {
    return Key{KindOf(f), TargetName(f.module->reply), f.figures->name()};
  });
  AddUnmatched(strays, comparison.functions);
  return comparison;
}

Pair<uint64_t> TotalCodeBytes(const Comparison& comparison) {
  Pair<uint64_t> total;
  for (const auto& [before, after] : comparison.functions) {
    if (before) total.before += before.figures->code_bytes();
    if (after) total.after += after.figures->code_bytes();
  }
  const auto unnamed = [](const Module* module) {
    uint64_t bytes = 0;
    if (module == nullptr || !module->contents) return bytes;
    const binary::Contents& contents = *module->contents;
    if (!contents.is_stripped && !contents.symbols.empty()) return bytes;
    for (const binary::Section& section : contents.sections)
      bytes += section.kind == binary::Section::kCode ? section.bytes : 0;
    for (const binary::Symbol& symbol : contents.symbols) {
      if (contents.sections[symbol.section].kind == binary::Section::kCode)
        bytes -= std::min(bytes, symbol.bytes);
    }
    return bytes;
  };
  for (const auto& [before, after] : comparison.modules) {
    total.before += unnamed(before);
    total.after += unnamed(after);
  }
  return total;
}

}  // namespace kiln::report
