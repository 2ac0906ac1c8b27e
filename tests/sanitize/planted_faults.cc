// planted_faults race|overflow|undefined: commits that fault, to show that it would be reported.

#include <climits>
#include <string_view>
#include <thread>
#include <vector>

int main(int argc, char** argv) {
  const std::string_view fault = argc == 2 ? argv[1] : "";
  std::vector<int> numbers(argc, INT_MAX - 1);
  volatile int* number = numbers.data();
  if (fault == "race") {
    const std::jthread other([&] { *number = 1; });
    *number = 2;
  }
  if (fault == "overflow") return number[argc];
  if (fault == "undefined") return *number + argc;
}
