// Puts a synthetic picture through one of stb's libraries, and prints a hash of the result.
#include <stb/stb_dxt.h>
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stb/stb_image_write.h>
#include <stdio.h>
#include <string.h>

enum { kWidth = 320, kHeight = 200, kChannels = 4, kBytes = kWidth * kHeight * kChannels };
static unsigned char picture[kBytes], result[2 * kBytes];
static int result_size;

static void PrintHash(const unsigned char* bytes, int size) {
  unsigned hash = 0;
  for (int i = 0; i < size; i += 7) hash = hash * 31 + bytes[i];
  printf("%d %08x\n", size, hash);
}

static void Append(void* context, void* bytes, int size) {
  memcpy(result + result_size, bytes, size);
  result_size += size;
}

int main(void) {
  for (int i = 0; i < kBytes; i++) {
    const int row = i / (kWidth * kChannels);
    picture[i] = (i % (kWidth * kChannels) / 5 + row * (i % kChannels)) ^ (row & 8);
  }
#if defined(PNG)
  stbi_write_png_to_func(Append, 0, kWidth, kHeight, kChannels, picture, 0);
#elif defined(JPEG)
  stbi_write_jpg_to_func(Append, 0, kWidth, kHeight, kChannels, picture, 85);
#elif defined(RESIZE)
  stbir_resize_uint8(picture, kWidth, kHeight, 0, result, 400, 250, 0, kChannels);
  PrintHash(result, 400 * 250 * kChannels);
  stbir_resize_uint8(picture, kWidth, kHeight, 0, result, 150, 90, 0, kChannels);
  result_size = 150 * 90 * kChannels;
#elif defined(DXT)
  for (int i = 0; i < kBytes; i += 64, result_size += 16) {
    stb_compress_dxt_block(result + result_size, picture + i, /*alpha=*/1, STB_DXT_HIGHQUAL);
  }
#endif
  PrintHash(result, result_size);
#if defined(PNG) || defined(JPEG)
  int width, height, channels;
  const unsigned char* decoded =
      stbi_load_from_memory(result, result_size, &width, &height, &channels, 3);
  if (!decoded) return 1;
  PrintHash(decoded, width * height * 3);
#endif
}
