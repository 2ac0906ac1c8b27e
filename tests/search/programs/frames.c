// Functions with each number of saved registers, which check that their callers' survive.
int printf(const char* format, ...);

#define APART __attribute__((noinline))
volatile long seed = 3;

APART long next(long x) { return x * 5 + seed; }

#define VALUES_0(each)
#define VALUES_1(each) each(1)
#define VALUES_2(each) VALUES_1(each) each(2)
#define VALUES_3(each) VALUES_2(each) each(3)
#define VALUES_4(each) VALUES_3(each) each(4)
#define VALUES_5(each) VALUES_4(each) each(5)
#define VALUES_6(each) VALUES_5(each) each(6)
#define VALUES_7(each) VALUES_6(each) each(7)
#define VALUES_8(each) VALUES_7(each) each(8)
#define VALUES_9(each) VALUES_8(each) each(9)
#define VALUES_10(each) VALUES_9(each) each(10)
#define VALUES_11(each) VALUES_10(each) each(11)
#define VALUES_12(each) VALUES_11(each) each(12)
#define MAKE(i) const long value##i = next(x + i);
#define USE(i) x = next(x) ^ value##i;
#define FRAME(n, inner)                       \
  APART long frame##n(long x) {               \
    VALUES_##n(MAKE) x = inner(x);            \
    VALUES_##n(USE) return x + 1;             \
  }                                           \
  APART long with_locals##n(long x) {         \
    volatile long locals[n + 1];              \
    VALUES_##n(MAKE) locals[n] = frame##n(x); \
    VALUES_##n(USE) return x + locals[n];     \
  }

FRAME(0, next)
FRAME(1, with_locals0)
FRAME(2, with_locals1)
FRAME(3, with_locals2)
FRAME(4, with_locals3)
FRAME(5, with_locals4)
FRAME(6, with_locals5)
FRAME(7, with_locals6)
FRAME(8, with_locals7)
FRAME(9, with_locals8)
FRAME(10, with_locals9)
FRAME(11, with_locals10)
FRAME(12, with_locals11)

// Some of its arguments are above its frame.
APART long many(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) {
  return next(next(a + b + c + d + e + f + g + h) + i) + j;
}

int main(void) {
  printf("%x\n", (unsigned)many(1, 2, 3, 4, 5, 6, 7, 8, with_locals12(1), 10));
  return 0;
}
