// Uses each feature that ties one global to another, and prints what it sees.
#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>

namespace {

int Announce(const char* name) { return std::printf("init %s\n", name); }

struct Noisy {
  explicit Noisy(const char* label) : name(label) { Announce(name); }
  ~Noisy() { std::printf("drop %s\n", name); }
  const char* name;
};

}  // namespace

// Static initialisers, in and out of comdats.
Noisy first("first");
inline int inline_one = Announce("inline one");
inline int inline_two = Announce("inline two") + inline_one;
template <typename T>
int of_template = Announce("template") + sizeof(T);
[[gnu::init_priority(200)]] Noisy early("early");
[[gnu::constructor(300)]] static void Constructor() { Announce("constructor"); }
[[gnu::destructor]] static void Destructor() { std::puts("destructor"); }
Noisy last("last");

inline int& Counter() {
  static int count = Announce("local static");
  return count;
}

thread_local int per_thread = 5;
static thread_local Noisy per_thread_object("thread");

// Aliases, and weak definitions that may share an address.
extern "C" {
int Target(int x) { return x + 1; }
[[gnu::alias("Target")]] int Strong(int);
[[gnu::weak, gnu::alias("Target")]] int Handler(int);
[[gnu::weak]] int Missing();
[[gnu::weak]] int Replaceable() { return 3; }
int value = 7;
int common_values[3];
}

// A table that the linker gathers.
struct Entry {
  const char* name;
  int (*run)(int);
};
[[gnu::used, gnu::section("entries")]] static const Entry kZulu = {"zulu", Target};
[[gnu::used, gnu::section("entries")]] static const Entry kAlpha = {"alpha", Strong};
[[gnu::used, gnu::retain, gnu::section("kept")]] static const char kKept[] = "kept";
extern const Entry kEntries[] asm("__start_entries"), kEntriesEnd[] asm("__stop_entries");

[[gnu::aligned(64), gnu::noinline]] int Aligned() { return Announce("aligned"); }
[[gnu::section(".text.mine"), gnu::noinline]] int InSection() { return Announce("section"); }
[[gnu::used]] static int OnlyFromAssembly() asm("only_from_assembly");
static int OnlyFromAssembly() { return 42; }

struct Shape {
  virtual ~Shape() = default;
  virtual int Sides() const = 0;
};
struct Square : Shape {
  int Sides() const override { return 4; }
};
struct Cursed : virtual Shape {
  int Sides() const override { throw std::domain_error("no sides"); }
};

[[gnu::noinline]] static int Sum(int count, ...) {
  va_list list;
  va_start(list, count);
  int sum = 0;
  while (count-- > 0) sum += va_arg(list, int);
  va_end(list);
  return sum;
}

static bool IsOdd(unsigned n);
static bool IsEven(unsigned n) { return n == 0 || IsOdd(n - 1); }
static bool IsOdd(unsigned n) { return n != 0 && IsEven(n - 1); }

static const char* Word(int n) {
  switch (n) {
    case 0:
      return "zero";
    case 1:
      return "one";
    case 2:
      return "two";
    case 3:
      return "three";
    default:
      return "many";
  }
}

static void UseExceptions() {
  std::map<std::string, std::unique_ptr<Shape>> shapes;
  shapes["square"] = std::make_unique<Square>();
  shapes["cursed"] = std::make_unique<Cursed>();
  for (const auto& [name, shape] : shapes) {
    try {
      const Noisy guard("guard");
      std::printf("%s %d %d\n", name.c_str(), shape->Sides(), !dynamic_cast<Square*>(shape.get()));
    } catch (const std::logic_error& error) {
      std::printf("caught %s\n", error.what());
    }
  }
}

int main(int argc, char**) {
  UseExceptions();
  std::atomic<int> total = 0;
  const std::function<void()> work = [&] { total += ++per_thread + *per_thread_object.name; };
  std::thread(work).join();
  work();
  std::printf("%d %d %d %d\n", total.load(), ++Counter(), of_template<long>, inline_two);
  std::printf("%d %d %d %d\n", Strong(value), Handler == Target, Missing == nullptr, Replaceable());
  for (const Entry* entry = kEntries; entry != kEntriesEnd; ++entry)
    std::printf("%s %d\n", entry->name, entry->run(common_values[argc]));

  int (*volatile function)() = Aligned;
  std::printf("%d %d\n", static_cast<int>(reinterpret_cast<size_t>(function) % 64), InSection());
  int (*from_assembly)() = nullptr;
  asm("lla %0, only_from_assembly" : "=r"(from_assembly));
  std::printf("%d %d %d %s\n", from_assembly(), Sum(3, 1, 2, argc), IsOdd(argc + 6), Word(argc));
}
