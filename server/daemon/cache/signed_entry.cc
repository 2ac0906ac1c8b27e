#include "server/daemon/cache/signed_entry.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include <cstdlib>

#include "proto/common/digest.h"

namespace kiln {
namespace {

constexpr char kVersion = 1;
constexpr size_t kHeaderBytes = 1 + 32;

std::string Header(std::string_view secret, const CacheKey& key, std::string_view entry) {
  const std::string text = kVersion + DigestOf(entry).hash() + key;
  std::string header(kHeaderBytes, kVersion);
  // It fails only without memory. To go on would be to accept a constant as a signature.
  if (HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
           reinterpret_cast<const unsigned char*>(text.data()), text.size(),
           reinterpret_cast<unsigned char*>(header.data() + 1), nullptr) == nullptr) {
    std::abort();
  }
  return header;
}

}  // namespace

std::string SignEntry(std::string_view secret, const CacheKey& key, std::string_view entry) {
  return Header(secret, key, entry).append(entry);
}

std::optional<std::string_view> CheckSignature(std::string_view secret, const CacheKey& key,
                                               std::string_view signed_entry) {
  if (signed_entry.size() < kHeaderBytes) return std::nullopt;
  const std::string_view entry = signed_entry.substr(kHeaderBytes);
  if (CRYPTO_memcmp(Header(secret, key, entry).data(), signed_entry.data(), kHeaderBytes) != 0)
    return std::nullopt;
  return entry;
}

}  // namespace kiln
