// What a search may try for one family of targets, and what it aims at.
//
// A setting joins a list only once programs that have it in every function run as clang's do; see
// docs/search.md. None may change the ABI or the meaning of floating point.
#pragma once

#include <string>
#include <vector>

namespace llvm {
class Function;
}

namespace kiln {

// Add one whenever a list changes.
inline constexpr uint32_t kSearchVersion = 1;

struct SearchSetting {
  using Names = std::vector<std::string>;

  std::string name = {};
  std::string summary = {};
  // Each is "name=value". LLVM must read it while a pass runs, and not when it builds a pipeline.
  Names llvm_options = {};
  // An IR pass by the name of its class, or one of the back end's as `llc -opt-bisect-limit` prints
  // it.
  Names skipped_passes = {};
  // Function passes to run before the late pipeline, as pipeline text.
  std::string passes = {};
  // To turn on.
  std::string feature = {};
  // The calls that it inlines: none, each that the search finds to pay, or all.
  enum Inlining : uint8_t { kNone, kMeasured, kAll } inlining = kNone;
  // The function will call code that it shares with others, so this is a kind of outlining.
  bool shares_code = false;
  // It wins so often that inlining is measured with it.
  bool is_usual = false;
  // It is not tried on less code. It would seldom win there, and an edit would wait for it.
  uint64_t fewest_bytes = 0;
  // Null if it suits every function.
  bool (*suits)(const llvm::Function&) = nullptr;
};

struct SearchSpace {
  enum Goal : uint8_t { kNothing, kSmallestCode, kLeastScratch } goal = kNothing;
  // In force up to the end of inlining, for every function. It holds back what could not be undone,
  // so that a setting can add it where it pays.
  SearchSetting opening = {};
  // In the order in which they are tried, each on top of those that have won.
  std::vector<SearchSetting> settings = {};
};

// The bytes that an object will load, once it is linked.
struct LinkedSize {
  uint64_t code = 0;
  uint64_t constants = 0;
  uint64_t unwind_tables = 0;
};

// Code that a setting makes the back end call, and that the object then holds a private copy of.
struct Routine {
  // It is needed if any of these is.
  std::vector<std::string> symbols;
  std::string assembly;
  // Of code.
  uint64_t bytes;
};

}  // namespace kiln
