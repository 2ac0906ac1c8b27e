// Each of its calls takes its stack in another way. The deepest goes through all of them.
#include <stdarg.h>
#define APART __attribute__((noinline))

volatile int input = 3, sink;
const short squares[300] = {0, 1, 4, 9};
int counts[40] = {1};
static char buffer[5000];

APART static void fill(volatile char* bytes, int size) {
  while (size-- > 0) bytes[size] = 0;
}

APART int large(int n) {
  char bytes[9000];
  fill(bytes, sizeof bytes);
  return bytes[n] + n;
}

APART int aligned(int n) {
  _Alignas(128) char bytes[128];
  fill(bytes, sizeof bytes);
  return large(n + bytes[n]) + 1;
}

APART int last_act(int n) { return aligned(n + sink); }

APART int many(int count, ...) {
  va_list list;
  va_start(list, count);
  int sum = 0;
  while (count-- > 0) sum += va_arg(list, int);
  va_end(list);
  return last_act(sum & 7) + sum;
}

APART int early(int n) {
  if (n > 100) return n;
  return many(11, n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10) * n;
}

// It has no frame, and its switch is a table.
APART int choose(int n) {
  switch (n) {
    case 0: return sink * 3;
    case 1: sink = 9; return sink - n;
    case 2: return counts[sink];
    case 3: return early(sink);
    case 4: sink = 4; return squares[sink];
    case 5: return buffer[sink]++;
    case 6: return last_act(sink);
    case 7: sink = 1; return 8;
    default: return 0;
  }
}

#define KEEPER(name, next)                                             \
  APART int name(int a, int b, int c) {                                \
    int d = sink, e = sink, f = sink;                                  \
    sink = next;                                                       \
    return sink = a * d ^ b * e ^ c * f, sink = a, sink = b, sink = c; \
  }
KEEPER(third, choose(a))
KEEPER(second, third(a, c, b))
KEEPER(first, second(a, c, b))

int main(void) { return first(input, 1, 2) != 2; }
