// Puts a long JSON text through the corpus's xxHash or JSON module, and prints a digest.
#include <xxhash.h>

#include <cstdio>
#include <string>

std::string patch(const std::string& text, const std::string& change);  // NOLINT: its name.

int main() {
  std::string text = "[0";
  for (int i = 0; i < 2000; ++i)
    text += ",{\"n\":" + std::to_string(i * 0.37) + ",\"s\":[\"\\u00e9\",null," +
            std::to_string(i) + "]}";
  text += "]";
#if defined(HASH)
  XXH64_hash_t hash = 0;
  XXH3_state_t* state = XXH3_createState();
  XXH3_64bits_reset(state);
  for (size_t size = 1; size < text.size(); size += size / 8 + 1) {
    XXH3_64bits_update(state, text.data(), size);
    hash ^= XXH3_64bits_digest(state) ^ XXH3_128bits_withSeed(text.data(), size, hash).low64 ^
            XXH64(text.data(), size, 1) ^ XXH32(text.data(), size, 2);
  }
  std::printf("%lx\n", hash);
#else
  const std::string patched = patch(text, R"([{"op":"move","from":"/7/s","path":"/9/t"}])");
  std::printf("%zx\n", std::hash<std::string>()(patched));
#endif
}
