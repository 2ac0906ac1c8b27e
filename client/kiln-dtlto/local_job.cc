#include "client/kiln-dtlto/local_job.h"

#include <unistd.h>

#include <thread>

#include "absl/cleanup/cleanup.h"
#include "client/support/files.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/Support/TargetSelect.h"
#include "proto/common/file_io.h"
#include "proto/common/text.h"
#include "proto/common/thin_lto_back_end.h"

namespace kiln::dtlto {
namespace {

llvm::Error Compile(const llvm::lto::Config& config, const Job& job,
                    llvm::SmallVectorImpl<char>& object) {
  auto index = llvm::getModuleSummaryIndexForFile(job.index);
  if (!index) return index.takeError();
  auto bytes = llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(job.module));
  if (!bytes) return bytes.takeError();
  auto bitcode = llvm::lto::findThinLTOModule(**bytes);
  if (!bitcode) return bitcode.takeError();
  llvm::lto::LTOLLVMContext context(config);
  auto module = bitcode->parseModule(context);
  if (!module) return module.takeError();

  const auto open_object = [&](unsigned, const llvm::Twine&) {
    return std::make_unique<llvm::CachedFileStream>(
        std::make_unique<llvm::raw_svector_ostream>(object));
  };
  return RunThinLtoBackEnd(config, job.task, open_object, **module, **index, job.local_symbols,
                           /*modules=*/nullptr);
}

}  // namespace

LocalBackEnd::LocalBackEnd(LinkSettings& link)
    : link_(link), cores_(std::max(std::thread::hardware_concurrency(), 1U)) {
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  llvm::InitializeAllAsmParsers();
  link.config.DiagHandler = std::bind_front(&LocalBackEnd::Print, this);
}

absl::Status LocalBackEnd::Run(const Job& job) {
  cores_.acquire();
  const absl::Cleanup release = [this] { cores_.release(); };
  llvm::SmallVector<char, 0> object;
  if (llvm::Error error = Compile(link_.config, job, object))
    return absl::InvalidArgumentError(job.module + ": " + llvm::toString(std::move(error)));
  return WriteFile(job.object, {object.data(), object.size()});
}

void LocalBackEnd::Print(const llvm::DiagnosticInfo& diagnostic) {
  const bool is_warning = diagnostic.getSeverity() == llvm::DS_Warning;
  if (is_warning && link_.hides_warnings) return;
  const bool is_error =
      diagnostic.getSeverity() == llvm::DS_Error || (is_warning && link_.warnings_are_fatal);
  if (is_error) has_errors_ = true;
  std::string text = is_error ? "kiln-dtlto: error: " : is_warning ? "kiln-dtlto: warning: " : "";
  llvm::raw_string_ostream stream(text);
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic.print(printer);
  WriteAll(is_error || is_warning ? STDERR_FILENO : STDOUT_FILENO, ForTerminal(text + "\n"));
}

}  // namespace kiln::dtlto
