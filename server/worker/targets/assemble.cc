#include "server/worker/targets/assemble.h"

#include "llvm/MC/MCAsmBackend.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCObjectFileInfo.h"
#include "llvm/MC/MCObjectWriter.h"
#include "llvm/MC/MCParser/MCAsmParser.h"
#include "llvm/MC/MCParser/MCTargetAsmParser.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"

namespace kiln {
namespace {

bool Parse(llvm::SourceMgr& sources, const llvm::TargetMachine& machine, llvm::MCStreamer& streamer,
           bool is_whole_file) {
  const std::unique_ptr<llvm::MCAsmParser> parser(
      llvm::createMCAsmParser(sources, streamer.getContext(), streamer, *machine.getMCAsmInfo()));
  const std::unique_ptr<llvm::MCTargetAsmParser> target_parser(
      machine.getTarget().createMCAsmParser(*machine.getMCSubtargetInfo(), *parser,
                                            *machine.getMCInstrInfo(), machine.Options.MCOptions));
  parser->setTargetParser(*target_parser);
  return !parser->Run(/*NoInitialTextSection=*/!is_whole_file, /*NoFinalize=*/!is_whole_file);
}

}  // namespace

std::optional<std::string> Assemble(llvm::StringRef text, const llvm::TargetMachine& machine) {
  const llvm::Target& target = machine.getTarget();
  const llvm::MCSubtargetInfo& subtarget = *machine.getMCSubtargetInfo();
  const llvm::MCTargetOptions& options = machine.Options.MCOptions;

  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text), {});
  sources.setDiagHandler([](const llvm::SMDiagnostic&, void*) {});
  llvm::MCContext context(machine.getTargetTriple(), machine.getMCAsmInfo(),
                          machine.getMCRegisterInfo(), &subtarget, &sources, &options);
  context.setDiagnosticHandler([](auto&&...) {});
  const std::unique_ptr<llvm::MCObjectFileInfo> file_info(
      target.createMCObjectFileInfo(context, machine.isPositionIndependent()));
  context.setObjectFileInfo(file_info.get());

  llvm::SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  std::unique_ptr<llvm::MCAsmBackend> backend(
      target.createMCAsmBackend(subtarget, *machine.getMCRegisterInfo(), options));
  auto writer = backend->createObjectWriter(stream);
  const std::unique_ptr<llvm::MCStreamer> streamer(target.createMCObjectStreamer(
      machine.getTargetTriple(), context, std::move(backend), std::move(writer),
      std::unique_ptr<llvm::MCCodeEmitter>(
          target.createMCCodeEmitter(*machine.getMCInstrInfo(), context)),
      subtarget));
  if (!Parse(sources, machine, *streamer, /*is_whole_file=*/true)) return std::nullopt;
  return std::string(object);
}

void AppendAssembly(llvm::StringRef text, const llvm::TargetMachine& machine,
                    llvm::MCStreamer& streamer) {
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text), {});
  if (!Parse(sources, machine, streamer, /*is_whole_file=*/false))
    llvm::reportFatalInternalError("cannot assemble a routine");
}

}  // namespace kiln
