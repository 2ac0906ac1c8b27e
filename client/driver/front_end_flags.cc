#include "client/driver/front_end_flags.h"

#include <algorithm>

namespace kiln::cc {
namespace {

constexpr std::string_view kWithValue[] = {
    // The preprocessor.
    "-D", "-U", "-I", "-idirafter", "-imacros", "-include", "-include-pch", "-iprefix", "-iquote",
    "-isysroot", "-isystem", "-iwithprefix", "-iwithprefixbefore", "-ivfsoverlay", "-c-isystem",
    "-cxx-isystem", "-objc-isystem", "-objcxx-isystem", "-internal-isystem",
    "-internal-externc-isystem", "-resource-dir", "-source-date-epoch", "-dependency-file", "-MT",
    // Messages.
    "-ferror-limit", "-fdiagnostics-format", "-fdiagnostics-show-category", "-ftabstop",
    // Written into the IR.
    "-main-file-name", "-dumpdir", "-pic-level", "-tune-cpu", "-aux-triple", "-aux-target-cpu",
    "-aux-target-feature", "-stack-protector", "-stack-protector-buffer-size",
    "-function-alignment", "-msmall-data-limit", "-mlink-builtin-bitcode", "-mlink-bitcode-file"};

constexpr std::string_view kPlain[] = {
    // How the compiler itself runs.
    "-cc1", "-disable-free", "-clear-ast-before-backend", "-disable-llvm-verifier",
    "-fskip-odr-check-in-gmf", "--no-offloadlib", "-fdwarf2-cfi-asm", "-fno-verbose-asm",
    "-emit-llvm-uselists",
    // The preprocessor.
    "-MP", "-sys-header-deps", "-module-file-deps", "-nostdsysteminc", "-nostdinc++",
    "-nobuiltininc", "-undef", "-pthread", "-static-define", "-ftrigraphs", "-fno-trigraphs",
    "-fdeprecated-macro", "-finclude-default-header", "-fno-pch-timestamp",
    "-fpch-instantiate-templates", "-fpch-validate-input-files-content",
    // Messages.
    "-pedantic", "-pedantic-errors", "-fcolor-diagnostics", "-fno-caret-diagnostics",
    "-fno-show-column", "-fno-show-source-location", "-fno-spell-checking", "-fansi-escape-codes",
    "-fno-elide-type",
    // The language.
    "-fcxx-exceptions", "-fexceptions", "-fno-rtti", "-fno-signed-char", "-fno-threadsafe-statics",
    "-fno-use-cxa-atexit", "-ffreestanding", "-fwrapv", "-fwrapv-pointer", "-ftrapv", "-fcommon",
    "-fshort-enums", "-fno-implicit-modules", "-fms-extensions", "-fgnu89-inline", "-fgnu-keywords",
    "-fno-gnu-keywords", "-fchar8_t", "-fno-char8_t", "-fsized-deallocation",
    "-fno-sized-deallocation", "-faligned-allocation", "-fno-aligned-allocation",
    "-fno-operator-names", "-fno-elide-constructors", "-fno-access-control", "-fno-autolink",
    "-fcoroutines", "-fdollars-in-identifiers", "-fno-dollars-in-identifiers", "-fno-signed-wchar",
    "-fsigned-wchar", "-fopenmp-simd", "-fmodules-reduced-bmi",
    // OpenCL and HIP.
    "-fdeclare-opencl-builtins", "-cl-kernel-arg-info", "-cl-single-precision-constant",
    "-cl-fp32-correctly-rounded-divide-sqrt", "-cl-uniform-work-group-size", "-cl-denorms-are-zero",
    "-foffload-uniform-block", "-fno-offload-uniform-block", "-fcuda-is-device",
    "-fcuda-allow-variadic-functions", "-fhip-new-launch-api", "-fgpu-approx-transcendentals",
    "-fno-hip-fp32-correctly-rounded-divide-sqrt", "-munsafe-fp-atomics",
    "-fatomic-ignore-denormal-mode",
    // Floating point, as flags on instructions and attributes on functions.
    "-fmath-errno", "-fno-rounding-math", "-ffast-math", "-ffinite-math-only",
    "-funsafe-math-optimizations", "-menable-no-infs", "-menable-no-nans", "-fapprox-func",
    "-fno-signed-zeros", "-mreassociate", "-freciprocal-math", "-cl-mad-enable",
    "-cl-fast-relaxed-math", "-cl-finite-math-only", "-cl-unsafe-math-optimizations",
    "-cl-no-signed-zeros",
    // Attributes, linkage and metadata.
    "-pic-is-pie", "-mconstructor-aliases", "-fvisibility-inlines-hidden",
    "-fapply-global-visibility-to-externs", "-fhalf-no-semantic-interposition",
    "-fsemantic-interposition", "-fdirect-access-external-data", "-fno-direct-access-external-data",
    "-fno-plt", "-fno-inline", "-fno-inline-functions", "-finline-functions",
    "-finline-hint-functions", "-relaxed-aliasing", "-no-struct-path-tbaa", "-no-pointer-tbaa",
    "-fstrict-enums", "-fstrict-vtable-pointers", "-fno-strict-return",
    "-fno-delete-null-pointer-checks", "-fno-jump-tables", "-fno-optimize-sibling-calls",
    "-fstack-clash-protection", "-fmerge-all-constants", "-ffinite-loops", "-fno-finite-loops",
    "-fkeep-static-consts", "-disable-O0-optnone", "-Qn", "-Qy",
    // Debug information.
    "-gkey-instructions", "-gno-column-info", "-ggnu-pubnames", "-gpubnames", "-debug-info-macro",
    "-gembed-source", "-dwarf-explicit-import", "-debug-forward-template-params",
    "-fno-eliminate-unused-debug-types", "-fsplit-dwarf-inlining"};

constexpr std::string_view kPrefixes[] = {
    // The preprocessor and messages.
    "-D", "-U", "-I", "-W", "-fmacro-prefix-map=", "-fdiagnostics-", "-fno-diagnostics-",
    "-fmessage-length=", "-ftemplate-backtrace-limit=", "-fmacro-backtrace-limit=", "-fconstexpr-",
    "-ftemplate-depth=", "-fbracket-depth=",
    // The language.
    "-std=", "-cl-std=", "-cl-ext=", "-fgnuc-version=", "-fno-builtin", "-fwchar-type=",
    "-fpack-struct=", "-fstrict-flex-arrays=", "-flax-vector-conversions=", "-fclang-abi-compat=",
    "-cuid=", "--gpu-max-threads-per-block=", "-mvscale-min=", "-mvscale-max=",
    // Written into the IR.
    "-mframe-pointer=", "-fpatchable-function-entry=", "-fpatchable-function-entry-offset=",
    "-fcf-protection=", "-funwind-tables=", "-fvisibility=", "-ftype-visibility=", "-ftls-model=",
    "-ftrivial-auto-var-init=", "-fcomplex-arithmetic=", "-complex-range=", "-fdenormal-fp-math=",
    "-fdenormal-fp-math-f32=", "-ffp-exception-behavior=", "-fwarn-stack-size=",
    "-fextend-variable-liveness=", "-fdebug-compilation-dir=", "-fcoverage-compilation-dir=",
    "-fdebug-prefix-map=", "-fcoverage-prefix-map=", "-dwarf-version=", "-gsimple-template-names="};

}  // namespace

std::optional<int> FrontEndFlagValues(std::string_view flag) {
  if (std::ranges::count(kWithValue, flag) > 0) return 1;
  // These bring remarks and profiles into messages, and only the back end has those.
  if (flag.starts_with("-fdiagnostics-show-hotness") || flag.starts_with("-fdiagnostics-hotness"))
    return std::nullopt;
  if (std::ranges::count(kPlain, flag) > 0 ||
      std::ranges::any_of(kPrefixes,
                          [&](std::string_view prefix) { return flag.starts_with(prefix); }))
    return 0;
  return std::nullopt;
}

}  // namespace kiln::cc
