#include "proto/common/digest.h"

// OpenSSL 3's newer interface loads its configuration and providers on first use, which costs a
// short-lived client more than hashing a megabyte does.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <array>

namespace kiln {

v1::Digest DigestOf(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash;
  SHA256_CTX state;
  SHA256_Init(&state);
  SHA256_Update(&state, bytes.data(), bytes.size());
  SHA256_Final(hash.data(), &state);

  v1::Digest digest;
  digest.set_algorithm(v1::Digest::SHA256);
  digest.set_hash(hash.data(), hash.size());
  digest.set_size_bytes(bytes.size());
  return digest;
}

}  // namespace kiln
