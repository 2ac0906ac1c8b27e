// Each leaves the stack without a bound, until a budget gives the facts.
#define APART __attribute__((noinline))

volatile int input = 5, sink;

APART static void fill(volatile char* bytes, int size) {
  while (size-- > 0) bytes[size] = 0;
}

APART int grows(int n) {
  char bytes[n];
  fill(bytes, n);
  return bytes[1];
}

APART int on_small(int n) { return n; }
APART int on_large(int n) {
  char bytes[700];
  fill(bytes, sizeof bytes);
  return grows(100 + bytes[n]) + 1;
}
int (*const handlers[])(int) = {on_small, on_large};
APART int dispatch(int n) { return handlers[n & 1](n); }

int odd(int n);
APART int even(int n) { return sink = n == 0 ? dispatch(input) : odd(n - 1); }
APART int odd(int n) { return sink = even(n - 1); }

int main(void) { return even(2 * input) != 1; }
