#include "server/worker/incremental/debug/line_table.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

namespace kiln::debug {
namespace {

// What LLVM's tables have.
constexpr int kLineBase = -5, kLineRange = 14, kOpcodeBase = 13;
// From the most operations for an instruction to the operands of each standard opcode.
constexpr char kParameters[] = {1, 1, kLineBase, kLineRange, kOpcodeBase, 0, 1, 1, 1,
                                1, 0, 0,         0,          1,           0, 0, 1};
constexpr llvm::StringRef kParameterBytes(kParameters, sizeof(kParameters));

}  // namespace

LineTable::LineTable(Sections& sections, const ir_codec::Outline& outline,
                     const llvm::DICompileUnit& unit)
    : sections_(sections), outline_(outline) {
  folders_[unit.getDirectory()] = 0;
  files_.push_back({unit.getFilename(), 0, unit.getFile()});
}

// Files are named as LLVM names them, since debuggers print that.
uint32_t LineTable::NumberOf(const llvm::DIFile* file) {
  if (file == nullptr) return 0;
  const auto [known, is_new] = by_node_.try_emplace(file, 0);
  if (!is_new) return known->second;
  if (file->getRawSource() != nullptr) sections_.Refuse("embedded source");
  llvm::StringRef name = file->getFilename();
  if (name == files_[0].name && file->getChecksum() == files_[0].node->getChecksum()) return 0;
  llvm::StringRef folder = file->getDirectory();
  if (folder == folders_.front().first) folder = "";
  const auto [named, is_new_name] = by_name_.try_emplace({folder, name}, files_.size());
  if (is_new_name) {
    if (folder.empty()) {
      folder = llvm::sys::path::parent_path(name);
      name = llvm::sys::path::filename(name);
    }
    const uint32_t place =
        folder.empty() ? 0 : folders_.try_emplace(folder, folders_.size()).first->second;
    files_.push_back({name.empty() ? "<stdin>" : name, place, file});
  }
  return known->second = named->second;
}

void LineTable::Add(uint64_t offset) {
  Cursor cursor(sections_.old(Sections::kLines), offset);
  const uint64_t end = offset + 4 + cursor.Fixed(4);
  const uint64_t version = cursor.Fixed(2);
  // The sizes of an address, of a segment and of the header.
  cursor.Bytes(6);
  instruction_size_ = cursor.Fixed(1);
  if (version != 5 || cursor.Bytes(kParameterBytes.size()) != kParameterBytes)
    return sections_.Refuse("a line table's header");
  ReadNames(cursor);
  const Owners files = ReadNames(cursor);
  AddProgram(cursor, end, files);
}

LineTable::Owners LineTable::ReadNames(Cursor& cursor) {
  llvm::SmallVector<uint64_t> forms(cursor.Fixed(1));
  for (uint64_t& form : forms) {
    cursor.Unsigned();
    form = cursor.Unsigned();
  }
  Owners owners(cursor.Unsigned());
  for (const ir_codec::Outline::Owner*& owner : owners) {
    for (const uint64_t form : forms) {
      if (form == dwarf::DW_FORM_line_strp) {
        const uint64_t name = sections_.ReadOffset(cursor);
        owner = outline_.Find(Cursor(sections_.old(Sections::kLineStrings), name).String());
      } else if (form == dwarf::DW_FORM_udata) {
        cursor.Unsigned();
      } else {
        sections_.Refuse("a line table's file");
      }
    }
  }
  return owners;
}

void LineTable::AddProgram(Cursor& cursor, uint64_t end, const Owners& files) {
  uint64_t file = 1, token = 1, advance = 0;
  const auto add_row = [&] {
    if (file >= files.size() || files[file] == nullptr) return sections_.Refuse("a row's file");
    AddRow(files[file]->LineOf(token), std::exchange(advance, 0));
  };
  while (cursor.IsBefore(end)) {
    const uint64_t begin = cursor.at();
    const uint64_t opcode = cursor.Fixed(1);
    if (opcode >= kOpcodeBase) {
      advance += (opcode - kOpcodeBase) / kLineRange;
      token += kLineBase + (opcode - kOpcodeBase) % kLineRange;
      add_row();
      continue;
    }
    switch (opcode) {
      case dwarf::DW_LNS_copy:
        add_row();
        continue;
      case dwarf::DW_LNS_advance_pc:
        advance += cursor.Unsigned();
        if (!cursor.RelocationsSince(begin).empty()) sections_.Refuse("a row's address");
        continue;
      case dwarf::DW_LNS_const_add_pc:
        advance += (255 - kOpcodeBase) / kLineRange;
        continue;
      case dwarf::DW_LNS_advance_line:
        token += cursor.Signed();
        continue;
      case dwarf::DW_LNS_set_file:
        file = cursor.Unsigned();
        continue;
      case dwarf::DW_LNS_extended_op:
        Advance(std::exchange(advance, 0));
        if (cursor.Bytes(cursor.Unsigned()).starts_with(dwarf::DW_LNE_end_sequence)) {
          file = token = file_ = 1;
          line_ = 1;
        }
        break;
      case dwarf::DW_LNS_fixed_advance_pc:
        cursor.Fixed(2);
        break;
      case dwarf::DW_LNS_set_column:
      case dwarf::DW_LNS_set_isa:
        cursor.Unsigned();
        break;
      default:
        break;
    }
    cursor.CopySince(begin, program_);
  }
}

void LineTable::AddRow(ir_codec::Outline::Line line, uint64_t advance) {
  if (const uint32_t file = NumberOf(line.file); std::exchange(file_, file) != file) {
    PutFixed(program_, dwarf::DW_LNS_set_file, 1);
    PutUnsigned(program_, file);
  }
  int64_t lines = int64_t{line.number} - std::exchange(line_, line.number);
  if (lines < kLineBase || lines >= kLineBase + kLineRange) {
    PutFixed(program_, dwarf::DW_LNS_advance_line, 1);
    PutSigned(program_, std::exchange(lines, 0));
  }
  const uint64_t opcode = kOpcodeBase + lines - kLineBase;
  if (opcode + advance * kLineRange > 255) Advance(std::exchange(advance, 0));
  PutFixed(program_, opcode + advance * kLineRange, 1);
}

void LineTable::Advance(uint64_t steps) {
  if (steps == 0) return;
  PutFixed(program_, dwarf::DW_LNS_advance_pc, 1);
  PutUnsigned(program_, steps);
}

void LineTable::Write(Tree& tree) {
  tree.AddRaw(tree.root(), dwarf::DW_AT_stmt_list, dwarf::DW_FORM_sec_offset,
              [&](Section& raw) { sections_.PutOffset(raw, Sections::kLines, 0); });
  Section& table = sections_.made(Sections::kLines);
  const auto put = [&](std::initializer_list<uint64_t> numbers) {
    for (const uint64_t number : numbers) PutUnsigned(table, number);
  };
  PutFixed(table, 0, 4);
  PutFixed(table, 5, 2);
  PutFixed(table, sections_.address_size(), 2);
  const size_t header_length = table.bytes.size();
  PutFixed(table, 0, 4);
  PutFixed(table, instruction_size_, 1);
  table.bytes += kParameterBytes;

  put({1, dwarf::DW_LNCT_path, dwarf::DW_FORM_line_strp, folders_.size()});
  for (const auto& [folder, number] : folders_)
    sections_.PutString(table, Sections::kLineStrings, folder);
  const bool has_checksums = llvm::all_of(files_, [](const File& file) {
    const auto checksum = file.node->getChecksum();
    return checksum && checksum->Kind == llvm::DIFile::CSK_MD5;
  });
  put({has_checksums ? 3U : 2U, dwarf::DW_LNCT_path, dwarf::DW_FORM_line_strp,
       dwarf::DW_LNCT_directory_index, dwarf::DW_FORM_udata});
  if (has_checksums) put({dwarf::DW_LNCT_MD5, dwarf::DW_FORM_data16});
  PutUnsigned(table, files_.size());
  for (const File& file : files_) {
    sections_.PutString(table, Sections::kLineStrings, file.name);
    PutUnsigned(table, file.folder);
    if (const auto checksum = file.node->getChecksum(); checksum && has_checksums)
      table.bytes += llvm::fromHex(checksum->Value);
  }
  SetLength(table, header_length);
  Append(table, program_);
  SetLength(table, 0);
}

}  // namespace kiln::debug
