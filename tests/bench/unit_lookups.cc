// unit_lookups FOLDER REDIS_URL COUNT ROUNDS: stores COUNT units, and looks them all up in one
// batch from each tier in turn. Prints "TIER SECONDS" for each batch, and fails unless every unit
// is right.

#include <iostream>
#include <random>

#include "absl/strings/str_cat.h"
#include "server/daemon/cache/result_cache.h"

namespace kiln {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::minutes kPatience{1};

// Of 1 to 4 KiB, and about half of it noise, as in object code.
std::string ValueOf(int number) {
  std::minstd_rand random(number + 1);
  std::string value(1024 + random() % 3072, '\0');
  for (char& byte : value) byte = static_cast<char>(random() % 16);
  return value;
}

int Main(const char* folder, const char* url, int count, int rounds) {
  CacheOptions options;
  options.folder = folder;
  options.max_bytes = options.max_memory_bytes = 1 << 30;
  remote::Settings settings;
  settings.url = url;
  options.shared = {remote::OpenStore(settings).value(), std::string(32, 'k')};
  v1::Capabilities capabilities;
  capabilities.mutable_limits()->set_max_output_bytes(1 << 20);
  const Warn warn = [](const std::string& message) { std::cerr << message << "\n"; };

  std::vector<CacheKey> keys;
  std::vector<std::pair<CacheKey, std::string>> units;
  for (int i = 0; i < count; ++i) {
    keys.push_back(absl::StrCat(absl::Dec(i, absl::kZeroPad20), std::string(44, 'k')));
    units.emplace_back(keys.back(), ValueOf(i));
  }
  const auto time = [](const char* name, const std::function<void()>& step) {
    const Clock::time_point start = Clock::now();
    step();
    std::cout << name << " " << std::chrono::duration<double>(Clock::now() - start).count() << "\n";
  };
  {
    ResultCache first(options, capabilities, warn);
    auto copy = units;
    time("insert", [&] { first.InsertUnits(std::move(copy), /*may_write=*/true); });
    first.Flush(kPatience);
  }
  for (; rounds > 0; --rounds) {
    ResultCache cache(options, capabilities, warn);
    for (const auto& [name, tier] : {std::pair{"disk", ResultCache::kDisk},
                                     {"memory", ResultCache::kMemory},
                                     {"shared", ResultCache::kShared}}) {
      if (tier == ResultCache::kShared && !cache.Clear().ok()) return 1;
      std::vector<ResultCache::Unit> found;
      time(name, [&] { found = cache.FindUnits(keys); });
      if (cache.look_ups(ResultCache::kUnit, tier, /*hit=*/true) != keys.size()) return 1;
      for (int i = 0; i < count; ++i) {
        if (found[i] == nullptr || *found[i] != units[i].second) return 1;
      }
    }
    cache.Flush(kPatience);
  }
  return 0;
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  return argc != 5 ? 2 : kiln::Main(argv[1], argv[2], std::stoi(argv[3]), std::stoi(argv[4]));
}
