#include "client/kiln/destinations.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "proto/common/status.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

const char* Extension(v1::Output::Kind kind) {
  switch (kind) {
    case v1::Output::ASSEMBLY:
      return ".s";
    case v1::Output::LLVM_IR:
      return ".ll";
    case v1::Output::LLVM_BITCODE:
      return ".bc";
    case v1::Output::HSACO:
      return ".hsaco";
    default:
      return ".o";
  }
}

class Planner {
 public:
  explicit Planner(const CompileFlags& flags) : several_(flags.inputs.size() > 1) {
    for (const auto* paths : {&flags.inputs, &flags.libraries}) {
      for (const std::string& path : *paths) {
        if (path != "-") uses_[Identity(path)] = "the input '" + path + "'";
      }
    }
    if (flags.results.json) uses_["-"] = "the JSON reply";
  }

  // `flag` is the path that the user gave, which may be a folder.
  absl::StatusOr<std::string> Claim(const std::string& flag, const std::string& input,
                                    const char* extension) {
    if (flag.empty()) return "";
    std::string path = flag;
    std::error_code error;
    if (fs::is_directory(flag, error)) {
      path = (fs::path(flag) / (input == "-" ? "stdin" : fs::path(input).stem()))
                 .lexically_normal()
                 .string() +
             extension;
    } else if (fs::is_character_file(flag, error)) {
      return path;  // Any number of outputs may go to /dev/null.
    } else if (several_ || flag.ends_with('/')) {
      return absl::InvalidArgumentError("'" + flag + "' is not a folder, and " +
                                        (several_ ? "several inputs need one" : "ends in a slash") +
                                        "; create it first");
    }
    const auto [use, is_new] = uses_.try_emplace(Identity(path), "an output of '" + input + "'");
    if (is_new) return path;
    return absl::InvalidArgumentError(
        (path == "-" ? "standard output" : "'" + path + "'") + " would be both " + use->second +
        " and an output of '" + input +
        (several_ ? "'; compile them in separate commands" : "'; name another path with -o"));
  }

 private:
  static std::string Identity(const std::string& path) {
    std::error_code error;
    const fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
    return path == "-" || error ? path : real.string();
  }

  bool several_;
  std::map<std::string, std::string> uses_;
};

}  // namespace

absl::StatusOr<std::vector<Destinations>> PlanDestinations(const CompileFlags& flags) {
  const ResultFlags& results = flags.results;
  const v1::Output::Kind kind = flags.settings.emit();
  if (std::ranges::count(flags.inputs, "-") + std::ranges::count(flags.libraries, "-") > 1) {
    return absl::InvalidArgumentError("standard input can be read only once; give '-' once");
  }
  std::string output = results.output;
  if (output.empty()) output = flags.inputs == std::vector<std::string>{"-"} ? "-" : ".";
  if (output == "-" && kind != v1::Output::ASSEMBLY && kind != v1::Output::LLVM_IR &&
      isatty(STDOUT_FILENO)) {
    return absl::InvalidArgumentError(
        "will not write binary output to a terminal; name a file with -o, or use --emit asm");
  }

  Planner planner(flags);
  std::vector<Destinations> plan;
  for (const std::string& input : flags.inputs) {
    Destinations& files = plan.emplace_back();
    ASSIGN_OR_RETURN(files.output, planner.Claim(output, input, Extension(kind)));
    ASSIGN_OR_RETURN(files.remarks_yaml, planner.Claim(results.remarks_yaml, input, ".opt.yaml"));
    ASSIGN_OR_RETURN(files.split_dwarf, planner.Claim(results.split_dwarf, input, ".dwo"));
    ASSIGN_OR_RETURN(files.reproducer, planner.Claim(results.reproducer, input, ".repro"));
  }
  return plan;
}

}  // namespace kiln
