#include "server/worker/targets/amdgpu/hsaco.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "lld/Common/Driver.h"
#include "llvm/Object/ELF.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/MemoryBuffer.h"
#include "proto/common/unique_fd.h"
#include "server/worker/diagnostics/errors.h"

LLD_HAS_DRIVER(elf)

namespace kiln {
namespace {

// LLD reads its inputs by path alone. The worker is linked with --wrap=open, and during a link this
// one path leads to a file in memory. Every other path reaches the kernel, and the sandbox.
constexpr char kObjectPath[] = "module.o";
int object_fd = -1;

UniqueFd CreateInMemory() {
  UniqueFd file(memfd_create("link", 0));
  if (!file) llvm::report_bad_alloc_error("no file in memory for the link");
  return file;
}

// Gives those symbols, such as "f.num_vgpr", the name of a temporary one, which LLD can discard.
std::string WithoutCounts(llvm::StringRef object) {
  std::string copy = object.str();
  const auto elf = llvm::cantFail(llvm::object::ELF64LEFile::create(object));
  for (const auto& section : llvm::cantFail(elf.sections())) {
    if (section.sh_type != llvm::ELF::SHT_SYMTAB) continue;
    const llvm::StringRef names = llvm::cantFail(elf.getStringTableForSymtab(section));
    const auto in_copy = [&](const void* at) {
      return &copy[static_cast<const char*>(at) - object.data()];
    };
    std::optional<uint32_t> temporary;
    for (const auto& symbol : llvm::cantFail(elf.symbols(&section))) {
      if (!symbol.isAbsolute() || symbol.getBinding() != llvm::ELF::STB_LOCAL ||
          symbol.getType() != llvm::ELF::STT_NOTYPE ||
          !llvm::cantFail(symbol.getName(names)).contains('.'))
        continue;
      if (!temporary) {
        temporary = symbol.st_name;
        std::ranges::copy(llvm::StringRef(".L"), in_copy(names.data() + symbol.st_name));
      }
      llvm::support::endian::write32le(in_copy(&symbol.st_name), *temporary);
    }
  }
  return copy;
}

// LLD would make a temporary file beside any output but standard output.
bool RunLld(const UniqueFd& object, const UniqueFd& linked, bool is_lean,
            llvm::raw_ostream& messages) {
  llvm::outs().flush();
  const UniqueFd standard_output(dup(STDOUT_FILENO));
  dup2(linked.get(), STDOUT_FILENO);
  object_fd = object.get();
  std::vector<const char*> words = {"ld.lld",
                                    "--no-undefined",
                                    "-shared",
                                    "--threads=1",
                                    "--no-dependent-libraries",
                                    kObjectPath,
                                    "-o",
                                    "-"};
  if (is_lean) words.push_back("--discard-locals");
  const bool succeeded =
      lld::elf::link(words, messages, messages, /*exitEarly=*/false, /*disableOutput=*/false);
  object_fd = -1;
  dup2(standard_output.get(), STDOUT_FILENO);
  return succeeded;
}

}  // namespace

absl::Status LinkHsaco(llvm::StringRef object, bool is_lean, llvm::raw_ostream& output,
                       Diagnostics& diagnostics) {
  const UniqueFd object_file = CreateInMemory();
  llvm::raw_fd_ostream(object_file.get(), /*shouldClose=*/false)
      << (is_lean ? WithoutCounts(object) : object.str());
  const UniqueFd linked_file = CreateInMemory();

  std::string messages;
  llvm::raw_string_ostream stream(messages);
  if (!RunLld(object_file, linked_file, is_lean, stream)) {
    return Rejected(
        "cannot link the code object; pass any device library that it needs with --link\n{0}",
        messages);
  }
  if (!messages.empty()) diagnostics.Add(v1::Diagnostic::WARNING, messages);

  const auto linked = llvm::MemoryBuffer::getOpenFile(linked_file.get(), "", /*FileSize=*/-1);
  if (!linked) llvm::report_bad_alloc_error("cannot read the linked code object");
  output << (*linked)->getBuffer();
  return absl::OkStatus();
}

}  // namespace kiln

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
extern "C" int __real_open(const char* path, int flags, mode_t mode);

extern "C" int __wrap_open(const char* path, int flags, mode_t mode) {
  if (kiln::object_fd >= 0 && llvm::StringRef(path) == kiln::kObjectPath)
    return dup(kiln::object_fd);
  return __real_open(path, flags, mode);
}

// LLD's link-time optimiser, which Kiln never runs, refers to Polly and to every back end. Stubs
// keep them out of the worker; CMakeLists.txt points the back ends' initialisers here.
extern "C" void KilnUnusedTarget() {}

llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Polly", "", [](llvm::PassBuilder&) {}};
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
