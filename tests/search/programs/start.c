// All that a program needs to run under qemu without a C library, on RV32 and RV64.
typedef __SIZE_TYPE__ size_t;

int main(int argc, char** argv);

static long call(long number, long first, const void* second, long third) {
  register long a0 __asm__("a0") = first;
  register const void* a1 __asm__("a1") = second;
  register long a2 __asm__("a2") = third;
  register long a7 __asm__("a7") = number;
  __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
  return a0;
}

// Prints the one number that follows the format, in hexadecimal.
int printf(const char* format, ...) {
  __builtin_va_list arguments;
  __builtin_va_start(arguments, format);
  unsigned number = __builtin_va_arg(arguments, unsigned);
  __builtin_va_end(arguments);
  char line[9];
  for (int i = 7; i >= 0; i--, number /= 16) line[i] = "0123456789abcdef"[number % 16];
  line[8] = '\n';
  return (int)call(64, 1, line, sizeof line);
}

void* memmove(void* to, const void* from, size_t size) {
  char* out = to;
  const char* in = from;
  for (size_t i = 0; i < size; i++) {
    const size_t at = out < in ? i : size - 1 - i;
    out[at] = in[at];
  }
  return to;
}

void* memcpy(void* to, const void* from, size_t size) { return memmove(to, from, size); }

void* memset(void* to, int byte, size_t size) {
  while (size > 0) ((char*)to)[--size] = (char)byte;
  return to;
}

void _start(void) { call(93, main(1, 0), 0, 0); }
