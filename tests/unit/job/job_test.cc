#include "server/job/job.h"

#include <gmock/gmock.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/text_format.h>

namespace kiln {
namespace {

// No request has such a field yet.
TEST(JobTest, EachValueOfARepeatedEnumMustBeKnown) {
  google::protobuf::FileDescriptorProto file;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(
      R"(name: "later.proto" syntax: "proto3"
         enum_type { name: "Kind" value { name: "A" number: 0 } value { name: "B" number: 1 } }
         message_type {
           name: "Later"
           field { name: "kinds" number: 1 label: LABEL_REPEATED type_name: "Kind" }
         })",
      &file));
  google::protobuf::DescriptorPool pool;
  const google::protobuf::Descriptor* later = pool.BuildFile(file)->message_type(0);
  google::protobuf::DynamicMessageFactory factory;
  const std::unique_ptr<google::protobuf::Message> message(factory.GetPrototype(later)->New());

  message->GetReflection()->AddEnumValue(message.get(), later->field(0), 1);
  EXPECT_TRUE(CheckAllKnown(*message).ok());
  message->GetReflection()->AddEnumValue(message.get(), later->field(0), 7);
  EXPECT_THAT(CheckAllKnown(*message).ToString(), testing::HasSubstr("kinds has the value 7"));
}

}  // namespace
}  // namespace kiln
