// Cache entries, which come from a disk or a server that anything may have written to.

#include <endian.h>

#include <cstring>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "server/daemon/cache/entry.h"
#include "server/daemon/cache/signed_entry.h"
#include "tests/fuzz/require.h"

namespace kiln {
namespace {

constexpr uint64_t kMaxBytes = 1 << 20;

// Gives it the checksum that entry.h describes. No mutation would get past that otherwise.
std::string WithRightChecksum(const CacheKey& key, std::string entry) {
  constexpr size_t kVersion = 4;
  constexpr size_t kChecksum = 5;
  constexpr size_t kBody = 13;
  if (entry.size() < kBody) return entry;
  const uint64_t seed = XXH3_64bits(key.data(), key.size()) + static_cast<uint8_t>(entry[kVersion]);
  const uint64_t checksum =
      htole64(XXH3_64bits_withSeed(entry.data() + kBody, entry.size() - kBody, seed));
  std::memcpy(entry.data() + kChecksum, &checksum, sizeof(checksum));
  return entry;
}

void FlipOneBit(std::string& bytes) {
  const uint64_t bit = XXH3_64bits(bytes.data(), bytes.size()) % (bytes.size() * 8);
  bytes[bit / 8] ^= static_cast<char>(1 << bit % 8);
}

void ReadAsEntry(const CacheKey& key, const std::string& entry) {
  const absl::StatusOr<std::string> value = DecodeEntry(key, entry, kMaxBytes);
  Require(value.ok() ? value->size() <= kMaxBytes
                     : absl::IsDataLoss(value.status()) || absl::IsOutOfRange(value.status()) ||
                           absl::IsUnimplemented(value.status()),
          "an entry gives a value within the limit, or a documented error");
}

void StoreAsValue(const CacheKey& key, const std::string& value) {
  std::string entry = EncodeEntry(key, value).value();
  Require(WithRightChecksum(key, entry) == entry, "the checksum is as documented");
  Require(DecodeEntry(key, entry, value.size()).value() == value, "a value comes back");
  Require(!DecodeEntry(key + "0", entry, kMaxBytes).ok(), "an entry is bound to its key");
  FlipOneBit(entry);
  Require(absl::IsDataLoss(DecodeEntry(key, entry, kMaxBytes).status()), "damage is noticed");
}

void Sign(const CacheKey& key, const std::string& entry) {
  constexpr std::string_view kSecret = "thirty-two bytes that daemons have";
  Require(!CheckSignature(kSecret, key, entry), "an entry cannot be signed without the secret");
  std::string stored = SignEntry(kSecret, key, entry);
  Require(CheckSignature(kSecret, key, stored) == entry, "a signed entry comes back");
  Require(!CheckSignature(kSecret, key + "0", stored), "a signature is bound to its key");
  FlipOneBit(stored);
  Require(!CheckSignature(kSecret, key, stored), "a signature covers every bit");
}

}  // namespace
}  // namespace kiln

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const kiln::CacheKey key(64, 'a');
  const std::string input(data, size);
  kiln::ReadAsEntry(key, input);
  kiln::ReadAsEntry(key, kiln::WithRightChecksum(key, input));
  kiln::StoreAsValue(key, input);
  kiln::Sign(key, input);
  return 0;
}
