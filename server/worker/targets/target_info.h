// All that the worker knows about one family of targets, behind one interface. Each family has a
// folder here, and nothing outside those folders asks which family it has. The defaults suit an
// ordinary CPU. CONTRIBUTING.md has the recipe for a new one.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "kiln/v1/response.pb.h"
#include "llvm/Support/CodeGen.h"
#include "server/worker/targets/search_space.h"
#include "server/worker/targets/target.h"

namespace llvm {
class TargetMachine;
namespace object {
class ELFObjectFileBase;
}
}  // namespace llvm

namespace kiln {

class Diagnostics;

// How an incremental compile divides a module's code.
enum class CutStrategy {
  // A unit for each function, which calls the others. Inlining is memoised, from the callees up.
  kSimplifyBottomUp,
  // A unit for each kernel or exported function, with its own copies of all that it calls. It is
  // for a back end that must see a kernel's callees to count its registers and stack.
  kCopyCallees,
};

// What the joiner cannot tell from ELF alone.
struct JoinRules {
  // Fills the gaps between functions. Without it they hold zeros.
  llvm::StringRef nop = {};
  // The back end pads the end of .text, which a joined object needs only once.
  bool pads_end_of_code = false;
  // The type of the section of build attributes, which must be equal in all units.
  std::optional<uint32_t> attributes_type = {};
  // The type of the relocation for an offset of 32 bits into a section. Without it, a module with
  // debug information is compiled whole.
  std::optional<uint32_t> offset_relocation = {};
  // For a linker that deletes instructions.
  struct Relaxation {
    // The types of the relocations that allow it, and that mark padding of which it deletes enough
    // to align what follows.
    uint32_t relax, align;
    // The shortest instruction that does nothing, from the ELF flags.
    llvm::StringRef (*nop)(uint32_t flags);
  };
  std::optional<Relaxation> relaxation = {};
  // Makes one .note section of all the units'. Without it they are appended.
  absl::StatusOr<std::string> (*merge_notes)(llvm::ArrayRef<llvm::StringRef>) = nullptr;
};

// A function that the object has, and what the back end's remarks said of it.
struct MeasuredFunction {
  v1::FunctionStatistics* statistics;
  const llvm::Function* function;
  llvm::StringRef symbol;
  llvm::StringRef occupancy;
};

class TargetInfo {
 public:
  using Names = std::vector<std::string>;
  // Says what is wrong with an instruction, or gives "".
  using InstructionCheck = std::function<std::string(const llvm::Instruction&)>;

  // What is the same for the whole family.
  struct Facts {
    // The first parts of its triples.
    Names architectures;
    // For messages. The first is the most usual.
    Names example_triples;
    // The start of the names of its back end's options, and those that a request may set.
    std::string option_prefix;
    Names llvm_options;
    // A tiny module, which the worker compiles before it forks.
    const char* warm_up_module;
    // Features that describe the whole object, and take effect whatever a function says.
    Names module_wide_features = {};
    // Features that are on by default, and so are worth reporting when off.
    Names default_features = {};
    bool is_always_pic = false;
    // An ELF symbol type that marks code, beside STT_FUNC.
    std::optional<uint8_t> kernel_symbol_type = {};
    CutStrategy cut_strategy = CutStrategy::kSimplifyBottomUp;
    // Where variables are laid out for each kernel, and never emitted. Each unit has its own copy.
    std::optional<unsigned> kernel_address_space = {};
    JoinRules join = {};
    SearchSpace search = {};
  };

  static llvm::ArrayRef<const TargetInfo*> All();
  // Null if no family has the triple's architecture.
  static const TargetInfo* Find(const llvm::Triple& triple);
  // For a triple that is supported.
  static const TargetInfo& Of(const llvm::Triple& triple) { return *Find(triple); }

  explicit TargetInfo(Facts all_facts) : facts(std::move(all_facts)) {}
  virtual ~TargetInfo() = default;

  // Names.

  // Reads a triple that this LLVM cannot, such as one in a later version's spelling.
  virtual std::optional<NamedTriple> ReadOtherSpelling(llvm::StringRef) const { return {}; }
  virtual Names Cpus(const llvm::Triple& triple) const = 0;
  virtual bool HasCpu(const llvm::Triple& triple, llvm::StringRef name) const = 0;
  virtual bool HasTuneCpu(const llvm::Triple&, llvm::StringRef) const { return true; }
  virtual Names Abis(const llvm::Triple&) const { return {}; }

  // Settings.

  // The family's part of ResolveTarget. The request's features are known ones.
  virtual absl::StatusOr<Target> Resolve(const TargetSources& sources) const = 0;
  // Checks and completes a target that has a linker's or a front end's CPU and features.
  virtual absl::Status CompleteAsLinker(const llvm::Module&, Target&) const { return {}; }
  // Refuses the settings that the back end would ignore or abort on.
  virtual absl::Status CheckSettings(const v1::CompileRequest& job, const llvm::Triple& triple,
                                     llvm::Reloc::Model relocation,
                                     std::optional<llvm::CodeModel::Model> code_model) const = 0;
  // Sets those of LLVM's global options that follow from the target.
  virtual void SetLlvmOptions(const Target&) const {}

  // Modules.

  // Gives a device library's functions what clang's front end writes on the module's own.
  virtual void AddFrontEndFeatures(const Target& target, const llvm::Module& module,
                                   llvm::StringMap<bool>& features) const = 0;
  virtual void AddFrontEndAttributes(llvm::AttrBuilder&) const {}
  // For a module and its libraries, once they are linked.
  virtual absl::Status CheckLinked(const Target&, const llvm::Module&) const { return {}; }
  // For valid IR on which the back end would crash, or write wrong code. `target` outlives it.
  virtual InstructionCheck MakeInstructionCheck(const Target& target) const = 0;

  // Outputs.

  // Adds the figures that only this family has.
  virtual void Measure(const llvm::object::ELFObjectFileBase&, llvm::ArrayRef<MeasuredFunction>,
                       const llvm::TargetMachine&) const {}
  // Links an object into an hsaco. Null for a family that has none.
  using Linker = absl::Status (*)(llvm::StringRef object, bool is_lean, llvm::raw_ostream&,
                                  Diagnostics&);
  virtual Linker HsacoLinker() const { return nullptr; }

  // Whether anything outside an hsaco can look up this definition.
  virtual bool IsSeenByRuntime(const llvm::GlobalObject&) const { return true; }

  // Kernels and searches.

  bool has_kernels() const { return facts.kernel_symbol_type.has_value(); }
  // The bounds on its work group that a kernel could state in place of its own, largest first.
  virtual std::vector<uint32_t> SmallerBounds(const llvm::Function&) const { return {}; }
  virtual void SetBound(llvm::Function&, uint32_t) const {}
  virtual LinkedSize SizeWhenLinked(const llvm::object::ELFObjectFileBase&) const { return {}; }
  // `has_frames` says that the object describes how to unwind its functions.
  virtual std::vector<Routine> Routines(const llvm::TargetMachine&, bool /*has_frames*/) const {
    return {};
  }

  // Incremental compiles.

  // Fails with Uncuttable.
  virtual absl::Status CheckCuttable(const llvm::Module&) const { return {}; }
  // Whether the pipeline will make all but kernels local.
  virtual bool InternalizesSymbols() const { return false; }

  const Facts facts;
};

// For an InstructionCheck.
bool UsesScalableVector(const llvm::Instruction& instruction);

}  // namespace kiln
