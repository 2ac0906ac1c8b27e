#include "client/kiln-lsp/server.h"

#include <atomic>

#include "client/driver/user_command.h"
#include "client/kiln-lsp/listing_files.h"
#include "client/kiln-lsp/open_file.h"
#include "client/kiln-lsp/presentation.h"
#include "client/support/files.h"
#include "llvm/Support/LSP/Transport.h"
#include "proto/common/text.h"

namespace kiln::lsp {
namespace {

namespace protocol = llvm::lsp;
using llvm::json::Object;
using llvm::json::Value;
using Reply = protocol::Callback<Value>;

// Messages that LLVM has no type for, or none with these fields.
struct FileParams {
  protocol::TextDocumentIdentifier file;
};

bool fromJSON(const Value& json, FileParams& params, llvm::json::Path path) {
  llvm::json::ObjectMapper mapper(json, path);
  return mapper && mapper.map("textDocument", params.file);
}

// LLVM's own path has a slash for each backslash.
std::string PathOf(const protocol::URIForFile& uri) {
  std::string path = uri.file().str();
  llvm::StringRef text = uri.uri();
  for (char& c : llvm::reverse(path)) {
    const size_t size = text.size() >= 3 && text[text.size() - 3] == '%' ? 3 : 1;
    if (text.take_back(size).equals_insensitive("%5C") || text.ends_with('\\')) c = '\\';
    text = text.drop_back(std::min(size, text.size()));
  }
  return path;
}

struct CommandParams {
  std::string command;
  std::vector<std::string> arguments;
};

bool fromJSON(const Value& json, CommandParams& params, llvm::json::Path path) {
  llvm::json::ObjectMapper mapper(json, path);
  return mapper && mapper.map("command", params.command) &&
         mapper.map("arguments", params.arguments);
}

llvm::Error Refusal(const std::string& message, protocol::ErrorCode code) {
  return llvm::make_error<protocol::LSPError>(message, code);
}

struct EditorAbilities {
  bool markdown = false;
  bool shows_documents = false;
  bool inlay_hints = false;
  bool refreshes_inlay_hints = false;
  bool refreshes_lenses = false;
};

const Value* Find(const Value& json, std::initializer_list<llvm::StringRef> keys) {
  const Value* found = &json;
  for (const llvm::StringRef key : keys) {
    const Object* object = found != nullptr ? found->getAsObject() : nullptr;
    found = object != nullptr ? object->get(key) : nullptr;
  }
  return found;
}

bool fromJSON(const Value& json, EditorAbilities& editor, llvm::json::Path /*path*/) {
  const auto is_set = [&](llvm::StringRef area, llvm::StringRef feature, llvm::StringRef key) {
    const Value* flag = Find(json, {"capabilities", area, feature, key});
    return flag != nullptr && flag->getAsBoolean() == true;
  };
  const Value* formats = Find(json, {"capabilities", "textDocument", "hover", "contentFormat"});
  const llvm::json::Array* list = formats != nullptr ? formats->getAsArray() : nullptr;
  editor = {.markdown = list != nullptr && llvm::is_contained(*list, Value("markdown")),
            .shows_documents = is_set("window", "showDocument", "support"),
            .inlay_hints = Find(json, {"capabilities", "textDocument", "inlayHint"}) != nullptr,
            .refreshes_inlay_hints = is_set("workspace", "inlayHint", "refreshSupport"),
            .refreshes_lenses = is_set("workspace", "codeLens", "refreshSupport")};
  return true;
}

// Handlers run on the main thread. Each file's thread only sends.
class Server {
 public:
  Server(const Settings& settings, const Client& client, protocol::MessageHandler& messages)
      : settings_(settings),
        client_(client),
        publish_(messages.outgoingNotification<Value>("textDocument/publishDiagnostics")),
        refresh_lenses_(Request(messages, "workspace/codeLens/refresh")),
        refresh_hints_(Request(messages, "workspace/inlayHint/refresh")),
        show_document_(Request(messages, "window/showDocument")),
        show_message_(messages.outgoingNotification<Value>("window/showMessage")) {
    messages.method("initialize", this, &Server::Initialize);
    Handle<&Server::Shutdown, protocol::NoParams>(messages, "shutdown");
    messages.notification("textDocument/didOpen", this, &Server::Open);
    messages.notification("textDocument/didChange", this, &Server::Change);
    messages.notification("textDocument/didSave", this, &Server::Save);
    messages.notification("textDocument/didClose", this, &Server::Close);
    Handle<&Server::Lenses, FileParams>(messages, "textDocument/codeLens");
    Handle<&Server::InlayHints, protocol::InlayHintsParams>(messages, "textDocument/inlayHint");
    Handle<&Server::Hover, protocol::TextDocumentPositionParams>(messages, "textDocument/hover");
    Handle<&Server::RunCommand, CommandParams>(messages, "workspace/executeCommand");
  }

  bool was_shut_down() const { return stage_ == kShutDown; }

 private:
  struct File {
    std::shared_ptr<const SourceText> text;
    int64_t version = 0;
    bool is_ir = false;
    // Any other open file may include a header.
    bool is_header = false;
    bool is_unsaved = false;
    std::unique_ptr<OpenFile> compiler = nullptr;
  };

  static protocol::OutgoingRequest<Value> Request(protocol::MessageHandler& messages,
                                                  llvm::StringLiteral method) {
    return messages.outgoingRequest<Value, protocol::NoParams>(
        method, [](const Value&, llvm::Expected<protocol::NoParams> result) {
          llvm::consumeError(result.takeError());
        });
  }

  // Between `initialize` and `shutdown` alone.
  template <auto kHandler, typename Params>
  void Handle(protocol::MessageHandler& messages, llvm::StringLiteral method) {
    messages.method(method, this, &Server::IfRunning<kHandler, Params>);
  }

  template <auto kHandler, typename Params>
  void IfRunning(const Params& params, Reply reply) {
    if (stage_ == kRunning) return (this->*kHandler)(params, std::move(reply));
    reply(stage_ == kNew
              ? Refusal("send initialize first", protocol::ErrorCode::ServerNotInitialized)
              : Refusal("it has been shut down", protocol::ErrorCode::InvalidRequest));
  }

  void Initialize(const EditorAbilities& editor, Reply reply) {
    if (stage_ != kNew)
      return reply(Refusal("it has been initialized already", protocol::ErrorCode::InvalidRequest));
    stage_ = kRunning;
    editor_ = editor;
    editor_.inlay_hints &= !settings_.no_inlay_hints;
    // LLVM's incremental edits count bytes, so take the whole text each time.
    Object sync{{"openClose", true},
                {"change", static_cast<int>(protocol::TextDocumentSyncKind::Full)},
                {"save", Object{}}};
    reply(Object{{"serverInfo", Object{{"name", "kiln-lsp"}, {"version", KILN_VERSION}}},
                 {"capabilities", Object{{"textDocumentSync", std::move(sync)},
                                         {"codeLensProvider", Object{{"resolveProvider", false}}},
                                         {"inlayHintProvider", !settings_.no_inlay_hints},
                                         {"executeCommandProvider",
                                          Object{{"commands", llvm::json::Array{kShowAssembly}}}},
                                         {"hoverProvider", true}}}});
  }

  void Shutdown(const protocol::NoParams& /*params*/, Reply reply) {
    stage_ = kShutDown;
    files_.clear();
    reply(nullptr);
  }

  void Open(const protocol::DidOpenTextDocumentParams& params) {
    // The other notifications are about files that are open.
    if (stage_ != kRunning) return;
    const protocol::TextDocumentItem& item = params.textDocument;
    const std::string path = PathOf(item.uri);
    const bool is_ir = path.ends_with(".ll") || item.languageId == "llvm";
    // An editor that restarts its servers opens text that was never saved.
    auto saved = std::make_shared<const SourceText>(ReadFile(path).value_or(item.text));
    File& file = files_[path] = {.text = std::make_shared<const SourceText>(item.text),
                                 .version = item.version,
                                 .is_ir = is_ir,
                                 .is_header = !is_ir && !cc::LooksLikeSource(path)};
    file.is_unsaved = file.text->text() != saved->text();
    file.compiler = std::make_unique<OpenFile>(
        path, is_ir, std::move(saved), settings_, client_,
        OpenFile::Listener{.on_analysis = std::bind_front(&Server::Publish, this, item.uri),
                           .on_fresh = [this] { AskForRefresh(); }});
    Update(path, file, {});
    if (file.is_header && file.is_unsaved) UpdateSources({});
  }

  void Change(const protocol::DidChangeTextDocumentParams& params) {
    const auto found = files_.find(PathOf(params.textDocument.uri));
    if (found == files_.end() || params.contentChanges.empty()) return;
    auto& [path, file] = *found;
    file.text = std::make_shared<const SourceText>(params.contentChanges.back().text);
    file.version = params.textDocument.version;
    file.is_unsaved = true;
    Update(path, file, settings_.debounce);
    if (file.is_header) UpdateSources(settings_.debounce);
  }

  void Save(const FileParams& params) {
    const auto found = files_.find(PathOf(params.file.uri));
    if (found == files_.end()) return;
    File& file = found->second;
    file.is_unsaved = false;
    file.compiler->MarkSaved(file.text);
    if (!file.is_header) return;
    for (auto& [path, other] : files_) {
      if (!other.is_ir) other.compiler->MarkSaved(nullptr);
    }
    UpdateSources({});
  }

  void Close(const FileParams& params) {
    const auto found = files_.find(PathOf(params.file.uri));
    if (found == files_.end()) return;
    const bool changes_others = found->second.is_header && found->second.is_unsaved;
    files_.erase(found);
    publish_(Object{{"uri", params.file.uri}, {"diagnostics", llvm::json::Array()}});
    if (changes_others) UpdateSources({});
  }

  void Lenses(const FileParams& params, Reply reply) {
    Answer(params.file, std::move(reply),
           [uri = params.file.uri.uri().str()](const Analysis& analysis,
                                               const v1::CompileResponse& saved) {
             return LensesOf(analysis, saved, uri);
           });
  }

  // An editor that cannot be asked to open the listing is told where it is.
  void RunCommand(const CommandParams& params, Reply reply) {
    if (params.command != kShowAssembly || params.arguments.size() != 2)
      return reply(Refusal("it is no lens's command", protocol::ErrorCode::InvalidParams));
    llvm::Expected<protocol::URIForFile> uri = protocol::URIForFile::fromURI(params.arguments[0]);
    if (!uri) return reply(uri.takeError());
    const auto show = [this, function = params.arguments[1]](const Analysis& analysis,
                                                             const v1::CompileResponse&) -> Value {
      constexpr int kWarning = 2, kInformation = 3;
      const std::string listing = ListingOf(analysis, function);
      const auto path =
          listing.empty()
              ? absl::NotFoundError(
                    "the function has no assembly now; ask again once the file compiles")
              : listings_.Write(function, listing);
      const auto file =
          path.ok() ? llvm::expectedToOptional(protocol::URIForFile::fromFile(path->string()))
                    : std::nullopt;
      if (!file) {
        show_message_(
            Object{{"type", kWarning}, {"message", ToUtf8(std::string(path.status().message()))}});
        return nullptr;
      }
      if (editor_.shows_documents) {
        show_document_(Object{{"uri", file->uri().str()}, {"takeFocus", true}}, ++last_request_id_);
      } else {
        show_message_(Object{{"type", kInformation},
                             {"message", ToUtf8("The assembly is in " + path->string())}});
      }
      return Object{{"uri", file->uri().str()}};
    };
    Answer({*uri}, std::move(reply), show, /*needs_assembly=*/true);
  }

  void InlayHints(const protocol::InlayHintsParams& params, Reply reply) {
    Answer(params.textDocument, std::move(reply),
           [this, range = params.range](const Analysis& analysis, const v1::CompileResponse&) {
             return InlayHintsOf(analysis, settings_, range);
           });
  }

  void Hover(const protocol::TextDocumentPositionParams& params, Reply reply) {
    const auto found = files_.find(PathOf(params.textDocument.uri));
    Answer(
        params.textDocument, std::move(reply),
        [this, position = params.position,
         text = found == files_.end() ? nullptr : found->second.text](const Analysis& analysis,
                                                                      const v1::CompileResponse&) {
          // If the text has changed since the request, the position means another line.
          return analysis.text == text ? HoverOf(analysis, position, editor_.markdown) : nullptr;
        },
        /*needs_assembly=*/true);
  }

  // The reply waits for the compile, so that an editor which cannot be told to ask again still gets
  // figures for the text that it has.
  template <typename Present>
  void Answer(const protocol::TextDocumentIdentifier& file, Reply reply, const Present& present,
              bool needs_assembly = false) {
    const auto found = files_.find(PathOf(file.uri));
    if (found == files_.end()) return reply(nullptr);
    found->second.compiler->Ask(
        [reply = std::move(reply), present](const Analysis& analysis,
                                            const v1::CompileResponse& saved) mutable {
          reply(Value(present(analysis, saved)));
        },
        needs_assembly);
  }

  void Update(const std::string& path, const File& file, std::chrono::milliseconds delay) {
    Buffers buffers = {{path, file.text}};
    for (const auto& [other_path, other] : files_) {
      if (!file.is_ir && other.is_header && other.is_unsaved) buffers[other_path] = other.text;
    }
    file.compiler->Update(std::move(buffers), file.version, delay);
  }

  void UpdateSources(std::chrono::milliseconds delay) {
    for (const auto& [path, file] : files_) {
      if (!file.is_ir && !file.is_header) Update(path, file, delay);
    }
  }

  void Publish(const protocol::URIForFile& uri, const Analysis& analysis,
               const v1::CompileResponse& saved, int64_t version) {
    publish_(
        Object{{"uri", uri},
               {"version", version},
               {"diagnostics", DiagnosticsOf(analysis, saved, settings_, !editor_.inlay_hints)}});
  }

  void AskForRefresh() {
    if (editor_.refreshes_lenses) refresh_lenses_(nullptr, ++last_request_id_);
    if (editor_.inlay_hints && editor_.refreshes_inlay_hints)
      refresh_hints_(nullptr, ++last_request_id_);
  }

  const Settings& settings_;
  const Client& client_;
  protocol::OutgoingNotification<Value> publish_;
  protocol::OutgoingRequest<Value> refresh_lenses_;
  protocol::OutgoingRequest<Value> refresh_hints_;
  protocol::OutgoingRequest<Value> show_document_;
  protocol::OutgoingNotification<Value> show_message_;
  std::atomic<int64_t> last_request_id_ = 0;
  EditorAbilities editor_;
  enum Stage : uint8_t { kNew, kRunning, kShutDown } stage_ = kNew;
  ListingFiles listings_;
  // Declared last, so that the files' threads end before the members that they use.
  std::map<std::string, File> files_;
};

}  // namespace

ExitStatus Serve(const Settings& settings, const Client& client) {
  protocol::JSONTransport transport(stdin, llvm::outs());
  protocol::MessageHandler messages(transport);
  Server server(settings, client, messages);
  llvm::consumeError(transport.run(messages));
  return server.was_shut_down() ? kDone : kFailed;
}

}  // namespace kiln::lsp
