// AMD's GPUs.

#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/AMDGPUAddrSpace.h"
#include "llvm/TargetParser/TargetParser.h"
#include "proto/common/kernel_metadata.h"
#include "server/worker/diagnostics/errors.h"
#include "server/worker/targets/amdgpu/address_spaces.h"
#include "server/worker/targets/amdgpu/device_controls.h"
#include "server/worker/targets/amdgpu/gpu.h"
#include "server/worker/targets/amdgpu/hsaco.h"
#include "server/worker/targets/amdgpu/merge_notes.h"
#include "server/worker/targets/amdgpu/occupancy.h"
#include "server/worker/targets/amdgpu/search_settings.h"
#include "server/worker/targets/llvm_options.h"

namespace kiln {
namespace {

using v1::CodegenOptions;

constexpr char kWarmUpModule[] = R"(
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @clear(ptr addrspace(1) %out) "target-cpu"="gfx90a" {
  store i32 0, ptr addrspace(1) %out
  ret void
})";

constexpr const char* kLlvmOptions[] = {"amdgpu-atomic-optimizer-strategy",
                                        "amdgpu-disable-clustered-low-occupancy-reschedule",
                                        "amdgpu-disable-loop-alignment",
                                        "amdgpu-disable-unclustered-high-rp-reschedule",
                                        "amdgpu-dpp-combine",
                                        "amdgpu-early-ifcvt",
                                        "amdgpu-early-inline-all",
                                        "amdgpu-enable-delay-alu",
                                        "amdgpu-enable-vopd",
                                        "amdgpu-expert-scheduling-mode",
                                        "amdgpu-function-calls",
                                        "amdgpu-hard-clause-length-limit",
                                        "amdgpu-igrouplp-exact-solver",
                                        "amdgpu-igrouplp-exact-solver-max-branches",
                                        "amdgpu-inline-arg-alloca-cost",
                                        "amdgpu-inline-arg-alloca-cutoff",
                                        "amdgpu-inline-max-bb",
                                        "amdgpu-internalize-symbols",
                                        "amdgpu-kernarg-preload",
                                        "amdgpu-kernarg-preload-count",
                                        "amdgpu-load-store-vectorizer",
                                        "amdgpu-loop-prefetch",
                                        "amdgpu-max-memory-clause",
                                        "amdgpu-mfma-padding-ratio",
                                        "amdgpu-mfma-vgpr-form",
                                        "amdgpu-nsa-threshold",
                                        "amdgpu-prealloc-sgpr-spill-vgprs",
                                        "amdgpu-promote-alloca-to-vector-limit",
                                        "amdgpu-promote-alloca-to-vector-max-regs",
                                        "amdgpu-promote-alloca-to-vector-vgpr-ratio",
                                        "amdgpu-scalarize-global-loads",
                                        "amdgpu-sched-strategy",
                                        "amdgpu-schedule-metric-bias",
                                        "amdgpu-schedule-relaxed-occupancy",
                                        "amdgpu-sdwa-peephole",
                                        "amdgpu-set-wave-priority",
                                        "amdgpu-simplify-libcall",
                                        "amdgpu-unroll-max-block-to-analyze",
                                        "amdgpu-unroll-runtime-local",
                                        "amdgpu-unroll-threshold-if",
                                        "amdgpu-unroll-threshold-local",
                                        "amdgpu-unroll-threshold-private",
                                        "amdgpu-use-amdgpu-trackers",
                                        "amdgpu-use-divergent-register-indexing",
                                        "amdgpu-waitcnt-forcezero",
                                        "disable-promote-alloca-to-lds",
                                        "disable-promote-alloca-to-vector"};

constexpr llvm::StringRef kNop("\0\0\x80\xbf", 4);

constexpr char kWorkgroupSize[] = "amdgpu-flat-work-group-size";

std::pair<uint32_t, uint32_t> WorkgroupBounds(const llvm::Function& kernel) {
  const auto [least, most] = kernel.getFnAttribute(kWorkgroupSize).getValueAsString().split(',');
  std::pair<uint32_t, uint32_t> bounds = {1, 1024};
  least.trim().getAsInteger(10, bounds.first);
  most.trim().getAsInteger(10, bounds.second);
  return bounds;
}

// "10.30" is one GPU. "10.3" and "11" are families, which LLVM 22 calls generic processors.
std::string GpuOfVersion(llvm::StringRef version) {
  if (version.empty()) return "";
  const auto [major, rest] = version.split('.');
  if (rest.size() > 1) return ("gfx" + major + rest).str();
  return ("gfx" + major + (rest.empty() ? "" : "-") + rest + "-generic").str();
}

class Amdgpu final : public TargetInfo {
 public:
  Amdgpu()
      : TargetInfo({.architectures = {"amdgcn"},
                    .example_triples = {"amdgcn-amd-amdhsa"},
                    .option_prefix = "amdgpu-",
                    .llvm_options = {std::begin(kLlvmOptions), std::end(kLlvmOptions)},
                    .warm_up_module = kWarmUpModule,
                    .module_wide_features = {"sramecc", "xnack"},
                    .is_always_pic = true,
                    .kernel_symbol_type = llvm::ELF::STT_AMDGPU_HSA_KERNEL,
                    .cut_strategy = CutStrategy::kCopyCallees,
                    .kernel_address_space = llvm::AMDGPUAS::LOCAL_ADDRESS,
                    // The padding is for the instruction prefetcher.
                    .join = {.nop = kNop,
                             .pads_end_of_code = true,
                             .offset_relocation = llvm::ELF::R_AMDGPU_ABS32,
                             .merge_notes = MergeNotes},
                    .search = AmdgpuSearchSpace()}) {}

  std::optional<NamedTriple> ReadOtherSpelling(llvm::StringRef text) const override {
    auto [architecture, rest] = text.split('-');
    if (!architecture.consume_front("amdgpu")) return std::nullopt;
    return NamedTriple{.triple = llvm::Triple(llvm::Triple::normalize(("amdgcn-" + rest).str())),
                       .gpu = GpuOfVersion(architecture)};
  }

  Names Cpus(const llvm::Triple&) const override {
    llvm::SmallVector<llvm::StringRef> names;
    llvm::AMDGPU::fillValidArchListAMDGCN(names);
    return {names.begin(), names.end()};
  }

  bool HasCpu(const llvm::Triple&, llvm::StringRef name) const override {
    return llvm::AMDGPU::parseArchAMDGCN(name) != llvm::AMDGPU::GK_NONE;
  }

  absl::StatusOr<Target> Resolve(const TargetSources& sources) const override {
    return ResolveAmdgpu(sources);
  }

  absl::Status CompleteAsLinker(const llvm::Module& module, Target& target) const override {
    RETURN_IF_ERROR(Architecture(target.triple).CheckCpu(target.cpu));
    ASSIGN_OR_RETURN(target.code_object_version, ResolveCodeObjectVersion(0, module));
    return absl::OkStatus();
  }

  absl::Status CheckSettings(const v1::CompileRequest& job, const llvm::Triple&,
                             llvm::Reloc::Model relocation,
                             std::optional<llvm::CodeModel::Model>) const override {
    const CodegenOptions& codegen = job.codegen();
    const std::pair<bool, const char*> settings[] = {
        {relocation == llvm::Reloc::Static && !job.target().as_linker(), "static relocation model"},
        {codegen.code_model() != CodegenOptions::CODE_MODEL_UNSPECIFIED, "code model"},
        {codegen.tls_descriptors() || codegen.emulated_tls(), "thread-local storage"},
        {job.pipeline().vector_library() != v1::Pipeline::NO_VECTOR_LIBRARY, "vector library"}};
    for (const auto& [requested, name] : settings) {
      if (requested) return WrongRequest("AMDGPU has no {0}; leave that setting out", name);
    }
    return absl::OkStatus();
  }

  void SetLlvmOptions(const Target& target) const override {
    SetLlvmOption("amdhsa-code-object-version", std::to_string(target.code_object_version));
  }

  void AddFrontEndFeatures(const Target& target, const llvm::Module& module,
                           llvm::StringMap<bool>& features) const override {
    features["wavefrontsize" + std::to_string(WavefrontSize(module, target))] = true;
    llvm::AMDGPU::fillAMDGPUFeatureMap(target.cpu, target.triple, features);
  }

  void AddFrontEndAttributes(llvm::AttrBuilder& attributes) const override {
    attributes.addAttribute(llvm::Attribute::Convergent);
  }

  absl::Status CheckLinked(const Target& target, const llvm::Module& module) const override {
    return CheckDeviceControls(module, target);
  }

  InstructionCheck MakeInstructionCheck(const Target&) const override {
    return [](const llvm::Instruction& instruction) -> std::string {
      if (!UsesScalableVector(instruction)) return CheckAddressSpaces(instruction);
      return "AMDGPU has no scalable vectors; use vectors of a fixed length";
    };
  }

  void Measure(const llvm::object::ELFObjectFileBase& object,
               llvm::ArrayRef<MeasuredFunction> functions,
               const llvm::TargetMachine& machine) const override {
    const llvm::StringMap<KernelMetadata> metadata = ReadKernelMetadata(object);
    std::vector<MeasuredFunction> kernels;
    for (const MeasuredFunction& function : functions) {
      function.statistics->MergeFrom(metadata.lookup(function.symbol).figures);
      if (function.statistics->kernel()) kernels.push_back(function);
    }
    SetOccupancies(kernels, machine);
  }

  Linker HsacoLinker() const override { return LinkHsaco; }

  bool IsSeenByRuntime(const llvm::GlobalObject& object) const override {
    const auto* function = dyn_cast<llvm::Function>(&object);
    // A hidden kernel is still in the metadata.
    if (function != nullptr && function->hasKernelCallingConv()) return true;
    // clang's copy of an OpenCL kernel, for other kernels to call, has the kernel's visibility.
    return !object.hasHiddenVisibility() &&
           !(function != nullptr && object.getName().starts_with("__clang_ocl_kern_imp_"));
  }

  std::vector<uint32_t> SmallerBounds(const llvm::Function& kernel) const override {
    const auto [least, most] = WorkgroupBounds(kernel);
    std::vector<uint32_t> bounds;
    for (const uint32_t bound : {768, 512, 256, 128, 64}) {
      if (bound >= least && bound < most) bounds.push_back(bound);
    }
    return bounds;
  }

  void SetBound(llvm::Function& kernel, uint32_t bound) const override {
    kernel.addFnAttr(kWorkgroupSize,
                     llvm::formatv("{0},{1}", WorkgroupBounds(kernel).first, bound).str());
  }

  absl::Status CheckCuttable(const llvm::Module& module) const override {
    if (module.getTargetTriple().getOS() != llvm::Triple::AMDHSA)
      return Uncuttable("its target is not amdhsa");
    if (const auto* hint = module.getFunction("llvm.amdgcn.iglp.opt"); hint && !hint->use_empty())
      return Uncuttable("it uses iglp_opt, which LLVM remembers from one function to the next");
    return absl::OkStatus();
  }

  bool InternalizesSymbols() const override { return IsLlvmOptionOn("amdgpu-internalize-symbols"); }
};

}  // namespace

const TargetInfo& AmdgpuInfo() {
  static const Amdgpu info;
  return info;
}

}  // namespace kiln
