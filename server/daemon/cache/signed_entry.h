// An entry as a shared cache holds it. Whoever can write there could plant code, so each is signed
// with a secret that only daemons have.
//
//   <signed>    ::= <version> <signature> <entry>
//   <version>   ::= uint8       1. A key covers the daemon's build, so a reader meets no other.
//   <signature> ::= 32 bytes    HMAC-SHA256 of <version>, SHA-256(<entry>) and the cache key.
//   <entry>     ::= see entry.h
//
// The key is signed so that a true entry cannot be copied to answer another request.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/daemon/cache/key.h"

namespace kiln {

std::string SignEntry(std::string_view secret, const CacheKey& key, std::string_view entry);

// The entry within `signed_entry`, if the signature is right. Nothing else of it has been read.
std::optional<std::string_view> CheckSignature(std::string_view secret, const CacheKey& key,
                                               std::string_view signed_entry);

}  // namespace kiln
