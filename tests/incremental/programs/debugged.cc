// Classes, templates and namespaces, for a debugger to print.
#include <string>
#include <vector>

namespace shapes {
namespace {

enum class Kind : char { kRound, kSquare };
int made = 0;

struct Named {
  virtual ~Named() = default;
  std::string name = "unnamed";
};

template <typename T, int kSides>
class Polygon : public virtual Named {
 public:
  static constexpr double kHalf = 0.5;
  static inline int instances = 0;

  explicit Polygon(T side) : sides_(kSides, side) { instances += ++made; }
  __attribute__((noinline)) virtual T Around(int times) const {
    static volatile int calls = 7;
    T sum = calls;
    for (const T side : sides_) sum += side * times;
    return sum;
  }

 private:
  std::vector<T> sides_;
  Kind kind_ = Kind::kSquare;
};

}  // namespace
}  // namespace shapes

int main(int argc, char** /*argv*/) {
  using namespace shapes;  // NOLINT(google-build-using-namespace): it is described too.
  const Polygon<long, 4> square(argc + 2);
  const auto around = [&](int times) { return square.Around(times); };
  return around(argc) == made + Polygon<long, 4>::instances;
}
