/* One piece of inline assembly with several users, and a computed goto. */
static inline unsigned long cycles(void) {
  unsigned long now;
  __asm__ volatile("rdcycle %0" : "=r"(now));
  return now;
}
unsigned long first(void) { return cycles(); }
unsigned long second(void) { return cycles() - cycles(); }

int interpret(const unsigned char *code) {
  static void *const steps[] = {&&stop, &&add, &&twice};
  int value = 0;
  goto *steps[*code++];
add:
  ++value;
  goto *steps[*code++];
twice:
  value *= 2;
  goto *steps[*code++];
stop:
  return value;
}
