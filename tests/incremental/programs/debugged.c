// Linked twice, with and without OTHER, so that each static and private type has a namesake.
#ifdef OTHER
struct priv {
  long base, irq;
  unsigned mode : 3;
};
static int count = 222;
static struct priv device = {4096, 7, 3};
#define poll other_poll
#define START other
#else
struct priv {
  int base;
  enum { kOdd, kEven = -1 } parity;
};
static int count = 111;
static struct priv device = {9600, kEven};
#define START first
#endif

static int never_written = -42;

__attribute__((noinline)) static int scaled(int always_nine, int n) {
  return always_nine * n + never_written;
}

__attribute__((noinline)) static int leaf(int n, ...) {
  static volatile int calls = 40;
  char varying[n];
  __asm__ volatile("" ::"r"(varying) : "memory");
  return calls++ + count++;
}

static inline int middle(struct priv* p, int depth) {
  for (int i = 0; i < depth; i++) {
    int doubled = leaf(i + 1) * 2;
    p->base += doubled;
  }
  return p->base;
}

__attribute__((noinline)) int poll(struct priv* p, int depth) { return middle(p, depth + 1) + 1; }

int START(int depth) { return poll(&device, depth * 2) + scaled(9, depth); }

#ifndef OTHER
int other(int);
int main(int argc, char** argv) { return first(argc) + other(argc) == 0; }
#endif
