#include "client/binary/elf.h"

#include "absl/strings/str_cat.h"
#include "client/binary/kernels.h"
#include "client/binary/riscv_frames.h"
#include "client/binary/riscv_steps.h"
#include "proto/common/status.h"
#include "proto/common/text.h"

namespace kiln::binary {
namespace {

uint32_t Saturate(uint64_t value) { return std::min<uint64_t>(value, UINT32_MAX); }

void ReadSizes(const Layout& layout, const DebugInformation& debug, Contents& contents) {
  for (const Layout::Region& region : layout.regions()) contents.sections.push_back(region.section);
  const auto add = [&](const Layout::Definition& definition, llvm::StringRef source) {
    contents.symbols.push_back({ToUtf8(definition.name), definition.region, definition.size});
    if (layout.is_linked())
      contents.symbols.back().source = source.empty() ? ToUtf8(definition.source) : source.str();
  };
  for (const auto& function : layout.functions())
    add(function, debug.OfFunction(function.address).source);
  for (const auto& variable : layout.variables())
    add(variable, debug.SourceOfVariable(variable.address));
}

void ReadFunctions(const Layout& layout, const DebugInformation& debug,
                   v1::Statistics& statistics) {
  for (const Layout::Definition& definition : layout.functions()) {
    v1::FunctionStatistics& function = *statistics.add_functions();
    function.set_name(ToUtf8(definition.name));
    function.set_code_bytes(Saturate(definition.size));
    const DebugInformation::Position position = debug.OfFunction(definition.address);
    function.set_file(position.file.str());
    function.set_line(position.line);
  }
}

void ReadFrames(const Layout& layout, const DebugInformation& debug,
                const Disassembler& disassembler, Binary& binary) {
  for (auto&& [definition, function] : llvm::zip_equal(
           layout.functions(), *binary.figures.mutable_statistics()->mutable_functions())) {
    Frame& frame =
        binary.contents.frames.emplace_back(riscv::ReadFrame(definition, layout, disassembler));
    frame.name = function.name();
    frame.file = function.file();
    frame.line = function.line();
    function.set_stack_bytes(Saturate(frame.bytes));
    for (Frame::Gap& gap : frame.gaps) {
      const DebugInformation::Position position = debug.OfInstruction(gap.address);
      gap.place = position.line > 0
                      ? absl::StrCat(position.file.str(), ":", position.line)
                      : absl::StrCat("+0x", absl::Hex(gap.address - definition.address));
      if (gap.kind == Frame::Gap::kDynamicFrame) function.set_dynamic_stack(true);
    }
  }
  for (const Layout::Definition& definition : layout.definitions()) {
    const Layout::Definition* function = layout.FunctionAt(definition.address);
    if (function == nullptr || definition.binding == llvm::ELF::STB_LOCAL) continue;
    binary.contents.exports.push_back({ToUtf8(definition.name),
                                       static_cast<uint32_t>(function - layout.functions().data()),
                                       definition.binding == llvm::ELF::STB_WEAK});
  }
}

}  // namespace

absl::StatusOr<Binary> ReadElf(const llvm::object::ELFObjectFileBase& file,
                               const std::set<std::string>& listed) {
  if (!file.isLittleEndian())
    return absl::UnimplementedError("is big-endian, which Kiln does not read");
  const Layout layout(file);
  RETURN_IF_ERROR(layout.status());
  if (file.sections().empty() || (layout.is_linked() && layout.regions().empty()))
    return absl::UnimplementedError(
        "has no table of sections; use the file as the linker wrote it");
  const bool is_gpu = file.makeTriple().isAMDGCN();
  Binary binary;
  v1::CompileResponse& figures = binary.figures;
  figures.mutable_target()->set_triple(file.makeTriple().str());
  binary.contents.is_bitcode =
      !layout.is_linked() && llvm::any_of(layout.definitions(), [](const Layout::Definition& d) {
        return d.name == "__gnu_lto_slim";
      });
  if (binary.contents.is_bitcode) return binary;

  const DebugInformation debug(layout, listed.empty() && (layout.is_linked() || is_gpu));
  binary.contents.is_linked = layout.is_linked();
  binary.contents.is_compiled = layout.is_compiled();
  binary.contents.is_stripped = !is_gpu && layout.IsStripped();
  if (!layout.is_linked() || is_gpu)
    figures.set_module_name(debug.source().empty() ? ToUtf8(layout.source())
                                                   : debug.source().str());
  if (listed.empty()) ReadSizes(layout, debug, binary.contents);
  if (listed.empty() || is_gpu) ReadFunctions(layout, debug, *figures.mutable_statistics());
  if (is_gpu) RETURN_IF_ERROR(ReadKernels(layout, debug, figures));
  if (layout.functions().empty() || (is_gpu && listed.empty())) return binary;

  uint32_t wavefront_size = 0;
  for (const v1::FunctionStatistics& function : figures.statistics().functions())
    wavefront_size = std::max(wavefront_size, function.wavefront_size());
  auto processor = is_gpu ? GpuOf(figures.target(), wavefront_size) : riscv::ProcessorOf(file);
  if (processor == nullptr) return binary;
  const Disassembler disassembler(std::move(processor));
  if (!is_gpu && listed.empty()) ReadFrames(layout, debug, disassembler, binary);
  for (const Layout::Definition& function : layout.functions()) {
    if (const std::string name = listed.empty() ? "" : ToUtf8(function.name); listed.contains(name))
      binary.contents.listings.try_emplace(name, disassembler.List(function, layout, debug));
  }
  return binary;
}

}  // namespace kiln::binary
