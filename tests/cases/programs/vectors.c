// Loops that vectorise, at every length around the vector's. Needs no C library, so it also runs
// on riscv32.
#ifdef __riscv
static long call(long number, long a, const void* b, long c) {
  register long a0 __asm("a0") = a, a2 __asm("a2") = c, a7 __asm("a7") = number;
  register const void* a1 __asm("a1") = b;
  __asm volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
  return a0;
}
#define WRITE(text, size) call(64, 1, text, size)
#else
#include <unistd.h>
#define WRITE(text, size) write(1, text, size)
#endif

#define KEEP __attribute__((noinline))
static unsigned a[200], b[200];
static unsigned char bytes[200];

KEEP static unsigned dot(int n) {
  unsigned sum = 0;
  for (int i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

KEEP static void clamp(int n) {
  for (int i = 0; i < n; i++) bytes[i] = a[i] % 512 > 255 ? 255 : a[i];
}

KEEP static void gather(int n) {
  for (int i = 0; i < n; i++) {
    if (bytes[i] & 1) b[i] += a[bytes[i] % 200];
  }
}

int main(void) {
  for (int i = 0; i < 200; i++) a[i] = i * 2654435761u, b[i] = i ^ 0x55;
  for (int n = 0; n <= 200; n++) {
    clamp(n);
    gather(n);
    unsigned sum = dot(n);
    char line[9];
    for (int i = 0; i < 8; i++) line[i] = "0123456789abcdef"[sum >> 4 * i & 15];
    line[8] = '\n';
    WRITE(line, 9);
  }
  return 0;
}

#ifdef __riscv
void _start(void) { call(93, main(), 0, 0); }
#endif
