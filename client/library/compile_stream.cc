#include "client/library/compile_stream.h"

#include <google/protobuf/util/field_mask_util.h>

#include "proto/common/digest.h"
#include "proto/common/wire.h"

namespace kiln {
namespace {

using Stream = grpc::ClientReaderWriter<v1::CompileStreamRequest, v1::CompileStreamResponse>;

// Copies all of a message but one field, which is too large to copy.
template <typename Message>
Message CopyWithout(const Message& message, const std::string& field) {
  using google::protobuf::util::FieldMaskUtil;
  google::protobuf::FieldMask mask;
  std::vector<const google::protobuf::FieldDescriptor*> present;
  message.GetReflection()->ListFields(message, &present);
  for (const auto* descriptor : present) {
    if (descriptor->name() != field) mask.add_paths(descriptor->name());
  }
  Message copy;
  FieldMaskUtil::MergeMessageTo(message, mask, {}, &copy);
  copy.GetReflection()->MutableUnknownFields(&copy)->MergeFrom(
      message.GetReflection()->GetUnknownFields(message));
  return copy;
}

// Stops early if the call has ended; Finish then says why.
void Upload(Stream& stream, uint32_t index, const std::string& data, size_t chunk_bytes) {
  v1::CompileStreamRequest message;
  message.mutable_chunk()->set_input(index);
  for (size_t sent = 0; sent < data.size(); sent += chunk_bytes) {
    message.mutable_chunk()->mutable_data()->assign(data, sent, chunk_bytes);
    if (!stream.Write(message)) return;
  }
}

}  // namespace

v1::CompileStreamRequest StreamOpening(const v1::CompileRequest& request, size_t chunk_bytes) {
  v1::CompileStreamRequest opening;
  *opening.mutable_request() = CopyWithout(request, "inputs");
  size_t room = chunk_bytes;
  for (const v1::Input& input : request.inputs()) {
    v1::Input& sent = *opening.mutable_request()->add_inputs();
    if (input.data().size() <= room) {
      room -= input.data().size();
      sent = input;
    } else {
      sent = CopyWithout(input, "data");
      if (!sent.has_digest()) *sent.mutable_digest() = DigestOf(input.data());
    }
  }
  return opening;
}

grpc::Status CompileOverStream(v1::Compiler::Stub& stub, grpc::ClientContext& context,
                               const v1::CompileStreamRequest& opening,
                               const v1::CompileRequest& request, size_t chunk_bytes,
                               const CallOptions& options, v1::CompileResponse& response) {
  context.AddMetadata(wire::kHalfClosesHeader, "1");
  const std::unique_ptr<Stream> stream = stub.CompileStream(&context);
  stream->Write(opening);
  std::string reply;
  for (v1::CompileStreamResponse message; stream->Read(&message);) {
    if (message.has_upload()) {
      for (const uint32_t index : message.upload().inputs()) {
        if (index < static_cast<uint32_t>(request.inputs_size())) {
          Upload(*stream, index, request.inputs(static_cast<int>(index)).data(), chunk_bytes);
        }
      }
      stream->WritesDone();
    } else if (message.has_phase() && options.on_phase) {
      options.on_phase(message.phase());
    } else if (message.has_progress() && options.on_progress) {
      options.on_progress(message.progress());
    }
    reply += message.response_chunk();
  }
  grpc::Status status = stream->Finish();
  if (status.ok() && !response.ParseFromString(reply))
    return {grpc::DATA_LOSS, "the server's reply is malformed"};
  return status;
}

}  // namespace kiln
