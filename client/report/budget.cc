#include "client/report/budget.h"

#include <fnmatch.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/support/files.h"
#include "client/support/function_text.h"
#include "llvm/Demangle/Demangle.h"
#include "proto/common/status.h"

namespace kiln::report {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

constexpr uint32_t kNewestVersion = 1;

std::string KeysOf(const Descriptor& type) {
  std::string keys;
  for (int i = 0; i < type.field_count(); ++i)
    absl::StrAppend(&keys, i > 0 ? ", " : "", type.field(i)->name());
  return keys;
}

class FirstError : public google::protobuf::io::ErrorCollector {
 public:
  void AddError(int line, int /*column*/, const std::string& message) override {
    if (!text_.empty()) return;
    // Protobuf says: Message type "TYPE" has no field named "KEY".
    const std::vector<std::string> parts = absl::StrSplit(message, '"');
    if (parts.size() == 5 && parts[2] == " has no field named ") {
      const bool in_rule = parts[1] == Rule::descriptor()->full_name();
      text_ = absl::StrCat(line + 1, ": unknown key '", parts[3], "'; the keys ",
                           in_rule ? "of a function's rule" : "outside `function { ... }`", " are ",
                           KeysOf(in_rule ? *Rule::descriptor() : *Budget::descriptor()));
    } else {
      text_ = absl::StrCat(line + 1, ": ", absl::StripSuffix(message, "."),
                           "; a budget is written as `function { name: \"f\" max_vgprs: 64 }`");
    }
  }
  // The parser's message, which starts with the line's number.
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// Limits are numbered after the patterns, and those for kernels last.
int LastFieldSet(const Rule& rule) {
  std::vector<const FieldDescriptor*> fields;
  Rule::GetReflection()->ListFields(rule, &fields);
  return fields.empty() ? 0 : fields.back()->number();
}

// What is wrong with a budget that parsed, or "".
std::string FindMistake(const Budget& budget) {
  if (budget.version() > kNewestVersion) {
    return absl::StrCat("it has version ", budget.version(), ", and this kiln reads up to ",
                        kNewestVersion, "; upgrade kiln");
  }
  if (!SetsLimits(budget) && budget.allow_unmeasured().empty() && !budget.allow_removed_modules())
    return "it sets no limit; add one, or leave --budget out";
  bool finite = std::isfinite(budget.max_total_code_growth_percent()) &&
                std::isfinite(budget.max_flash_growth_percent()) &&
                std::isfinite(budget.max_ram_growth_percent());
  for (const Rule& rule : budget.function()) {
    if (LastFieldSet(rule) < Rule::kMaxCodeBytesFieldNumber)
      return "`" + Describe(rule) + "` sets no limit; add one, such as max_code_bytes";
    if (rule.has_recursion_depth() && rule.recursion_depth() == 0)
      return "`" + Describe(rule) + "` has a depth of 0; the first call counts too";
    finite &= std::isfinite(rule.max_code_growth_percent());
  }
  return finite ? "" : "a percentage is not a finite number; write one such as 2.5";
}

// A C++ name is full of * and [], so it may also be given just as it is.
bool Matches(const std::string& pattern, const std::string& text) {
  return pattern == text || fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

// "dsp::fir<4>", without the return type that a template's demangled name starts with.
std::string QualifiedName(const std::string& mangled) {
  llvm::ItaniumPartialDemangler demangler;
  if (demangler.partialDemangle(mangled.c_str())) return mangled;
  const std::unique_ptr<char, decltype(&std::free)> name(
      demangler.getFunctionName(nullptr, nullptr), std::free);
  return name ? name.get() : mangled;
}

}  // namespace

bool MatchesName(const std::string& pattern, const std::string& name) {
  if (Matches(pattern, name)) return true;
  // GCC makes `f.part.0` and `f.constprop.0` of `f`.
  const std::string original = name.substr(0, name.find('.'));
  if (Matches(pattern, original)) return true;
  if (!original.starts_with("_Z")) return false;
  const std::string readable = Demangle(original);
  const std::string qualified = QualifiedName(original);
  return Matches(pattern, Demangle(name)) || Matches(pattern, readable) ||
         Matches(pattern, WithoutParameters(readable)) || Matches(pattern, qualified) ||
         Matches(pattern, TemplateName(qualified));
}

bool SetsLimits(Budget budget) {
  budget.clear_version();
  budget.clear_allow_unmeasured();
  budget.clear_allow_removed_modules();
  return budget.ByteSizeLong() > 0;
}

absl::StatusOr<Budget> ReadBudget(const std::string& path) {
  ASSIGN_OR_RETURN(std::string text, ReadText(path));
  // Only "\n" ends a comment, which would otherwise swallow the rules after it.
  absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &text);
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  Budget budget;
  if (!parser.ParseFromString(text, &budget))
    return absl::InvalidArgumentError(path + ":" + error.text());
  if (const std::string mistake = FindMistake(budget); !mistake.empty())
    return absl::InvalidArgumentError(path + ": " + mistake);
  return budget;
}

bool Covers(const Rule& rule, const Function& function) {
  return Covers(rule, *function.module, function.figures->name(), function.figures->file());
}

bool Covers(const Rule& rule, const Module& module, const std::string& name,
            const std::string& file) {
  const auto is_named = [&](const std::string& path) {
    return !path.empty() && (Matches(rule.module(), path) || Matches("*/" + rule.module(), path));
  };
  return (!rule.has_target() || Matches(rule.target(), TargetName(module.reply))) &&
         (!rule.has_module() || is_named(module.reply.module_name()) ||
          (module.contents && is_named(module.name_in_folder)) ||
          (module.is_image() && is_named(file))) &&
         (!rule.has_name() || MatchesName(rule.name(), name));
}

bool HasStackFacts(const Rule& rule) {
  return !rule.indirect_calls().empty() || rule.has_recursion_depth() ||
         rule.has_dynamic_frame_bytes() || rule.has_assume_stack_bytes();
}

bool IsOnlyAboutCalls(const Rule& rule) {
  std::vector<const FieldDescriptor*> fields;
  Rule::GetReflection()->ListFields(rule, &fields);
  return !HasKernelLimit(rule) && std::ranges::all_of(fields, [](const FieldDescriptor* field) {
    return field->number() < Rule::kMaxCodeBytesFieldNumber ||
           field->number() >= Rule::kMaxCallStackBytesFieldNumber;
  });
}

bool HasKernelLimit(const Rule& rule) { return LastFieldSet(rule) >= Rule::kMaxVgprsFieldNumber; }

bool MayBeUnmeasured(const Budget& budget, const std::string& object) {
  return std::ranges::any_of(budget.allow_unmeasured(),
                             [&](const std::string& pattern) { return Matches(pattern, object); });
}

std::string Describe(const Rule& rule) { return "function { " + rule.ShortDebugString() + " }"; }

}  // namespace kiln::report
