// What a binary holds, as far as reports and the gate care. Names are valid UTF-8.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "kiln/v1/response.pb.h"

namespace kiln::binary {

struct Section {
  // Code and constants together are llvm-size's "text".
  enum Kind : uint8_t { kCode, kConstants, kData, kZeros };
  std::string name;
  Kind kind;
  uint64_t bytes;
  bool in_flash;
  bool in_ram;
};

// No two have a byte in common.
struct Symbol {
  std::string name;
  uint32_t section;
  uint64_t bytes;
  // The file that was compiled to make it. Empty in an object, and where nothing tells.
  std::string source = {};
};

// What a function does to the stack. A depth is in bytes below where the stack was at its entry.
struct Frame {
  struct Call {
    int64_t depth;
    // An index into the binary's frames, unless it has a name for the linker to resolve.
    uint32_t callee = 0;
    std::string name = {};
  };
  // Something that the code does not tell.
  struct Gap {
    enum Kind : uint8_t { kIndirectCall, kDynamicFrame, kScalableFrame, kNotFollowed };
    Kind kind;
    int64_t depth;
    uint64_t address;
    // "file:line", or an offset in the function.
    std::string place = {};
  };

  std::string name = {};
  std::string file = {};
  uint32_t line = 0;
  int64_t bytes = 0;
  std::vector<Call> calls = {};
  std::vector<Gap> gaps = {};
};

struct Export {
  std::string name;
  uint32_t frame;
  bool is_weak;
};

struct Instruction {
  uint32_t offset;
  std::string text;
  // Empty and 0 without line tables.
  std::string file;
  uint32_t line;
};

struct Contents {
  bool is_linked = false;
  // A compiler made it, and not an assembler alone.
  bool is_compiled = false;
  // Some of its functions have no symbol, and so no figures.
  bool is_stripped = false;
  // LLVM's IR or GCC's, which has no figures until it is linked. The rest is then empty.
  bool is_bitcode = false;
  std::vector<Section> sections;
  std::vector<Symbol> symbols;
  // A GPU's code has neither of these two.
  std::vector<Frame> frames;
  std::vector<Export> exports;
  // By function.
  std::map<std::string, std::vector<Instruction>> listings;
};

// The code for one target, of which a file may hold several.
struct Binary {
  // Its name in an archive, or empty.
  std::string member;
  // Tells it from others of other bytes.
  uint64_t hash = 0;
  // It came out of an archive, a bundle or a host's object.
  bool is_embedded = false;
  // Its target and its functions, and as its name that of its source, if it tells.
  v1::CompileResponse figures;
  Contents contents;
};

}  // namespace kiln::binary
