#include "server/worker/targets/amdgpu/merge_notes.h"

#include "llvm/BinaryFormat/ELF.h"
#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/MathExtras.h"
#include "server/worker/diagnostics/errors.h"

namespace kiln {
namespace {

// <note> ::= <name size> <body size> <type> "AMDGPU\0\0" <body> <padding to 4 bytes>
constexpr size_t kBodySizeOffset = 4, kTypeOffset = 8, kBodyOffset = 20;

// Where two documents have the same node: lists of kernels add up, and the rest must be equal.
int Merge(llvm::msgpack::DocNode* old, llvm::msgpack::DocNode added, llvm::msgpack::DocNode key) {
  if (old->isArray() && key.isString() && key.getString() == "amdhsa.kernels")
    return old->getArray().size();
  return old->getKind() == added.getKind() && (!old->isScalar() || *old == added) ? 0 : -1;
}

}  // namespace

absl::StatusOr<std::string> MergeNotes(llvm::ArrayRef<llvm::StringRef> sections) {
  using llvm::support::endian::read32le;
  llvm::msgpack::Document document;
  for (const llvm::StringRef note : sections) {
    const size_t size = note.size() < kBodyOffset ? 0 : read32le(note.data() + kBodySizeOffset);
    if (note.size() != kBodyOffset + llvm::alignTo(size, 4) ||
        read32le(note.data() + kTypeOffset) != llvm::ELF::NT_AMDGPU_METADATA ||
        !document.readFromBlob(note.substr(kBodyOffset, size), /*Multi=*/false, Merge)) {
      return Uncuttable("its units' notes cannot be merged");
    }
  }
  std::string body;
  document.writeToBlob(body);
  std::string merged = sections.front().take_front(kBodyOffset).str() + body;
  llvm::support::endian::write32le(merged.data() + kBodySizeOffset, body.size());
  merged.resize(llvm::alignTo(merged.size(), 4));
  return merged;
}

}  // namespace kiln
