#include "client/kiln-dtlto/local_symbols.h"

#include <filesystem>
#include <map>
#include <unordered_map>

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/LTO/LTO.h"

namespace kiln::dtlto {
namespace {

namespace fs = std::filesystem;
using IsLocal = std::unordered_map<uint64_t, bool>;

// LLD writes an index for a module that it finds in its own cache too, though it lists no job. All
// are in one folder, and named MODULE.TASK.PID.native.o.thinlto.bc.
std::vector<fs::path> IndexesBeside(const Job& job) {
  const size_t pid = job.index.rfind('.', job.index.rfind(".native.o") - 1);
  std::vector<fs::path> indexes;
  std::error_code error;
  for (const auto& file :
       fs::directory_iterator(absolute(fs::path(job.index)).parent_path(), error)) {
    if (pid != std::string::npos && file.path().string().ends_with(job.index.substr(pid)))
      indexes.push_back(file.path());
  }
  return indexes;
}

// A symbol is local if every copy of it is.
IsLocal ReadBindings(const std::vector<fs::path>& indexes) {
  IsLocal is_local;
  for (const fs::path& path : indexes) {
    const auto index = llvm::expectedToOptional(llvm::getModuleSummaryIndexForFile(path.string()));
    if (!index) continue;
    for (const auto& [guid, value] : **index) {
      for (const auto& summary : value.getSummaryList())
        is_local.try_emplace(guid, true).first->second &= summary->isDSOLocal();
    }
  }
  return is_local;
}

std::vector<uint64_t> LocalSymbolsOf(const std::string& module, const IsLocal& is_local) {
  const auto bytes = llvm::MemoryBuffer::getFile(module);
  if (!bytes) return {};
  const auto file = llvm::expectedToOptional(llvm::lto::InputFile::create(**bytes));
  if (!file) return {};
  std::vector<uint64_t> guids;
  for (const llvm::lto::InputFile::Symbol& symbol : (*file)->symbols()) {
    const auto found = is_local.find(llvm::GlobalValue::getGUIDAssumingExternalLinkage(
        llvm::GlobalValue::dropLLVMManglingEscape(symbol.getIRName())));
    if (found != is_local.end() && found->second) guids.push_back(found->first);
  }
  return guids;
}

}  // namespace

void FindLocalSymbols(std::vector<Job>& jobs) {
  if (jobs.empty()) return;
  const IsLocal is_local = ReadBindings(IndexesBeside(jobs.front()));
  std::map<std::string, std::vector<uint64_t>> by_module;
  for (Job& job : jobs) {
    for (const std::string& module :
         llvm::concat<const std::string>(llvm::ArrayRef(job.module), llvm::ArrayRef(job.imports))) {
      const auto [known, is_new] = by_module.try_emplace(module);
      if (is_new) known->second = LocalSymbolsOf(module, is_local);
      llvm::append_range(job.local_symbols, known->second);
    }
    llvm::sort(job.local_symbols);
    job.local_symbols.erase(llvm::unique(job.local_symbols), job.local_symbols.end());
    job.local_symbols.shrink_to_fit();
  }
}

}  // namespace kiln::dtlto
