#include "client/binary/debug_information.h"

#include "llvm/DebugInfo/DWARF/DWARFContext.h"
#include "llvm/DebugInfo/DWARF/LowLevel/DWARFExpression.h"
#include "proto/common/text.h"

namespace kiln::binary {
namespace {

namespace dwarf = llvm::dwarf;

void Ignore(llvm::Error error) { llvm::consumeError(std::move(error)); }

std::optional<uint64_t> FixedAddress(const llvm::DWARFDie& variable) {
  const auto block = dwarf::toBlock(variable.find(dwarf::DW_AT_location));
  if (!block || block->empty()) return std::nullopt;
  llvm::DWARFUnit& unit = *variable.getDwarfUnit();
  const uint8_t width = unit.getAddressByteSize();
  uint64_t address = 0;
  // A variable that has been merged with others is at an offset from them.
  for (const auto& step : llvm::DWARFExpression({*block, true, width}, width)) {
    if (step.isError()) return std::nullopt;
    if (step.getCode() == dwarf::DW_OP_addrx) {
      const auto item = unit.getAddrOffsetSectionItem(step.getRawOperand(0));
      if (!item) return std::nullopt;
      address += item->Address;
    } else if (step.getCode() == dwarf::DW_OP_addr || step.getCode() == dwarf::DW_OP_plus_uconst) {
      address += step.getRawOperand(0);
    } else {
      return std::nullopt;
    }
  }
  return address;
}

}  // namespace

DebugInformation::DebugInformation(const Layout& layout, bool with_variables) : layout_(layout) {
  const auto context = llvm::DWARFContext::create(
      layout.file(), llvm::DWARFContext::ProcessDebugRelocations::Process, nullptr, "", Ignore,
      Ignore);
  for (const auto& unit : context->compile_units()) {
    const llvm::DWARFDie top = unit->getUnitDIE();
    if (!top) continue;
    ++units_;
    const uint32_t source = names_.size();
    names_.push_back(ToUtf8(dwarf::toStringRef(top.find(dwarf::DW_AT_name))));
    ReadLines(*context, *unit, source);
    if (with_variables) ReadVariables(*unit, source);
  }
  std::ranges::sort(rows_, {}, [](const Row& row) { return std::pair(row.address, row.order); });
}

void DebugInformation::ReadLines(llvm::DWARFContext& context, llvm::DWARFUnit& unit,
                                 uint32_t source) {
  const auto* table =
      llvm::expectedToOptional(context.getLineTableForUnit(&unit, Ignore)).value_or(nullptr);
  if (table == nullptr) return;
  std::unordered_map<uint32_t, uint32_t> files;
  bool starts = true;
  bool is_dropped = false;
  for (const auto& row : table->Rows) {
    const std::optional<uint64_t> address = layout_.AddressOf(row.Address);
    if (std::exchange(starts, row.EndSequence))
      is_dropped = !address || layout_.FunctionAt(*address) == nullptr;
    if (is_dropped || !address) continue;
    const auto [file, is_new] = files.try_emplace(row.File, names_.size());
    if (is_new) {
      std::string name;
      table->getFileNameByIndex(
          row.File, "", llvm::DILineInfoSpecifier::FileLineInfoKind::RelativeFilePath, name);
      names_.push_back(ToUtf8(name));
      // A split unit has no name of its own here.
      if (names_[source].empty()) names_[source] = names_.back();
    }
    rows_.push_back({*address, source, file->second, row.EndSequence ? 0 : row.Line,
                     row.EndSequence ? 0 : static_cast<uint32_t>(rows_.size()) + 1});
  }
  context.clearLineTableForUnit(&unit);
}

void DebugInformation::ReadVariables(llvm::DWARFUnit& unit, uint32_t source) {
  const bool is_gpu = layout_.file().makeTriple().isAMDGCN();
  for (const llvm::DWARFDebugInfoEntry& entry : unit.dies()) {
    const llvm::DWARFDie die(&unit, &entry);
    if (die.getTag() != dwarf::DW_TAG_variable && die.getTag() != dwarf::DW_TAG_formal_parameter)
      continue;
    if (const std::optional<uint64_t> address = FixedAddress(die)) {
      variables_.try_emplace(*address, source);
    } else if (is_gpu) {
      AddLocal(die);
    }
  }
}

void DebugInformation::AddLocal(const llvm::DWARFDie& variable) {
  const auto block = dwarf::toBlock(variable.find(dwarf::DW_AT_location));
  if (!block || block->empty() || block->front() != dwarf::DW_OP_fbreg) return;
  llvm::DWARFDie function = variable;
  while (function && function.getTag() != dwarf::DW_TAG_subprogram) function = function.getParent();
  const auto start = dwarf::toSectionedAddress(function.find(dwarf::DW_AT_low_pc));
  const std::optional<uint64_t> address = start ? layout_.AddressOf(*start) : std::nullopt;
  const auto type = variable.findRecursively(dwarf::DW_AT_type);
  if (!address || !type) return;
  v1::FunctionStatistics::Variable& local = locals_[*address].emplace_back();
  local.set_name(ToUtf8(llvm::StringRef(variable.getShortName())));
  local.set_bytes(variable.getAttributeValueAsReferencedDie(*type)
                      .getTypeSize(variable.getDwarfUnit()->getAddressByteSize())
                      .value_or(0));
}

DebugInformation::Position DebugInformation::Find(uint64_t address, bool first) const {
  const auto [from, to] = std::ranges::equal_range(rows_, address, {}, &Row::address);
  auto row = first ? std::find_if(from, to, [](const Row& each) { return each.line > 0; }) : to;
  if (row == to) {
    if (to == rows_.begin()) return {};
    --row;
  }
  if (row->order == 0) return {};
  return {row->line > 0 ? llvm::StringRef(names_[row->file]) : "", row->line, names_[row->source]};
}

llvm::StringRef DebugInformation::SourceOfVariable(uint64_t address) const {
  const auto found = variables_.find(address);
  return found == variables_.end() ? "" : llvm::StringRef(names_[found->second]);
}

llvm::ArrayRef<v1::FunctionStatistics::Variable> DebugInformation::LocalsOf(
    uint64_t address) const {
  const auto found = locals_.find(address);
  if (found == locals_.end()) return {};
  return found->second;
}

}  // namespace kiln::binary
