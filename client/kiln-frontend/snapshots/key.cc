#include "client/kiln-frontend/snapshots/key.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "clang/Lex/PreprocessorOptions.h"
#include "client/driver/answers.h"
#include "client/kiln-frontend/repeatable.h"
#include "llvm/ADT/StringExtras.h"

namespace kiln::frontend {
namespace {

using llvm::StringRef;

template <typename Range>
std::vector<std::string> WithoutAssignedNames(const Range& words) {
  std::vector<std::string> kept;
  StringRef last;
  for (const StringRef word : words) {
    if (last != "-o" && last != "-fcuda-include-gpubinary") kept.emplace_back(word);
    last = word;
  }
  return kept;
}

std::string Inherited() {
  const mode_t mask = umask(0);
  umask(mask);
  std::vector<gid_t> groups(getgroups(0, nullptr));
  groups.resize(std::max(getgroups(static_cast<int>(groups.size()), groups.data()), 0));
  std::string text =
      absl::StrCat(mask, " ", getuid(), " ", getgid(), " ", getegid(), " ",
                   absl::StrJoin(groups, ","), " ", isatty(STDOUT_FILENO), isatty(STDERR_FILENO));
  for (const auto resource : {RLIMIT_AS, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_STACK}) {
    rlimit limit = {};
    getrlimit(resource, &limit);
    absl::StrAppend(&text, " ", limit.rlim_cur);
  }
  for (const char* path : {".", "/", "/proc/self/ns/mnt", "/proc/self/ns/pid"}) {
    const cc::FileAnswer file = cc::LookAt(path);
    absl::StrAppend(&text, " ", file.device(), ":", file.inode());
  }
  return text;
}

}  // namespace

bool MayResume(const Plan& plan, const Job& job) {
  const clang::FrontendOptions& front = job.invocation->getFrontendOpts();
  const clang::CodeGenOptions& code = job.invocation->getCodeGenOpts();
  if (!job.RunsBackEnd() || !IsRepeatable(job) || front.Inputs.size() != 1) return false;
  const clang::FrontendInputFile& input = front.Inputs[0];
  const clang::InputKind kind = input.getKind();
  if (!input.isFile() || input.getFile() == "-" || kind.getFormat() != clang::InputKind::Source ||
      kind.getLanguage() == clang::Language::LLVM_IR || kind.isPreprocessed())
    return false;
  // These take all of the main file, or its size, before it has been parsed.
  if (code.EmbedSource || code.CoverageMapping ||
      code.getDebugSrcHash() != clang::CodeGenOptions::DSH_MD5 ||
      !job.invocation->getPreprocessorOpts().RemappedFiles.empty() ||
      !job.invocation->getHeaderSearchOpts().VFSOverlayFiles.empty() ||
      !job.invocation->getFileSystemOpts().WorkingDir.empty())
    return false;
  // These put the numbers of source locations into an object, and a snapshot's are not clang's.
  if (job.invocation->getLangOpts().OpenMP != 0 || code.FatLTO) return false;
  // No later job would have that name, and so that key.
  return llvm::none_of(WithoutAssignedNames(job.command->getArguments()), [&](StringRef word) {
    return plan.IsTemporary(word) || plan.IsTemporary(word.split('=').second);
  });
}

std::string KeyOf(const Job& job, const std::string& rest, size_t room) {
  std::string text;
  const auto add = [&](const std::string& part) { absl::StrAppend(&text, part.size(), ":", part); };
  add(cc::BuildIdOf("/proc/self/exe"));
  add(absl::StrCat(room, " ", Inherited()));
  add(cc::WorkingFolder());
  add(rest);
  for (const std::string& word : WithoutAssignedNames(job.command->getArguments())) add(word);
  // These have what was read from files that the flags name.
  for (const std::string& word : WithoutAssignedNames(job.invocation->getCC1CommandLine()))
    add(word);
  return llvm::toHex(cc::Hash(text).substr(0, 16));
}

}  // namespace kiln::frontend
