#include "client/kiln-frontend/snapshots/main_file.h"

#include <bit>

#include "clang/Basic/FileManager.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Lex/PreprocessorOptions.h"
#include "client/kiln-frontend/observer.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/MD5.h"
#include "llvm/Support/Path.h"

static_assert(LLVM_VERSION_MAJOR == 22, "see what else this clang keeps of a file's text and size");

namespace kiln::frontend {
namespace {

using llvm::StringRef;
using Checksum = std::optional<llvm::DIFile::ChecksumInfo<StringRef>>;

// The first is the compile unit's. A file has one for each spelling of its path.
std::vector<llvm::DIFile*>& DebugFiles() {
  static std::vector<llvm::DIFile*> files;
  return files;
}

// clang hashes the main file before it parses any of it.
void ReplaceChecksums(StringRef text) {
  const auto first = DebugFiles().empty() ? std::nullopt : DebugFiles()[0]->Checksum;
  if (!first) return;
  llvm::MDString* is = llvm::MDString::get(
      DebugFiles()[0]->getContext(), llvm::MD5::hash(llvm::arrayRefFromStringRef(text)).digest());
  for (llvm::DIFile* file : DebugFiles()) {
    if (file->Checksum != first) continue;
    file->eraseFromStore();
    file->Checksum.emplace(first->Kind, is);
    file->setOperand(2, is);
    file->uniquify();
  }
}

}  // namespace

// The linker sends calls of DIBuilder::createFile to the second.
llvm::DIFile* CreateFileWithLlvm(llvm::DIBuilder*, StringRef, StringRef, Checksum,
                                 std::optional<StringRef>) asm("__real_" KILN_CREATE_FILE);
llvm::DIFile* CreateFile(llvm::DIBuilder* builder, StringRef name, StringRef folder,
                         Checksum checksum,
                         std::optional<StringRef> source) asm("__wrap_" KILN_CREATE_FILE);

llvm::DIFile* CreateFile(llvm::DIBuilder* builder, StringRef name, StringRef folder,
                         Checksum checksum, std::optional<StringRef> source) {
  return DebugFiles().emplace_back(CreateFileWithLlvm(builder, name, folder, checksum, source));
}

class MainFile::Buffer final : public llvm::MemoryBuffer {
 public:
  Buffer(StringRef name, StringRef text)
      : name_(name), room_(RoomFor(text)), bytes_(new char[room_ + 1]) {
    Fill(text, 0);
    Resize(room_);
  }

  // What is before `from` stays untouched, and so shared with the snapshot.
  void Fill(StringRef text, size_t from) {
    llvm::copy(text.drop_front(from), &bytes_[from]);
    Resize(text.size());
  }

  void Resize(size_t size) {
    bytes_[size] = '\0';
    init(bytes_.get(), &bytes_[size], /*RequiresNullTerminator=*/true);
  }

  size_t room() const { return room_; }
  StringRef getBufferIdentifier() const override { return name_; }
  BufferKind getBufferKind() const override { return MemoryBuffer_Malloc; }

 private:
  const std::string name_;
  const size_t room_;
  const std::unique_ptr<char[]> bytes_;
};

size_t MainFile::RoomFor(StringRef text) {
  return std::bit_ceil(std::max<size_t>(text.size(), 1 << 20));
}

MainFile::MainFile(clang::CompilerInstance& clang, StringRef text)
    : clang_(clang), first_size_(text.size()) {
  const StringRef path = clang.getFrontendOpts().Inputs[0].getFile();
  buffer_ = new Buffer(path, text);
  clang.createFileManager();
  clang.createSourceManager();
  clang::FileManager& files = clang.getFileManager();
  const StringRef folder = llvm::sys::path::parent_path(path);
  (void)files.getOptionalDirectoryRef(folder.empty() ? "." : folder);

  // A snapshot does not depend on the file as it is now. Each job's supervisor reads it.
  const Unobserved unobserved;
  for (auto& [name, contents] : clang.getPreprocessorOpts().RemappedFileBuffers) {
    if (name != path) continue;
    contents = buffer_;
    files.getVirtualFileRef(path, static_cast<off_t>(text.size()), /*ModificationTime=*/0);
    return;
  }
  if (const clang::OptionalFileEntryRef file = files.getOptionalFileRef(path, /*OpenFile=*/true)) {
    file->closeFile();
    clang.getSourceManager().overrideFileContents(*file, std::unique_ptr<Buffer>(buffer_));
  }
}

bool MainFile::Confirm() {
  const clang::SourceManager& sources = clang_.getSourceManager();
  const auto content = sources.getBufferDataIfLoaded(sources.getMainFileID());
  // An editor's buffer for another name of the same file takes this one's place, and frees it.
  if (!content ||
      sources.getSLocEntry(sources.getMainFileID()).getFile().getContentCache().Buffer.get() !=
          buffer_)
    return false;
  buffer_->Resize(first_size_);
  return clang::SrcMgr::ContentCache::getInvalidBOM(text()) == nullptr;
}

StringRef MainFile::text() const { return buffer_->getBuffer(); }

size_t MainFile::CountLocations() const {
  return clang_.getSourceManager().getNextLocalOffset() - buffer_->room();
}

bool MainFile::Replace(StringRef text, const cc::FileAnswer& now, clang::Lexer& lexer) {
  clang::SourceManager& sources = clang_.getSourceManager();
  const clang::FileID id = sources.getMainFileID();
  auto& file = const_cast<clang::FileEntry&>(*sources.getFileEntryForID(id));
  // Its other names may since have come to mean another file.
  const auto is_its_name = [&](const auto& seen) {
    return seen.second && &clang::FileEntryRef(seen).getFileEntry() == &file;
  };
  if (llvm::count_if(clang_.getFileManager().SeenFileEntries, is_its_name) > 1) return false;
  // An editor saves by putting a new file in its place, and the old number may go to another.
  auto& by_identity = clang_.getFileManager().UniqueRealFiles;
  if (by_identity.lookup(file.UniqueID) == &file) by_identity.erase(file.UniqueID);
  if (now.error() == 0) {
    file.UniqueID = {now.device(), now.inode()};
    if (!by_identity.try_emplace(file.UniqueID, &file).second) return false;
  }
  file.Size = static_cast<off_t>(text.size());
  file.ModTime = now.modified() / 1'000'000'000;

  buffer_->Fill(text, lexer.getCurrentBufferOffset());
  lexer.BufferEnd = buffer_->getBufferEnd();
  sources.getSLocEntry(id).getFile().getContentCache().SourceLineCache = {};
  sources.LastLineNoFileIDQuery = clang::FileID();
  ReplaceChecksums(text);
  return true;
}

void MainFile::RenumberLocations(llvm::Module& module) const {
  const clang::SourceManager& sources = clang_.getSourceManager();
  const auto end = sources.getLocForEndOfFile(sources.getMainFileID()).getOffset();
  const auto renumber = [&](const llvm::MDOperand& operand) -> llvm::Metadata* {
    const auto* number = llvm::mdconst::extract<llvm::ConstantInt>(operand);
    const auto location = clang::SourceLocation::getFromRawEncoding(number->getZExtValue());
    if (location.getOffset() <= end || !sources.isLocalSourceLocation(location)) return operand;
    return llvm::ConstantAsMetadata::get(llvm::ConstantInt::get(
        number->getType(), number->getZExtValue() - (buffer_->room() - text().size())));
  };
  // To ask for a kind by its name would add it to the bitcode.
  llvm::SmallVector<StringRef> kinds;
  module.getMDKindNames(kinds);
  const unsigned kind = llvm::find(kinds, "srcloc") - kinds.begin();
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      const llvm::MDNode* node = instruction.getMetadata(kind);
      if (node == nullptr) continue;
      instruction.setMetadata(
          kind, llvm::MDNode::get(module.getContext(),
                                  llvm::to_vector(llvm::map_range(node->operands(), renumber))));
    }
  }
}

}  // namespace kiln::frontend
