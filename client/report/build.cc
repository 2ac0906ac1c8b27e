#include "client/report/build.h"

#include <algorithm>
#include <set>
#include <thread>
#include <unordered_map>
#include <unordered_set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/binary/files.h"
#include "client/report/saved_replies.h"
#include "client/support/reply_files.h"
#include "client/support/subprocess.h"
#include "llvm/TargetParser/Triple.h"
#include "proto/common/status.h"
#include "proto/common/text.h"

namespace kiln::report {
namespace {

namespace fs = std::filesystem;
using absl::StrCat;
using Figures = v1::FunctionStatistics;

struct Input {
  fs::path file;
  // Empty if it was named itself.
  std::string name_in_folder;
};

struct Found {
  std::vector<Module> binaries;
  // Whether each of those came out of another file.
  std::vector<bool> embedded;
  std::vector<Module> replies;
};

// Build systems keep their probes of the compiler there.
bool HoldsNoProduct(const fs::path& folder) {
  const std::string name = folder.filename();
  std::error_code error;
  const bool is_version =
      absl::ascii_isdigit(name[0]) && fs::exists(folder / "CMakeSystem.cmake", error);
  return is_version || name == "CMakeTmp" || name == "CMakeScratch" || name == "meson-private" ||
         name == ".git" || name == ".cache";
}

absl::Status List(const fs::path& folder, std::vector<Input>& inputs, Build& build) {
  std::set<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    if (entry->is_regular_file(ignored)) {
      files.insert(entry->path());
    } else if (entry->is_directory(ignored) && entry->is_symlink(ignored)) {
      build.warnings.push_back(
          ToUtf8("'" + entry->path().string() + "' is a link to a folder, and was not followed"));
    } else if (HoldsNoProduct(entry->path())) {
      entry.disable_recursion_pending();
    }
  }
  if (error) {
    return SystemError(absl::StatusCode::kNotFound, "cannot list all of '" + folder.string() + "'",
                       error.value());
  }
  const bool has_own_replies = std::ranges::any_of(
      files, [](const fs::path& file) { return file.native().ends_with(kReplySuffix); });
  for (const fs::path& file : files) {
    if (has_own_replies && file.extension() == ".json" && !file.native().ends_with(kReplySuffix))
      continue;
    // It is another name for a file that counts already.
    if (fs::is_symlink(file, error) && files.contains(folder / fs::relative(file, folder, error)))
      continue;
    inputs.push_back({file, file.lexically_relative(folder)});
  }
  return absl::OkStatus();
}

// An object and the reply that kiln-cc left beside it go together, whichever was named.
void AddNamed(const std::string& path, std::vector<Input>& inputs) {
  inputs.push_back({path, ""});
  absl::string_view object = path;
  const bool is_reply = absl::ConsumeSuffix(&object, kReplySuffix);
  const fs::path other = is_reply ? std::string(object) : path + kReplySuffix;
  if (std::error_code error;
      fs::is_regular_file(other, error) && (!is_reply || binary::LooksLikeBinary(other)))
    inputs.push_back({other, ""});
}

absl::Status ReadBinary(const Input& input, Found& found) {
  ASSIGN_OR_RETURN(std::vector<binary::Binary> binaries, binary::ReadBinaries(input.file));
  for (binary::Binary& each : binaries) {
    const std::string member = each.member.empty() ? "" : "(" + each.member + ")";
    if (each.figures.module_name().empty()) {
      const bool is_named = input.name_in_folder.empty();
      each.figures.set_module_name(
          ToUtf8(is_named ? input.file.filename().string() : input.name_in_folder) + member);
    }
    found.embedded.push_back(
        each.is_embedded ||
        (each.contents.is_linked && llvm::Triple(each.figures.target().triple()).isAMDGCN()));
    found.binaries.push_back({.file = input.file,
                              .name_in_folder = input.name_in_folder + member,
                              .reply = std::move(each.figures),
                              .contents = std::move(each.contents),
                              .hash = each.hash});
  }
  return absl::OkStatus();
}

absl::StatusOr<Found> Read(const Input& input) {
  Found found;
  const bool is_named = input.name_in_folder.empty();
  const fs::path extension = input.file.extension();
  std::error_code error;
  // A pipe can be read only once.
  if (fs::is_regular_file(input.file, error) && binary::LooksLikeBinary(input.file)) {
    // What `kiln compile` was given is no part of what it made.
    if (!is_named && extension == ".bc") return found;
    RETURN_IF_ERROR(ReadBinary(input, found));
    if (!is_named || !found.binaries.empty()) return found;
    return absl::InvalidArgumentError("'" + input.file.string() +
                                      "' holds no code for RISC-V or AMDGPU");
  }
  // Other formats end so too, but none of them is empty.
  const bool is_emptied = (extension == ".obj" || extension == ".a" || extension == ".hsaco") &&
                          fs::is_regular_file(input.file, error) && fs::is_empty(input.file, error);
  if (is_emptied || (fs::exists(input.file, error) && (extension == ".o" || extension == ".elf"))) {
    return absl::InvalidArgumentError("'" + input.file.string() +
                                      "' is damaged, or cannot be read; build it again");
  }
  absl::string_view name = input.name_in_folder;
  if (is_named || absl::ConsumeSuffix(&name, kReplySuffix) ||
      (extension == ".json" && LooksLikeReplies(input.file))) {
    ASSIGN_OR_RETURN(found.replies, ReadReplies(input.file));
    for (Module& reply : found.replies) reply.name_in_folder = std::string(name);
  }
  return found;
}

// Gives the binary all that the reply has, if that is of the same functions.
bool Join(Module& binary, Module& reply) {
  if (binary.has_reply || binary.is_bitcode() ||
      TargetName(binary.reply) != TargetName(reply.reply))
    return false;
  auto& measured = *binary.reply.mutable_statistics()->mutable_functions();
  std::unordered_map<std::string_view, Figures*> by_name;
  for (Figures& function : measured) by_name.emplace(function.name(), &function);
  const auto& said = reply.reply.statistics().functions();
  const auto agrees = [&](const Figures& function) {
    const auto found = by_name.find(function.name());
    return found != by_name.end() && found->second->code_bytes() == function.code_bytes();
  };
  if (reply.object_hash.empty() && !std::ranges::all_of(said, agrees)) return false;
  std::vector<std::pair<Figures*, const Figures*>> known;
  for (const Figures& function : said) {
    if (agrees(function) && !IsOutlined(function.name()))
      known.emplace_back(by_name[function.name()], &function);
  }
  for (const auto& [function, compilers] : known) {
    if (binary.is_gpu()) {
      *function = *compilers;
    } else if (compilers->line() > 0) {
      function->set_file(compilers->file());
      function->set_line(compilers->line());
    }
  }
  reply.reply.mutable_statistics()->mutable_functions()->Swap(&measured);
  binary.reply = std::move(reply.reply);
  binary.has_reply = true;
  return true;
}

// Replies that no binary takes are modules of their own, unless they are left over.
void AddReplies(std::vector<Module> replies, Build& build) {
  std::unordered_multimap<std::string, size_t> by_file;
  std::unordered_multimap<std::string, size_t> by_function;
  for (size_t i = 0; i < build.modules.size(); ++i) {
    const Module& module = build.modules[i];
    by_file.emplace(module.file.native() + kReplySuffix, i);
    if (!module.is_image() && module.reply.statistics().functions_size() > 0)
      by_function.emplace(module.reply.statistics().functions(0).name(), i);
  }
  // Replies that were copied out of a build have no objects at all.
  const bool has_objects = std::ranges::any_of(
      replies, [&](const Module& reply) { return by_file.contains(reply.file); });
  for (Module& reply : replies) {
    const bool is_beside =
        !reply.object_hash.empty() && reply.file.native().ends_with(kReplySuffix);
    const std::string object = is_beside ? reply.file.parent_path() / reply.file.stem().stem() : "";
    const std::string name = ToUtf8("'" + reply.file.string() + "'");
    std::error_code error;
    const bool has_object = is_beside && fs::exists(object, error);
    if (is_beside && !has_object && has_objects) {
      build.warnings.push_back(name + " is left from an object that has gone; delete it");
      continue;
    }
    if (has_object && HashOfObject(object).value_or("") != reply.object_hash) {
      build.warnings.push_back(name + " is older than its object, so its remarks are left out");
      continue;
    }
    const auto& functions = reply.reply.statistics().functions();
    const auto [first, end] = is_beside           ? by_file.equal_range(reply.file)
                              : functions.empty() ? by_function.equal_range("")
                                                  : by_function.equal_range(functions[0].name());
    std::set<size_t> candidates;
    for (auto each = first; each != end; ++each) candidates.insert(each->second);
    const auto takes = [&](size_t i) { return Join(build.modules[i], reply); };
    const auto is_bitcode = [&](size_t i) { return build.modules[i].is_bitcode(); };
    if (std::ranges::none_of(candidates, is_bitcode) && std::ranges::none_of(candidates, takes))
      build.modules.push_back(std::move(reply));
  }
}

void MergeOutlined(v1::Statistics& statistics) {
  Figures outlined;
  for (Figures& function : std::exchange(*statistics.mutable_functions(), {})) {
    if (!IsOutlined(function.name())) {
      *statistics.add_functions() = std::move(function);
      continue;
    }
    outlined.set_name(kOutlinedName);
    outlined.set_code_bytes(outlined.code_bytes() + function.code_bytes());
  }
  if (!outlined.name().empty()) *statistics.add_functions() = std::move(outlined);
}

// An image keeps a function that is worse than its object's, as after LTO.
void ListEachFunctionOnce(std::vector<Module>& modules) {
  std::unordered_multimap<std::string, const Figures*> in_objects;
  const auto key = [](const Module& module, const Figures& function) {
    return StrCat(TargetName(module.reply), " ", function.name());
  };
  const bool has_image = std::ranges::any_of(modules, &Module::is_image);
  for (Module& module : modules) {
    if (module.reply.has_statistics()) MergeOutlined(*module.reply.mutable_statistics());
    if (!has_image || module.is_image()) continue;
    for (const Figures& function : module.reply.statistics().functions())
      in_objects.emplace(key(module, function), &function);
  }
  for (Module& module : modules) {
    if (!module.is_image()) continue;
    auto& functions = *module.reply.mutable_statistics()->mutable_functions();
    const auto is_elsewhere = [&](const Figures& linked) {
      const auto [first, end] = in_objects.equal_range(key(module, linked));
      return std::any_of(first, end, [&](const auto& each) {
        const Figures& own = *each.second;
        return own.name() == kOutlinedName || (own.code_bytes() >= linked.code_bytes() &&
                                               own.stack_bytes() >= linked.stack_bytes() &&
                                               (own.dynamic_stack() || !linked.dynamic_stack()));
      });
    };
    functions.erase(std::remove_if(functions.begin(), functions.end(), is_elsewhere),
                    functions.end());
  }
}

}  // namespace

absl::StatusOr<Build> ReadBuild(const std::vector<std::string>& paths) {
  Build build;
  std::vector<Input> inputs;
  for (const std::string& path : paths) {
    if (std::error_code error; path != "-" && fs::is_directory(path, error)) {
      RETURN_IF_ERROR(List(path, inputs, build));
    } else {
      AddNamed(path, inputs);
    }
  }
  std::set<fs::path> seen;
  std::erase_if(inputs, [&](const Input& input) { return !seen.insert(input.file).second; });
  std::vector<absl::StatusOr<Found>> all(inputs.size());
  InParallel(inputs.size(), std::thread::hardware_concurrency(),
             [&](size_t i) { all[i] = Read(inputs[i]); });

  // Archives and programs hold copies of the objects, so those go first.
  std::unordered_set<uint64_t> hashes;
  std::vector<Module> replies;
  for (const int round : {0, 1, 2}) {
    for (size_t i = 0; i < all.size(); ++i) {
      RETURN_IF_ERROR(all[i].status());
      Found& found = *all[i];
      if (round == 0) std::ranges::move(found.replies, std::back_inserter(replies));
      const bool is_object = inputs[i].file.extension() == ".o";
      for (size_t j = 0; j < found.binaries.size(); ++j) {
        if (round != (!found.embedded[j] ? 0 : is_object ? 1 : 2)) continue;
        if (hashes.insert(found.binaries[j].hash).second || round < 2)
          build.modules.push_back(std::move(found.binaries[j]));
      }
    }
  }
  AddReplies(std::move(replies), build);
  if (build.modules.empty()) {
    return absl::NotFoundError(StrCat("'", paths.front(),
                                      "' holds no reply, and no object or image ",
                                      "for RISC-V or AMDGPU; build it first"));
  }
  ListEachFunctionOnce(build.modules);
  return build;
}

}  // namespace kiln::report
