// A cached value, as it is stored.
//
//   <entry>    ::= "KILN" <version> <checksum> <body>
//   <version>  ::= uint8     1. A reader takes every version up to its own.
//   <checksum> ::= uint64    XXH3 of <body>, seeded with XXH3(key) + <version>; little-endian.
//   <body>     ::= one zstd frame, which states the value's size
//
// The seed makes an entry that lands under another key as invalid as a damaged one.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/daemon/cache/key.h"

namespace kiln {

absl::StatusOr<std::string> EncodeEntry(const CacheKey& key, std::string_view value);

// Whether a file that begins with these bytes is an entry, even with a flipped bit. One that a
// crash has emptied could be anyone's. Give it the first kEntryHeadBytes, or all of a shorter file.
inline constexpr size_t kEntryHeadBytes = 17;
bool LooksLikeEntry(std::string_view head);

// Told the size of a value before its memory is taken, and says whether to go on.
using MayUnpack = std::function<bool(uint64_t bytes)>;

// DATA_LOSS if it is damaged. UNIMPLEMENTED if a later release wrote it, and OUT_OF_RANGE if the
// value is over `max_bytes` or may not be unpacked: neither is of use here, but another daemon may
// want it.
absl::StatusOr<std::string> DecodeEntry(const CacheKey& key, std::string_view entry,
                                        uint64_t max_bytes, const MayUnpack& may_unpack = nullptr);

}  // namespace kiln
