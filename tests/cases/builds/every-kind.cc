// A little of each thing that a flag can change, and quick to compile.
struct Shape {
  virtual ~Shape();
  virtual float Area() const { return 1; }
};
Shape::~Shape() {}
extern "C" int puts(const char*);
extern "C" float sinf(float);

int zero;
int one __attribute__((section(".data.named"))) = 1;
int two __attribute__((section(".data.named"))) = 2;
__thread int per_thread;
static const int greeted = puts("hello");

float Total(const Shape& shape, const float* weights, int count) {
  float total = shape.Area();
  for (int i = 0; i < count; ++i) total += weights[i] * total;
  return total + sinf(total);
}

const char* Name(int kind) {
  Shape destroyed;
  char buffer[32] = "on the stack";
  puts(buffer);
  asm volatile("nop # kept");
  switch (kind + ++per_thread) {
    case 0: return "none";
    case 1: return "one";
    case 2: return "two";
    case 3: return "three";
    default: return nullptr;
  }
}
