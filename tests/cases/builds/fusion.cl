// Arithmetic whose code depends on each of the floating-point options.
kernel void k(global float* p) {
  float product = p[0] * p[1];
  p[2] = product + p[3];
  p[4] = p[5] / p[6] + 0.0f;
  p[7] = p[8] < p[9] ? p[8] : p[9];
}
