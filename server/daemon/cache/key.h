// Names a compile's result by everything that can alter it, so that an entry never goes stale.
#pragma once

#include <string>
#include <string_view>

#include "kiln/v1/request.pb.h"

namespace kiln {

// A SHA-256 hash, in hexadecimal.
using CacheKey = std::string;

// Most results do not depend on what their inputs are called, and are stored under `unnamed`, so
// that a copy of a module hits. The worker says when one does, and it is stored under `named`.
struct CacheKeys {
  CacheKey unnamed;
  CacheKey named;
  // As the request is.
  bool is_transient = false;
};

// For a checked request in which every input has its digest. Every field is in the key unless it
// is listed as harmless, so a new field is safe by default. `scope` keeps apart what callers must
// not take from each other, and is empty for a result that all may share.
CacheKeys KeysFor(const v1::CompileRequest& request, std::string_view compiler_identity,
                  std::string_view salt, std::string_view scope = "");

// Where a unit is stored. No request has the same key, whatever bytes `unit` holds.
CacheKey KeyOfUnit(std::string_view unit, std::string_view compiler_identity,
                   std::string_view salt);

// What a key hashes of a message. Equal messages give equal text, and no others do.
std::string CanonicalText(const google::protobuf::Message& message);
// For what a RecordStore keeps.
CacheKey KeyOfValue(std::string_view name, std::string_view compiler_identity,
                    std::string_view salt);

}  // namespace kiln
