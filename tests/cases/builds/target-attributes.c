/* Functions with more, less and other than the command's ISA. */
__attribute__((target("arch=+zbb"))) int more(unsigned x) { return __builtin_popcount(x); }
__attribute__((target("arch=rv64i"))) int less(int a, int b) { return a * b; }
__attribute__((target("cpu=sifive-u74"))) int other(int a, int b) { return a / b; }
