#include "client/binary/files.h"

#include <fstream>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "client/binary/elf.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Object/OffloadBinary.h"
#include "llvm/Object/OffloadBundle.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/xxhash.h"
#include "proto/common/status.h"
#include "proto/common/text.h"

namespace kiln::binary {
namespace {

namespace object = llvm::object;
using llvm::file_magic;
using llvm::StringRef;

constexpr llvm::StringLiteral kBundleMagic = "__CLANG_OFFLOAD_BUNDLE__";
// An archive of host objects, with compressed bundles in them, has five levels.
constexpr int kMaxNesting = 8;
constexpr uint64_t kMaxUnpackedBytes = uint64_t{4} << 30;

template <typename T>
absl::StatusOr<T> Checked(llvm::Expected<T> expected) {
  if (expected) return std::move(*expected);
  return absl::DataLossError(llvm::toString(expected.takeError()));
}

bool IsOurs(const llvm::Triple& triple) { return triple.isRISCV() || triple.isAMDGCN(); }

class Reader {
 public:
  explicit Reader(const std::set<std::string>& listed) : listed_(listed) {}

  absl::Status Read(llvm::MemoryBufferRef buffer, int nesting) {
    if (nesting > kMaxNesting) return absl::DataLossError("it is nested too deeply");
    const StringRef bytes = buffer.getBuffer();
    // An archive aligns its members less than their readers need.
    if (!llvm::isAddrAligned(llvm::Align(8), bytes.data()))
      return Read(*llvm::MemoryBuffer::getMemBufferCopy(bytes), nesting);
    if (bytes.starts_with(llvm::ELF::ElfMagic)) return ReadObject(bytes, nesting);
    switch (llvm::identify_magic(bytes)) {
      case file_magic::archive:
        return ReadArchive(buffer, nesting);
      case file_magic::offload_bundle:
      case file_magic::offload_bundle_compressed:
        return ReadBundles(bytes, nesting);
      case file_magic::offload_binary:
        return ReadOffloadBinaries(bytes, nesting);
      case file_magic::bitcode:
        return ReadBitcode(bytes, nesting);
      default:
        return absl::OkStatus();
    }
  }

  std::vector<Binary> found;

 private:
  absl::Status ReadPart(StringRef bytes, int nesting) { return Read({bytes, ""}, nesting + 1); }

  void Add(Binary binary, StringRef bytes, int nesting) {
    binary.member = member_;
    binary.hash = llvm::xxh3_64bits(bytes);
    binary.is_embedded = nesting > 0;
    binary.figures.set_outcome(v1::CompileResponse::COMPILED);
    found.push_back(std::move(binary));
  }

  absl::Status ReadObject(StringRef bytes, int nesting) {
    ASSIGN_OR_RETURN(const auto file,
                     Checked(object::ObjectFile::createELFObjectFile({bytes, ""})));
    const auto& elf = llvm::cast<object::ELFObjectFileBase>(*file);
    if (elf.getEType() == llvm::ELF::ET_CORE) return absl::OkStatus();
    bool is_debug_file = false;
    for (const object::ELFSectionRef section : elf.sections()) {
      ASSIGN_OR_RETURN(const StringRef name, Checked(section.getName()));
      is_debug_file |= name == ".text" && section.getType() == llvm::ELF::SHT_NOBITS;
      is_debug_file |= name == ".debug_info.dwo" && elf.symbols().empty();
      if (name != ".hip_fatbin" && name != ".llvm.offloading" && !name.starts_with(kBundleMagic))
        continue;
      ASSIGN_OR_RETURN(const StringRef part, Checked(section.getContents()));
      RETURN_IF_ERROR(ReadPart(part, nesting));
    }
    if (!IsOurs(elf.makeTriple()) || is_debug_file) return absl::OkStatus();
    ASSIGN_OR_RETURN(Binary binary, ReadElf(elf, listed_));
    Add(std::move(binary), bytes, nesting);
    return absl::OkStatus();
  }

  absl::Status ReadArchive(llvm::MemoryBufferRef buffer, int nesting) {
    ASSIGN_OR_RETURN(const auto archive, Checked(object::Archive::create(buffer)));
    // Only its index shows that it was cut between two members.
    for (const object::Archive::Symbol& symbol : archive->symbols())
      RETURN_IF_ERROR(Checked(symbol.getMember()).status());
    llvm::Error error = llvm::Error::success();
    absl::Status status;
    for (const object::Archive::Child& child : archive->children(error)) {
      const auto member = Checked(child.getMemoryBufferRef());
      if (member.ok()) member_ = ToUtf8(member->getBufferIdentifier());
      status = member.ok() ? ReadPart(member->getBuffer(), nesting) : member.status();
      if (!status.ok()) break;
    }
    if (error) status.Update(absl::DataLossError(llvm::toString(std::move(error))));
    return status;
  }

  // A linker puts those of its inputs one after another, with zeros between.
  absl::Status ReadBundles(StringRef bytes, int nesting) {
    using Compressed = object::CompressedOffloadBundle;
    for (; !bytes.empty(); bytes = bytes.ltrim('\0')) {
      uint64_t end = 0;
      if (bytes.starts_with(kBundleMagic)) {
        ASSIGN_OR_RETURN(const auto bundle,
                         Checked(object::OffloadBundleFatBin::create({bytes, ""}, 0, "")));
        for (const object::OffloadBundleEntry& entry : bundle->getEntries()) {
          if (entry.Offset > bytes.size() || entry.Size > bytes.size() - entry.Offset)
            return absl::DataLossError("a bundle is cut short");
          end = std::max(end, entry.Offset + entry.Size);
          RETURN_IF_ERROR(ReadPart(bytes.substr(entry.Offset, entry.Size), nesting));
        }
      } else {
        ASSIGN_OR_RETURN(const auto header,
                         Checked(Compressed::CompressedBundleHeader::tryParse(bytes)));
        if (header.UncompressedFileSize > kMaxUnpackedBytes)
          return absl::UnimplementedError("has a bundle of over 4 GiB; name its objects");
        end = header.FileSize.value_or(bytes.size());
        const auto packed = llvm::MemoryBuffer::getMemBuffer(bytes.substr(0, end), "", false);
        ASSIGN_OR_RETURN(const auto unpacked, Checked(Compressed::decompress(*packed)));
        RETURN_IF_ERROR(ReadPart(unpacked->getBuffer(), nesting));
      }
      if (end == 0) break;
      bytes = bytes.substr(end);
    }
    return absl::OkStatus();
  }

  absl::Status ReadOffloadBinaries(StringRef bytes, int nesting) {
    llvm::SmallVector<object::OffloadFile> files;
    if (llvm::Error error = object::extractOffloadBinaries({bytes, ""}, files))
      return absl::DataLossError(llvm::toString(std::move(error)));
    for (const object::OffloadFile& file : files)
      RETURN_IF_ERROR(ReadPart(file.getBinary()->getImage(), nesting));
    return absl::OkStatus();
  }

  absl::Status ReadBitcode(StringRef bytes, int nesting) {
    ASSIGN_OR_RETURN(const std::string triple, Checked(llvm::getBitcodeTargetTriple({bytes, ""})));
    if (!IsOurs(llvm::Triple(triple))) return absl::OkStatus();
    Binary binary;
    binary.contents.is_bitcode = true;
    binary.figures.mutable_target()->set_triple(ToUtf8(triple));
    Add(std::move(binary), bytes, nesting);
    return absl::OkStatus();
  }

  const std::set<std::string>& listed_;
  std::string member_;
};

}  // namespace

bool LooksLikeBinary(const std::filesystem::path& file) {
  std::string start(2 * kBundleMagic.size(), '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  return start.starts_with(llvm::ELF::ElfMagic) ||
         llvm::is_contained({file_magic::archive, file_magic::bitcode, file_magic::offload_binary,
                             file_magic::offload_bundle, file_magic::offload_bundle_compressed},
                            llvm::identify_magic(start));
}

absl::StatusOr<std::vector<Binary>> ReadBinaries(const std::filesystem::path& file,
                                                 const std::set<std::string>& listed) {
  // LLVM's readers give up on some damage by ending the program, and crash on some.
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::CrashRecoveryContext::Enable();
    llvm::install_fatal_error_handler([](void*, const char*, bool) { std::abort(); });
  });
  const std::string name = "'" + ToUtf8(file.string()) + "' ";
  const auto buffer = llvm::MemoryBuffer::getFile(file.string(), /*IsText=*/false,
                                                  /*RequiresNullTerminator=*/false);
  if (!buffer) return absl::NotFoundError(name + "cannot be read: " + buffer.getError().message());
  auto reader = std::make_unique<Reader>(listed);
  absl::Status status;
  if (!llvm::CrashRecoveryContext().RunSafely([&] { status = reader->Read(**buffer, 0); })) {
    // It may be in no state to be destroyed.
    std::ignore = reader.release();
    status = absl::DataLossError("LLVM cannot read it");
  }
  if (status.ok()) return std::move(reader->found);
  const std::string cause = ToUtf8(std::string(status.message()));
  return absl::InvalidArgumentError(
      absl::IsDataLoss(status) ? absl::StrCat(name, "is damaged: ", cause, "; build it again")
                               : name + cause);
}

}  // namespace kiln::binary
