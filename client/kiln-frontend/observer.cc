#include "client/kiln-frontend/observer.h"

#include <dirent.h>
#include <fcntl.h>

#include <cstdarg>
#include <set>
#include <thread>

#include "client/driver/answers.h"
#include "client/kiln-frontend/parent.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Process.h"

namespace kiln::frontend {
namespace {

using cc::Fact;
using std::chrono::nanoseconds;
using namespace std::chrono_literals;

constexpr off_t kMaxFileBytes = 256 << 20;

struct State {
  cc::Observations observed;
  std::set<std::string, std::less<>> outputs;
  std::string mapped_folder;
  bool parent_wants_them = false;
  // LLVM asks of this very string whether it names the working folder.
  const char* pwd = nullptr;
};

// Plain values, since the C library is called before any constructor has run.
bool is_on = false;
int error_stream = STDERR_FILENO;
int output_stream = STDOUT_FILENO;
State* state = nullptr;

int ParentsStream(int fd) {
  return fd == STDERR_FILENO ? error_stream : fd == STDOUT_FILENO ? output_stream : fd;
}

bool Watches(const char* path) {
  return is_on && path != state->pwd && !state->outputs.contains(path);
}

// Asked before clang asks. If the answer then changes, it is found wrong before it is stored.
void NoteFact(Fact::Kind kind, const char* subject, int mode = 0) {
  // LLVM asks there for the names of its own program, and of the files that it has opened.
  if (!Watches(subject) || std::string_view(subject).starts_with("/proc/self/")) return;
  const Unobserved unobserved;
  Fact& fact = *state->observed.mutable_conditions()->add_facts();
  fact.set_kind(kind);
  fact.set_subject(subject);
  fact.set_mode(mode);
  fact.set_answer(cc::AnswerTo(fact));
}

cc::FileAnswer& AddFile() { return *state->observed.mutable_conditions()->add_files(); }

void NoteFailure(const char* path, int error) {
  // Only these say the same to open and to stat.
  if (error != ENOENT && error != ENOTDIR) return NoteUnrepeatable();
  cc::FileAnswer& file = AddFile();
  file.set_path(path);
  file.set_error(error);
}

void NoteWritten(const char* path, bool in_place) {
  cc::Observations::Written& written = *state->observed.add_written();
  written.set_path(path);
  written.set_in_place(in_place);
}

// By the clock that stamps files.
nanoseconds AgeOf(const cc::FileAnswer& file) {
  timespec now = {};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + nanoseconds(now.tv_nsec - file.changed());
}

// Two writes within a tick of that clock leave one stamp, so a new file's tick is waited out.
bool Settle(const cc::FileAnswer& file) {
  constexpr nanoseconds kLongestTick = 10ms;
  // Its file system keeps whole seconds, or the same made-up time for every file.
  if (file.changed() % nanoseconds(1s).count() == 0) {
    if (std::chrono::abs(AgeOf(file)) <= 2s) NoteUnrepeatable();
    return false;
  }
  while (std::chrono::abs(AgeOf(file)) <= kLongestTick) std::this_thread::sleep_for(1ms);
  return AgeOf(file) > kLongestTick;
}

// The digest is of the file that clang has just opened. kiln-cc sees to it that the stamp is still
// the same at the end, and so that these are the bytes which clang read.
void NoteOpened(const char* path, int fd) {
  const Unobserved unobserved;
  if (fd < 0) return NoteFailure(path, errno);
  struct stat status = {};
  if (fstat(fd, &status) != 0) return NoteUnrepeatable();
  cc::FileAnswer& file = AddFile() = cc::AnswerOf(path, status);
  if (S_ISDIR(status.st_mode) || file.path() == "/dev/null") return;
  // clang may want only the start of it, or to know that it is there.
  if (!S_ISREG(status.st_mode) || status.st_size > kMaxFileBytes) return NoteUnrepeatable();
  file.set_is_settled(Settle(file));
  file.set_digest(cc::DigestOfFile(fd, [&](std::string_view bytes) {
    file.set_is_precompiled(bytes.starts_with("CPCH"));
    if (!state->mapped_folder.empty() && cc::Contains(bytes, state->mapped_folder))
      NoteDependenceOnFolder();
  }));
  if (file.digest().empty()) NoteUnrepeatable();
}

}  // namespace

void StartObserving(const cc::Start& start) {
  error_stream = start.error_stream();
  output_stream = start.output_stream();
  if (!start.observes() && !start.has_snapshots()) return;
  // The first call reads a device, for the names of temporary files.
  llvm::sys::Process::GetRandomNumber();
  state = new State();
  state->mapped_folder = start.mapped_folder();
  state->parent_wants_them = start.observes();
  state->pwd = std::getenv("PWD");
  is_on = true;
}

void ObserveFor(int its_error_stream, int its_output_stream,
                const google::protobuf::RepeatedPtrField<std::string>& earlier_outputs) {
  error_stream = its_error_stream;
  output_stream = its_output_stream;
  state->outputs = {earlier_outputs.begin(), earlier_outputs.end()};
  state->pwd = std::getenv("PWD");
}

const cc::Observations& Observed() { return state->observed; }

std::vector<std::string> EarlierOutputs() { return {state->outputs.begin(), state->outputs.end()}; }

void SendObservations() {
  if (state == nullptr || !state->parent_wants_them) return;
  cc::Event event;
  event.mutable_observations()->Swap(&state->observed);
  Tell(event);
}

void ForgetObservations() {
  if (state != nullptr) state->observed.Clear();
}

void NoteUnrepeatable() {
  if (state != nullptr) state->observed.set_is_unrepeatable(true);
}

void NoteDependenceOnFolder() {
  if (state != nullptr) state->observed.set_depends_on_folder(true);
}

void NoteDependenceOnTimes() {
  if (state != nullptr) state->observed.set_depends_on_times(true);
}

void NoteProgram(const std::string& path) { NoteFact(Fact::PROGRAM, path.c_str()); }

void NoteVariable(const char* name) { NoteFact(Fact::VARIABLE, name); }

void NoteOutput(const std::string& path, bool in_place) {
  if (state == nullptr) return;
  NoteWritten(path.c_str(), in_place);
  state->outputs.insert(path);
}

Unobserved::Unobserved() : was_on_(std::exchange(is_on, false)), error_(errno) {}

Unobserved::~Unobserved() {
  is_on = was_on_;
  errno = error_;
}

// The linker chooses these names.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)
#define KILN_WRAP(Result, name, ...)            \
  extern "C" Result __real_##name(__VA_ARGS__); \
  extern "C" Result __wrap_##name(__VA_ARGS__)

KILN_WRAP(int, open, const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  const int fd = __real_open(path, flags, mode);
  if ((flags & O_ACCMODE) == O_RDONLY) {
    if (Watches(path)) NoteOpened(path, fd);
  } else if (is_on) {
    const Unobserved unobserved;
    // clang may go on without a file that it cannot write.
    if ((flags & O_APPEND) != 0 || (fd < 0 && errno != EEXIST)) NoteUnrepeatable();
    NoteWritten(path, /*in_place=*/(flags & O_EXCL) == 0);
  }
  return fd;
}

KILN_WRAP(FILE*, fopen, const char* path, const char* mode) {
  FILE* file = __real_fopen(path, mode);
  if (mode[0] != 'r') {
    NoteUnrepeatable();
  } else if (Watches(path)) {
    NoteOpened(path, file == nullptr ? -1 : fileno(file));
  }
  return file;
}

// The same function, on a machine of 64 bits.
KILN_WRAP(FILE*, fopen64, const char* path, const char* mode) { return __wrap_fopen(path, mode); }

KILN_WRAP(int, stat, const char* path, struct stat* status) {
  const int result = __real_stat(path, status);
  if (!Watches(path)) return result;
  const Unobserved unobserved;
  if (result == 0) {
    AddFile() = cc::AnswerOf(path, *status);
  } else {
    cc::FileAnswer& file = AddFile();
    file.set_error(errno);
    file.set_path(path);
  }
  return result;
}

KILN_WRAP(int, lstat, const char* path, struct stat* status) {
  NoteFact(Fact::LINK, path);
  __wrap_stat(path, status);
  return __real_lstat(path, status);
}

KILN_WRAP(int, access, const char* path, int mode) {
  NoteFact(Fact::ACCESS, path, mode);
  return __real_access(path, mode);
}

KILN_WRAP(ssize_t, readlink, const char* path, char* target, size_t size) {
  NoteFact(Fact::LINK, path);
  return __real_readlink(path, target, size);
}

KILN_WRAP(char*, realpath, const char* path, char* resolved) {
  NoteFact(Fact::REAL_PATH, path);
  return __real_realpath(path, resolved);
}

KILN_WRAP(DIR*, opendir, const char* path) {
  NoteFact(Fact::LISTING, path);
  return __real_opendir(path);
}

KILN_WRAP(char*, getenv, const char* name) {
  // The working folder has a rule of its own, and no temporary file's name reaches a result.
  constexpr llvm::StringRef kHarmless[] = {"PWD", "TMPDIR", "TMP", "TEMP", "TEMPDIR"};
  if (is_on && !llvm::is_contained(kHarmless, name)) NoteVariable(name);
  return __real_getenv(name);
}

KILN_WRAP(int, rename, const char* from, const char* to) {
  if (is_on) NoteWritten(to, /*in_place=*/false);
  return __real_rename(from, to);
}

// A record makes no folders.
KILN_WRAP(int, mkdir, const char* path, mode_t mode) {
  NoteUnrepeatable();
  return __real_mkdir(path, mode);
}

// For -working-directory, after which a relative path is not what kiln-cc takes it for.
KILN_WRAP(int, chdir, const char* path) {
  NoteUnrepeatable();
  return __real_chdir(path);
}

// For __DATE__, __TIME__ and __TIMESTAMP__, unless SOURCE_DATE_EPOCH has set them.
KILN_WRAP(tm*, localtime, const time_t* time) {
  NoteUnrepeatable();
  return __real_localtime(time);
}

KILN_WRAP(int, isatty, int fd) { return __real_isatty(ParentsStream(fd)); }

KILN_WRAP(int, ioctl, int fd, unsigned long request, void* argument) {
  return __real_ioctl(ParentsStream(fd), request, argument);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)

}  // namespace kiln::frontend
