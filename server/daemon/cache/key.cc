#include "server/daemon/cache/key.h"

#include <google/protobuf/reflection.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "proto/common/digest.h"

namespace kiln {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr std::string_view kHarmless[] = {
    // The digest stands for the bytes.
    "kiln.v1.Input.data",
    // These decide whether a request is answered, and not with what.
    "kiln.v1.CompileRequest.required_compiler_identity",
    "kiln.v1.CompileRequest.no_cache",
    "kiln.v1.CompileRequest.priority",
};

// Tagged and length-prefixed, so that no two lists of fields run together into the same bytes.
void Append(std::string& text, const std::string& tag, std::string_view value) {
  absl::StrAppend(&text, tag, "=", value.size(), ":");
  text += value;
}

// A serialised message is not canonical, so this walks the fields, in order of their numbers.
void AppendFields(std::string& text, const std::string& path, const Message& message) {
  const auto& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (std::ranges::count(kHarmless, field->full_name()) > 0 ||
        field->full_name() == "kiln.v1.Input.name")
      continue;
    if (field->is_map()) {
      // A map's entries come in any order.
      std::set<std::string> entries;
      for (const Message& entry : reflection.GetRepeatedFieldRef<Message>(message, field))
        entries.insert(CanonicalText(entry));
      for (const std::string& entry : entries)
        Append(text, absl::StrCat(path, "/", field->number()), entry);
      continue;
    }
    const bool repeated = field->is_repeated();
    for (int i = 0; i < (repeated ? reflection.FieldSize(message, field) : 1); ++i) {
      const std::string tag = absl::StrCat(path, "/", field->number(), ".", i);
      if (field->message_type() != nullptr) {
        AppendFields(text, tag,
                     repeated ? reflection.GetRepeatedMessage(message, field, i)
                              : reflection.GetMessage(message, field));
      } else {
        std::string value;
        google::protobuf::TextFormat::PrintFieldValueToString(message, field, repeated ? i : -1,
                                                              &value);
        Append(text, tag, value);
      }
    }
  }
}

CacheKey Hash(const std::string& text) { return absl::BytesToHexString(DigestOf(text).hash()); }

CacheKey KeyOfKind(const char* kind, std::string_view name, std::string_view compiler_identity,
                   std::string_view salt) {
  std::string text;
  Append(text, kind, name);
  Append(text, "compiler", compiler_identity);
  Append(text, "salt", salt);
  return Hash(text);
}

}  // namespace

std::string CanonicalText(const Message& message) {
  std::string text;
  AppendFields(text, "", message);
  return text;
}

CacheKeys KeysFor(const v1::CompileRequest& request, std::string_view compiler_identity,
                  std::string_view salt, std::string_view scope) {
  std::string text;
  Append(text, "compiler", compiler_identity);
  Append(text, "salt", salt);
  Append(text, "scope", scope);
  text += CanonicalText(request);
  CacheKeys keys;
  keys.is_transient = request.transient();
  keys.unnamed = Hash(text);
  for (const v1::Input& input : request.inputs()) Append(text, "name", input.name());
  keys.named = Hash(text);
  return keys;
}

CacheKey KeyOfUnit(std::string_view unit, std::string_view compiler_identity,
                   std::string_view salt) {
  return KeyOfKind("unit", unit, compiler_identity, salt);
}

CacheKey KeyOfValue(std::string_view name, std::string_view compiler_identity,
                    std::string_view salt) {
  return KeyOfKind("value", name, compiler_identity, salt);
}

}  // namespace kiln
