#include "client/kiln-lsp/safe_command.h"

#include "client/kiln-lsp/gcc.h"
#include "client/support/response_files.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"
#include "proto/common/status.h"

namespace kiln::lsp {
namespace {

namespace fs = std::filesystem;
using llvm::StringRef;

constexpr StringRef kLaunchers[] = {"ccache", "sccache", "distcc", "icecc", "kiln-cc"};

// The driver's flags that only ask for files, or for steps after the compile. They are left out.
constexpr StringRef kDroppedWithValue[] = {"-o",
                                           "-MF",
                                           "-MT",
                                           "-MQ",
                                           "-MJ",
                                           "--serialize-diagnostics",
                                           "-serialize-diagnostics",
                                           "-gen-cdb-fragment-path",
                                           "-dumpdir",
                                           "-Xlinker",
                                           "-specs",
                                           "--specs",
                                           "-u",
                                           "-e",
                                           "-Xassembler",
                                           "-B",
                                           "-L",
                                           "-l",
                                           "-T"};
constexpr StringRef kDropped[] = {"--", "-c", "-v", "-pipe", "-time"};
constexpr StringRef kDroppedPrefixes[] = {"-M",
                                          "-o",
                                          "-B",
                                          "-L",
                                          "-l",
                                          "-T",
                                          "-gen-",
                                          "-save-",
                                          "--save-",
                                          "-fcrash-diagnostics",
                                          "-fproc-stat-report",
                                          "-specs=",
                                          "--specs=",
                                          "--offload-arch-tool=",
                                          "--amdgpu-arch-tool="};

// What these make of a job runs where it can change no file.
constexpr StringRef kSafePrefixes[] = {"-D",
                                       "-U",
                                       "-I",
                                       "-O",
                                       "-W",
                                       "-R",
                                       "-Q",
                                       "-f",
                                       "-g",
                                       "-i",
                                       "-m",
                                       "-w",
                                       "-x",
                                       "-no",
                                       "--no-",
                                       "-std",
                                       "--std",
                                       "-ansi",
                                       "-pedantic",
                                       "--pedantic",
                                       "-pthread",
                                       "-undef",
                                       "-trigraphs",
                                       "-static",
                                       "-shared",
                                       "-pie",
                                       "-rdynamic",
                                       "-rtlib=",
                                       "--rtlib=",
                                       "--unwindlib=",
                                       "-cl-",
                                       "-cuid=",
                                       "-target",
                                       "--target=",
                                       "--sysroot",
                                       "--include",
                                       "--param",
                                       "--gcc-",
                                       "-resource-dir",
                                       "-cxx-isystem",
                                       "--offload-",
                                       "--cuda-",
                                       "--hip-",
                                       "--rocm-",
                                       "--gpu-",
                                       "--coverage",
                                       "-pg",
                                       "-Xclang=",
                                       "-Xarch_",
                                       "-Xpreprocessor",
                                       "--driver-mode=g"};
// The driver itself would scan the sources, and build their modules.
constexpr StringRef kUnsafePrefixes[] = {"-fmodules-driver"};

bool StartsWithAny(StringRef word, llvm::ArrayRef<StringRef> prefixes) {
  return llvm::any_of(prefixes, [&](StringRef prefix) { return word.starts_with(prefix); });
}

absl::Status AppendSafeFlags(const Command& flags, Command& command) {
  for (size_t i = 0; i < flags.size(); ++i) {
    std::string word = flags[i];
    // clang would see only the part of the word before a NUL.
    if (word.find('\0') != std::string::npos) return absl::UnimplementedError("a NUL in a flag");
    // Joined to its flag, a value cannot be taken for one of the driver's.
    if ((word == "-Xclang" || word == "-mllvm") && i + 1 < flags.size()) word += "=" + flags[++i];
    if (llvm::is_contained(kDroppedWithValue, word)) {
      ++i;
    } else if (llvm::is_contained(kDropped, word) || StartsWithAny(word, kDroppedPrefixes)) {
      continue;
    } else if (!word.starts_with('-') ||
               (StartsWithAny(word, kSafePrefixes) && !StartsWithAny(word, kUnsafePrefixes))) {
      command.push_back(std::move(word));
    } else {
      return absl::UnimplementedError("flag " + word.substr(0, word.find('=')));
    }
  }
  return absl::OkStatus();
}

}  // namespace

Command::const_iterator FindCompiler(const CompileCommand& entry) {
  return std::find_if(entry.words.begin(), entry.words.end() - 1, [](const std::string& word) {
    return !llvm::is_contained(kLaunchers, fs::path(word).filename().string());
  });
}

absl::StatusOr<Command> SafeDriverCommand(const CompileCommand& entry, const std::string& clang) {
  const auto word = FindCompiler(entry);

  // A configuration file is named after the target, which the entry chooses.
  Command command = {clang, "--no-default-config"};
  ASSIGN_OR_RETURN(Command flags,
                   ExpandResponseFiles(Command(word + 1, entry.words.end()), entry.folder));
  const std::string compiler = fs::path(*word).filename();
  llvm::append_range(command, ImpliedFlags(*word, entry.folder, flags));
  if (StringRef(compiler).contains("++")) command.emplace_back("--driver-mode=g++");
  if (compiler == "hipcc") command.emplace_back("-xhip");

  // GCC has other names for processors, and another assembler.
  if (IsGcc(compiler, flags))
    std::erase_if(flags, [](StringRef flag) { return StartsWithAny(flag, {"-mtune=", "-Wa,"}); });
  // clang would read it if it came to exist, and nobody would have checked its words.
  if (const auto unread =
          llvm::find_if(flags, [](StringRef flag) { return flag.starts_with('@'); });
      unread != flags.end()) {
    return absl::UnimplementedError(*unread + " is missing, or is not an ordinary file");
  }
  RETURN_IF_ERROR(AppendSafeFlags(flags, command));
  command.insert(command.end(), {"-c", "-w", "-gdwarf-5", "-gline-tables-only", "-gcolumn-info",
                                 "-gno-split-dwarf", "-gno-record-command-line",
                                 "-fdebug-compilation-dir=/", "-fno-lto", "-fno-sanitize=all",
                                 "-fno-gpu-rdc", "-fuse-cuid=none", "-fno-discard-value-names"});
  // For --offload-arch=native, the driver would look for this where the flags say.
  command.emplace_back("--offload-arch-tool=" KILN_LLVM_TOOLS "/offload-arch");
  return command;
}

}  // namespace kiln::lsp
