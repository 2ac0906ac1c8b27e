#include "server/daemon/rpc/bounded_inflate.h"

#include <grpc/compression.h>
#include <grpc/slice_buffer.h>
#include <zlib.h>

#include <array>
#include <span>

#include "absl/cleanup/cleanup.h"

namespace kiln {

// grpc_msg_decompress, through --wrap. With a gRPC that lacks it, kilnd does not link.
int GrpcDecompress(grpc_compression_algorithm algorithm, grpc_slice_buffer* input,
                   grpc_slice_buffer* output) asm("__real_" KILN_GRPC_DECOMPRESS);
int BoundedDecompress(grpc_compression_algorithm algorithm, grpc_slice_buffer* input,
                      grpc_slice_buffer* output) asm("__wrap_" KILN_GRPC_DECOMPRESS);

namespace {

constexpr size_t kBlockBytes = 64 << 10;
uint64_t max_message_bytes = UINT64_MAX;

// Unpacks into one block, again and again. Damage is left for gRPC to find.
bool InflatesPastLimit(grpc_slice_buffer& input) {
  constexpr int kZlibOrGzip = MAX_WBITS + 32;
  z_stream stream = {};
  if (inflateInit2(&stream, kZlibOrGzip) != Z_OK) return true;
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  std::array<Bytef, kBlockBytes> block;
  for (grpc_slice& slice : std::span(input.slices, input.count)) {
    stream.next_in = GRPC_SLICE_START_PTR(slice);
    stream.avail_in = GRPC_SLICE_LENGTH(slice);
    do {
      stream.next_out = block.data();
      stream.avail_out = block.size();
      const int status = inflate(&stream, Z_NO_FLUSH);
      if (stream.total_out > max_message_bytes) return true;
      if (status != Z_OK && status != Z_BUF_ERROR) return false;
    } while (stream.avail_out == 0);
  }
  return false;
}

}  // namespace

void LimitInflatedMessages(uint64_t max_bytes) { max_message_bytes = max_bytes; }

int BoundedDecompress(grpc_compression_algorithm algorithm, grpc_slice_buffer* input,
                      grpc_slice_buffer* output) {
  if (algorithm == GRPC_COMPRESS_NONE || !InflatesPastLimit(*input))
    return GrpcDecompress(algorithm, input, output);
  // A stand-in that takes no memory, and that gRPC refuses as it does any message that is too
  // large.
  static constexpr std::array<char, kBlockBytes> kZeros = {};
  while (output->length <= max_message_bytes)
    grpc_slice_buffer_add_indexed(output,
                                  grpc_slice_from_static_buffer(kZeros.data(), kBlockBytes));
  return 1;
}

}  // namespace kiln
