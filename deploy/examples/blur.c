// Blurs a row of pixels and prints a checksum.
#include <stdio.h>

enum { kWidth = 1000 };

__attribute__((noinline)) void blur(int* restrict out, const int* restrict in, int n) {
  for (int i = 1; i < n - 1; i++) out[i] = (in[i - 1] + 2 * in[i] + in[i + 1]) / 4;
}

int main(void) {
  static int in[kWidth], out[kWidth];
  for (int i = 0; i < kWidth; i++) in[i] = i * i % 251;
  blur(out, in, kWidth);
  long sum = 0;
  for (int i = 0; i < kWidth; i++) sum += (long)out[i] * i;
  printf("checksum %ld\n", sum);
}
