#include "server/job/job.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/reflection.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "absl/strings/str_cat.h"
#include "proto/common/digest.h"
#include "proto/common/status.h"
#include "proto/common/text.h"

namespace kiln {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr uint32_t kDefaultRemarkLimit = 10'000;
constexpr size_t kSha256Bytes = 32;
// The list of the inputs to upload must fit in a gRPC trailer.
constexpr int kMaxInputs = 1500;

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

bool IsModule(const v1::Input& input) { return input.role() == v1::Input::MODULE; }

uint64_t SizeOf(const v1::Input& input) {
  return input.has_data() ? input.data().size() : input.digest().size_bytes();
}

absl::Status CheckInput(const v1::Input& input) {
  if (!input.has_data() && !input.has_digest()) {
    return Invalid("input '", input.name(), "' has neither data nor a digest; send its bytes");
  }
  if (input.has_digest() && (input.digest().algorithm() != v1::Digest::SHA256 ||
                             input.digest().hash().size() != kSha256Bytes)) {
    return Invalid("the digest of '", input.name(), "' must be SHA256, as 32 raw bytes");
  }
  if (SizeOf(input) == 0) {
    return Invalid("'", input.name(), "' is empty; check the step that should have written it");
  }
  return absl::OkStatus();
}

absl::Status CheckInputs(const v1::CompileRequest& request, const v1::Limits& limits) {
  if (const int modules = CountInputs(request, v1::Input::MODULE); modules != 1) {
    return Invalid("the request has ", modules, " inputs with the role MODULE; send exactly one");
  }
  if (const int indexes = CountInputs(request, v1::Input::THINLTO_INDEX);
      indexes > 1 || (indexes == 0 && CountInputs(request, v1::Input::THINLTO_IMPORT) > 0) ||
      (indexes == 1 && CountInputs(request, v1::Input::LIBRARY) > 0)) {
    return Invalid("a ThinLTO job has one index, its imports and no libraries; send those alone");
  }
  if (request.inputs_size() > kMaxInputs)
    return Invalid("the request has over ", kMaxInputs,
                   " inputs; link some of them together first");
  for (const v1::Input& input : request.inputs()) RETURN_IF_ERROR(CheckInput(input));
  if (const uint64_t bytes = InputBytes(request); bytes > limits.max_input_bytes()) {
    return Invalid("the input is ", FormatBytes(bytes), ", over the limit of ",
                   FormatBytes(limits.max_input_bytes()),
                   "; send bitcode in place of text, split the module, or raise kilnd's "
                   "--max-input");
  }
  return absl::OkStatus();
}

absl::Status VerifyAndSetDigest(v1::Input& input) {
  v1::Digest actual = DigestOf(input.data());
  if (input.has_digest() && (input.digest().size_bytes() != actual.size_bytes() ||
                             input.digest().hash() != actual.hash())) {
    return Invalid("the bytes of '", input.name(),
                   "' do not match their digest; hash exactly the bytes that you send");
  }
  *input.mutable_digest() = std::move(actual);
  return absl::OkStatus();
}

absl::Status CheckOptions(const v1::CompileRequest& request) {
  if (request.emit() == v1::Output::SPLIT_DWARF || request.emit() == v1::Output::REMARKS_YAML ||
      request.emit() == v1::Output::STACK_USAGE) {
    return Invalid(v1::Output::Kind_Name(request.emit()),
                   " cannot be the main output; set codegen.split_dwarf_file, remarks.yaml or "
                   "codegen.stack_usage");
  }
  if (SplitsDwarf(request) && request.emit() != v1::Output::OBJECT &&
      request.emit() != v1::Output::KIND_UNSPECIFIED) {
    return Invalid("split DWARF needs an object as the output; emit one, or do not split");
  }
  if (request.pipeline().lto() != v1::Pipeline::NO_LTO &&
      (request.emit() != v1::Output::LLVM_BITCODE || !request.pipeline().passes().empty() ||
       CountInputs(request, v1::Input::THINLTO_INDEX) > 0)) {
    return Invalid(
        "pipeline.lto prepares bitcode for a link; emit LLVM_BITCODE, with no pipeline as text and "
        "no index");
  }
  if (const uint32_t alignment = request.codegen().loop_alignment();
      alignment != 0 && (!std::has_single_bit(alignment) || alignment > 65536)) {
    return Invalid("the loop alignment is ", alignment, "; use a power of two up to 65536");
  }
  if (const v1::Pipeline& pipeline = request.pipeline();
      !pipeline.passes().empty() && (pipeline.has_vectorize_loops() ||
                                     pipeline.has_vectorize_slp() || pipeline.has_unroll_loops())) {
    return Invalid(
        "the switches for vectorising and unrolling tune the default pipeline; with a pipeline as "
        "text, name the passes that you want");
  }
  if (const v1::Target& target = request.target();
      target.as_linker() && (CountInputs(request, v1::Input::THINLTO_INDEX) == 0 ||
                             !target.abi().empty() || target.code_object_version() != 0)) {
    return Invalid(
        "as_linker is for a ThinLTO job, whose ABI and code object version are its module's; send "
        "an index and neither of those, or leave it out");
  }
  if (!request.forced_setting().empty() && !request.search())
    return Invalid("forced_setting is for a search; set search, or leave it out");
  if (!request.local_symbols().empty() && CountInputs(request, v1::Input::THINLTO_INDEX) == 0)
    return Invalid("local_symbols is for a ThinLTO job; send an index, or leave it out");
  for (const std::string& feature : request.target().features()) {
    if (!feature.starts_with('+') && !feature.starts_with('-')) {
      return Invalid("the feature '", feature,
                     "' has no sign; list each as +name or -name, as in +m,+a,+f,+d,+c,+v");
    }
  }
  return absl::OkStatus();
}

// The defaults that do not depend on the module. They are the clang driver's.
void FillDefaults(v1::CompileRequest& request) {
  using v1::Pipeline;
  if (request.emit() == v1::Output::KIND_UNSPECIFIED) request.set_emit(v1::Output::OBJECT);

  Pipeline& pipeline = *request.mutable_pipeline();
  if (pipeline.level() == Pipeline::LEVEL_UNSPECIFIED) pipeline.set_level(Pipeline::O2);
  // The level has no say in a pipeline that is given as text.
  const bool above_o1 = !pipeline.passes().empty() ||
                        (pipeline.level() != Pipeline::O0 && pipeline.level() != Pipeline::O1);
  if (!pipeline.has_vectorize_loops()) {
    pipeline.set_vectorize_loops(above_o1 &&
                                 (pipeline.level() != Pipeline::OZ || !pipeline.passes().empty()));
  }
  if (!pipeline.has_vectorize_slp()) pipeline.set_vectorize_slp(above_o1);
  if (!pipeline.has_unroll_loops()) pipeline.set_unroll_loops(above_o1);

  v1::CodegenOptions& codegen = *request.mutable_codegen();
  if (!codegen.has_unique_section_names()) codegen.set_unique_section_names(true);
  if (codegen.fp_fusion() == v1::CodegenOptions::FP_FUSION_UNSPECIFIED)
    codegen.set_fp_fusion(v1::CodegenOptions::STANDARD);
  if (!codegen.has_init_array()) codegen.set_init_array(true);
  if (!codegen.has_zeros_in_bss()) codegen.set_zeros_in_bss(true);

  if (!request.remarks().has_limit()) request.mutable_remarks()->set_limit(kDefaultRemarkLimit);
  // A message with no fields would leave no mark on the cache's key.
  if (request.has_front_end())
    request.mutable_front_end()->set_last_name_suffix(request.front_end().last_name_suffix());
}

}  // namespace

absl::Status CheckAllKnown(const Message& message) {
  constexpr char kRemedy[] = ", which this server does not know; upgrade kilnd, or leave it out";
  const auto& reflection = *message.GetReflection();
  if (const auto& unknown = reflection.GetUnknownFields(message); !unknown.empty()) {
    return Invalid(message.GetTypeName(), " has field ", unknown.field(0).number(), kRemedy);
  }
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->message_type() != nullptr && field->is_repeated()) {
      for (const Message& item : reflection.GetRepeatedFieldRef<Message>(message, field)) {
        RETURN_IF_ERROR(CheckAllKnown(item));
      }
    } else if (field->message_type() != nullptr) {
      RETURN_IF_ERROR(CheckAllKnown(reflection.GetMessage(message, field)));
    } else if (field->enum_type() != nullptr) {
      for (int i = 0; i < (field->is_repeated() ? reflection.FieldSize(message, field) : 1); ++i) {
        const int value = field->is_repeated() ? reflection.GetRepeatedEnumValue(message, field, i)
                                               : reflection.GetEnumValue(message, field);
        if (field->enum_type()->FindValueByNumber(value) == nullptr)
          return Invalid(field->full_name(), " has the value ", value, kRemedy);
      }
    }
  }
  return absl::OkStatus();
}

absl::Status CheckRequest(v1::CompileRequest& request, const v1::Limits& limits) {
  RETURN_IF_ERROR(CheckAllKnown(request));
  RETURN_IF_ERROR(CheckInputs(request, limits));
  for (v1::Input& input : *request.mutable_inputs()) {
    if (input.has_data()) RETURN_IF_ERROR(VerifyAndSetDigest(input));
  }
  RETURN_IF_ERROR(CheckOptions(request));
  FillDefaults(request);
  return absl::OkStatus();
}

int CountInputs(const v1::CompileRequest& request, v1::Input::Role role) {
  return static_cast<int>(std::ranges::count(request.inputs(), role, &v1::Input::role));
}

bool SplitsDwarf(const v1::CompileRequest& request) {
  return !request.codegen().split_dwarf_file().empty() && !request.codegen().single_split_dwarf();
}

std::vector<int> MissingInputs(const v1::CompileRequest& request) {
  std::vector<int> missing;
  for (int i = 0; i < request.inputs_size(); ++i) {
    if (!request.inputs(i).has_data()) missing.push_back(i);
  }
  return missing;
}

uint64_t InputBytes(const v1::CompileRequest& request) {
  uint64_t total = 0;
  for (const v1::Input& input : request.inputs()) {
    // Saturates: a digest's size is only the caller's claim.
    total += std::min(SizeOf(input), std::numeric_limits<uint64_t>::max() - total);
  }
  return total;
}

uint64_t MemoryBytes(const v1::CompileRequest& request) {
  uint64_t total = request.SpaceUsedLong();
  for (const int index : MissingInputs(request)) total += SizeOf(request.inputs(index));
  return total;
}

absl::Status SealJob(v1::CompileRequest& request, const std::vector<int>& uploaded) {
  for (const int index : uploaded)
    RETURN_IF_ERROR(VerifyAndSetDigest(*request.mutable_inputs(index)));
  auto& inputs = *request.mutable_inputs();
  const auto module = std::find_if(inputs.pointer_begin(), inputs.pointer_end(),
                                   [](const v1::Input* input) { return IsModule(*input); });
  std::rotate(inputs.pointer_begin(), module, module + 1);
  return absl::OkStatus();
}

std::string ModuleName(const v1::CompileRequest& request) {
  const auto module = std::ranges::find_if(request.inputs(), IsModule);
  return module == request.inputs().end() ? "" : module->name();
}

}  // namespace kiln
