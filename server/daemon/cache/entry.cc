#include "server/daemon/cache/entry.h"

#include <endian.h>
#include <zstd.h>

#include <cstring>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace kiln {
namespace {

constexpr std::string_view kMagic = "KILN";
constexpr uint8_t kVersion = 1;
constexpr size_t kChecksumOffset = kMagic.size() + 1;
constexpr size_t kBodyOffset = kChecksumOffset + sizeof(uint64_t);
// Entries are written while the caller waits.
constexpr int kCompressionLevel = 1;

// The version is covered too, so that a flipped version byte reads as damage.
uint64_t Checksum(const CacheKey& key, uint8_t version, std::string_view body) {
  return htole64(XXH3_64bits_withSeed(body.data(), body.size(),
                                      XXH3_64bits(key.data(), key.size()) + version));
}

}  // namespace

absl::StatusOr<std::string> EncodeEntry(const CacheKey& key, std::string_view value) {
  std::string entry(kMagic);
  entry += static_cast<char>(kVersion);
  entry.resize(kBodyOffset + ZSTD_compressBound(value.size()));
  const size_t size = ZSTD_compress(entry.data() + kBodyOffset, entry.size() - kBodyOffset,
                                    value.data(), value.size(), kCompressionLevel);
  if (ZSTD_isError(size)) return absl::InternalError(ZSTD_getErrorName(size));
  entry.resize(kBodyOffset + size);
  const uint64_t checksum = Checksum(key, kVersion, std::string_view(entry).substr(kBodyOffset));
  std::memcpy(entry.data() + kChecksumOffset, &checksum, sizeof(checksum));
  return entry;
}

bool LooksLikeEntry(std::string_view head) {
  constexpr std::string_view kZstdMagic = "\x28\xB5\x2F\xFD";
  static_assert(kEntryHeadBytes == kBodyOffset + kZstdMagic.size());
  return head.size() == kEntryHeadBytes && (head.starts_with(kMagic) || head.ends_with(kZstdMagic));
}

absl::StatusOr<std::string> DecodeEntry(const CacheKey& key, std::string_view entry,
                                        uint64_t max_bytes, const MayUnpack& may_unpack) {
  if (entry.size() < kBodyOffset || !entry.starts_with(kMagic))
    return absl::DataLossError("its header is wrong");
  const uint8_t version = entry[kMagic.size()];
  const std::string_view body = entry.substr(kBodyOffset);
  const uint64_t checksum = Checksum(key, version, body);
  if (std::memcmp(entry.data() + kChecksumOffset, &checksum, sizeof(checksum)) != 0) {
    return absl::DataLossError("its checksum is wrong");
  }
  if (version > kVersion) return absl::UnimplementedError("a later release wrote it");
  // The error values are larger than any limit.
  const uint64_t size = ZSTD_getFrameContentSize(body.data(), body.size());
  if (size > max_bytes || (may_unpack && !may_unpack(size)))
    return absl::OutOfRangeError("it is too large");
  std::string value(size, '\0');
  if (ZSTD_decompress(value.data(), value.size(), body.data(), body.size()) != size) {
    return absl::DataLossError("it does not decompress");
  }
  return value;
}

}  // namespace kiln
