// Has something for every code-generation option to change.
float sinf(float);
extern int shared_counter;
extern _Thread_local int thread_counter;
int zeroed, table[4] = {1, 2, 3, 4};
void report(void*, int);

__attribute__((constructor)) static void set_up(void) { report(&zeroed, thread_counter); }

float multiply_add(float a, float b, float c) {
  float product = a * b;
  return product + c;
}

void sines(float* restrict out, const float* restrict in, int n) {
  for (int i = 0; i < n; i++) out[i] = sinf(in[i]);
}

void four(int* restrict out, const int* restrict in) {
  out[0] = in[0] * 5, out[1] = in[1] * 5, out[2] = in[2] * 5, out[3] = in[3] * 5;
}

static int step(int x) {
  for (int i = 0; i < 6; i++) report(table, x++);
  return x;
}

int sum(const int* values, int n) {
  int total = shared_counter;
  for (int i = 0; i < n; i++) total += values[i];
  report((void*)step, total);
  return step(total) + step(n);
}
