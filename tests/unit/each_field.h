// For the tests that must hear of every field of a request, even one that is added later.
#pragma once

#include <google/protobuf/message.h>
#include <gtest/gtest.h>

#include <functional>

namespace kiln {

inline void SetToSomething(google::protobuf::Message& message,
                           const google::protobuf::FieldDescriptor& field) {
  using google::protobuf::FieldDescriptor;
  const auto& reflection = *message.GetReflection();
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_STRING:
      return field.is_repeated() ? reflection.AddString(&message, &field, "x")
                                 : reflection.SetString(&message, &field, "x");
    case FieldDescriptor::CPPTYPE_BOOL:
      return reflection.SetBool(&message, &field, true);
    case FieldDescriptor::CPPTYPE_ENUM:
      return reflection.SetEnumValue(&message, &field, 1);
    case FieldDescriptor::CPPTYPE_UINT32:
      return reflection.SetUInt32(&message, &field, 1);
    case FieldDescriptor::CPPTYPE_UINT64:
      return field.is_repeated() ? reflection.AddUInt64(&message, &field, 1)
                                 : reflection.SetUInt64(&message, &field, 1);
    default:
      FAIL() << "teach SetToSomething the type of " << field.full_name();
  }
}

// Calls `check` with each field of `message` set in turn, at any depth.
inline void WithEachField(google::protobuf::Message& message,
                          const std::function<void(const std::string& full_name)>& check) {
  const auto& reflection = *message.GetReflection();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const auto& field = *message.GetDescriptor()->field(i);
    if (field.message_type() == nullptr) {
      SetToSomething(message, field);
      check(field.full_name());
    } else {
      WithEachField(field.is_repeated() ? *reflection.AddMessage(&message, &field)
                                        : *reflection.MutableMessage(&message, &field),
                    check);
    }
    reflection.ClearField(&message, &field);
  }
}

}  // namespace kiln
