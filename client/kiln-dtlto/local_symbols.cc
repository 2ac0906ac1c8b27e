#include "client/kiln-dtlto/local_symbols.h"

#include <map>
#include <set>
#include <unordered_map>

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/LTO/LTO.h"

namespace kiln::dtlto {
namespace {

namespace fs = std::filesystem;
using IsLocal = std::unordered_map<uint64_t, bool>;

// A link's indexes are in one folder, and named MODULE.TASK.PID.native.o.thinlto.bc.
std::set<fs::path> IndexesBeside(const fs::path& index, fs::file_time_type since) {
  const std::string name = index.filename();
  const std::string ending = name.substr(name.rfind('.', name.rfind(".native.o") - 1) + 1);
  std::set<fs::path> indexes;
  std::error_code error;
  for (const auto& file : fs::directory_iterator(index.parent_path(), error)) {
    if (file.path().native().ends_with("." + ending) && file.last_write_time(error) >= since)
      indexes.insert(file.path());
  }
  return indexes;
}

// A symbol is local if every copy of it is.
IsLocal ReadBindings(const std::set<fs::path>& indexes) {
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

void FindLocalSymbols(std::vector<Job>& jobs, std::optional<fs::file_time_type> cached_link_began) {
  std::set<fs::path> indexes;
  for (const Job& job : jobs) indexes.insert(fs::absolute(job.index));
  if (cached_link_began && !indexes.empty())
    indexes.merge(IndexesBeside(*indexes.begin(), *cached_link_began));
  const IsLocal is_local = ReadBindings(indexes);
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
