#include "server/worker/incremental/restorer.h"

#include "absl/strings/str_replace.h"
#include "llvm/Remarks/Remark.h"
#include "llvm/Remarks/RemarkParser.h"
#include "llvm/Remarks/RemarkSerializer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/StringSaver.h"
#include "proto/common/text.h"
#include "server/worker/incremental/stable_names.h"

namespace kiln::incremental {
namespace {

using ir_codec::Outline;
using llvm::StringRef;

StringRef FileOf(Outline::Line line) {
  return line.file != nullptr ? line.file->getFilename() : "";
}

// The inliner gives the place of a call as lines from the start of its function.
unsigned LinesFromStart(const Outline::Owner& function, uint64_t tokens) {
  return function.LineOf(static_cast<unsigned>(function.base + tokens)).number -
         function.LineOf(function.base).number;
}

}  // namespace

Restorer::Restorer(SymbolTable& table) : outline_(table.outline()) {
  for (const Symbol& symbol : table.symbols()) {
    if (symbol.is_local && symbol.IsFunctionDefinition() && symbol.name() != symbol.input_name)
      input_names_[ToUtf8(symbol.name())] = ToUtf8(symbol.input_name);
  }
}

std::string Restorer::Text(StringRef text) const {
  if (!text.contains("kiln")) return text.str();
  if (const auto whole = input_names_.find(text.str()); whole != input_names_.end())
    return whole->second;
  std::string restored = Marks(text);
  if (text.contains(kNumberedMark)) absl::StrReplaceAll(input_names_, &restored);
  return restored;
}

// A mark may have a colon and a line after it.
std::string Restorer::Marks(StringRef text) const {
  std::string restored;
  for (size_t at = 0; (at = text.find("kiln")) != StringRef::npos;) {
    const Owner* owner = outline_.Find(text.substr(at));
    const bool is_file = text.substr(at).starts_with(Outline::kFileMark);
    restored += text.take_front(owner != nullptr ? at : at + 1);
    text = text.substr(owner != nullptr ? at + Outline::kMarkedKeySize : at + 1);
    if (owner == nullptr) continue;
    uint64_t token = owner->base;
    StringRef rest = text;
    const bool has_line = rest.consume_front(":") && !rest.consumeInteger(10, token);
    // A slot of the stack is "NAME @ FILE:LINE", and the line of a unit's variable is its token.
    if (const auto* variable = dyn_cast_or_null<llvm::DILocalVariable>(owner->LocalOf(token));
        variable != nullptr && is_file && restored.ends_with(" @ ")) {
      restored.insert(restored.size() - 3, ToUtf8(variable->getName()));
      restored += ToUtf8(variable->getFilename()) + ":" + std::to_string(variable->getLine());
      text = rest;
      continue;
    }
    if (is_file) {
      restored += ToUtf8(FileOf(owner->LineOf(token)));
    } else if (const auto* function = dyn_cast<llvm::DISubprogram>(owner->node)) {
      const StringRef symbol = function->getLinkageName();
      restored += ToUtf8(symbol.empty() ? function->getName() : symbol);
    }
    if (!has_line) continue;
    restored +=
        ":" + std::to_string(is_file ? owner->LineOf(token).number : LinesFromStart(*owner, token));
    text = rest;
  }
  return restored + text.str();
}

std::string Restorer::Argument(StringRef key, StringRef value, const Owner*& named) const {
  if (const Owner* owner = outline_.Find(value)) named = owner;
  if (uint64_t tokens = 0; key == "Line" && named != nullptr && !value.getAsInteger(10, tokens))
    return std::to_string(LinesFromStart(*named, tokens));
  return Text(value);
}

template <typename Message>
void Restorer::RestorePosition(Message& message) const {
  const Owner* owner = outline_.Find(message.file());
  if (owner == nullptr) return;
  const Outline::Line line = owner->LineOf(message.line());
  message.set_line(line.number);
  if constexpr (std::is_same_v<Message, v1::Transcript::Position>) {
    message.set_file(FileOf(line).str());
    if (line.file != nullptr && !llvm::sys::path::is_absolute(FileOf(line)))
      message.set_folder(line.file->getDirectory().str());
  } else {
    message.set_file(ToUtf8(FileOf(line)));
  }
}

void Restorer::Restore(v1::Diagnostic& diagnostic) const {
  diagnostic.set_function(Text(diagnostic.function()));
  diagnostic.set_message(Text(diagnostic.message()));
  RestorePosition(diagnostic);
}

void Restorer::Restore(v1::Remark& remark) const {
  remark.set_function(Text(remark.function()));
  remark.set_message(Text(remark.message()));
  RestorePosition(remark);
  const Owner* named = nullptr;
  for (v1::Remark::Argument& argument : *remark.mutable_arguments()) {
    argument.set_value(Argument(argument.key(), argument.value(), named));
    RestorePosition(argument);
  }
}

void Restorer::Restore(v1::Transcript::Entry& entry) const {
  for (std::string* text :
       {entry.mutable_function(), entry.mutable_message(), entry.mutable_printed()})
    *text = Text(*text);
  entry.set_cookie(outline_.CookieOf(entry.cookie()));
  if (entry.has_position()) RestorePosition(*entry.mutable_position());
  if (!entry.has_remark()) return;
  const Owner* named = nullptr;
  for (auto& argument : *entry.mutable_remark()->mutable_arguments()) {
    argument.set_value(Argument(argument.key(), argument.value(), named));
    if (argument.has_position()) RestorePosition(*argument.mutable_position());
  }
}

void Restorer::Restore(v1::FunctionStatistics& function) const {
  function.set_name(Text(function.name()));
  RestorePosition(function);
}

std::string Restorer::RestoreYaml(StringRef documents) const {
  namespace remarks = llvm::remarks;
  if (!documents.contains("kiln~") && !documents.contains(kNumberedMark)) return documents.str();
  llvm::BumpPtrAllocator arena;
  llvm::StringSaver saver(arena);
  const auto restore = [&](std::optional<remarks::RemarkLocation>& position) {
    const Owner* owner = position ? outline_.Find(position->SourceFilePath) : nullptr;
    if (owner == nullptr) return;
    const Outline::Line line = owner->LineOf(position->SourceLine);
    position = {FileOf(line), line.number, position->SourceColumn};
  };
  std::string restored;
  llvm::raw_string_ostream stream(restored);
  const auto parser = llvm::cantFail(remarks::createRemarkParser(remarks::Format::YAML, documents));
  const auto writer =
      llvm::cantFail(remarks::createRemarkSerializer(remarks::Format::YAML, stream));
  while (const auto next = llvm::expectedToOptional(parser->next())) {
    remarks::Remark& remark = **next;
    remark.FunctionName = saver.save(Text(remark.FunctionName));
    restore(remark.Loc);
    const Owner* named = nullptr;
    for (remarks::Argument& argument : remark.Args) {
      // The parser takes off the quotes, but leaves those within doubled.
      const std::string value = absl::StrReplaceAll(argument.Val.str(), {{"''", "'"}});
      argument.Val = saver.save(Argument(argument.Key, value, named));
      restore(argument.Loc);
    }
    writer->emit(remark);
  }
  return restored;
}

}  // namespace kiln::incremental
