// Training input: OpenCL kernels for images and matrices. It is compiled, and never run.

#define X ((int)(__builtin_amdgcn_workgroup_id_x() * 16 + __builtin_amdgcn_workitem_id_x()))
#define Y ((int)(__builtin_amdgcn_workgroup_id_y() * 16 + __builtin_amdgcn_workitem_id_y()))

static void meet(void) {
  __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup");
  __builtin_amdgcn_s_barrier();
}

static float4 pixel(global const float4* image, int2 size, int x, int y) {
  x = x < 0 ? 0 : x >= size.x ? size.x - 1 : x;
  y = y < 0 ? 0 : y >= size.y ? size.y - 1 : y;
  return image[y * size.x + x];
}

static float power(float base, float exponent) {
  return base <= 0 ? 0 : __builtin_exp2f(exponent * __builtin_log2f(base));
}

static float4 to_hue(float4 colour) {
  float high = __builtin_fmaxf(colour.x, __builtin_fmaxf(colour.y, colour.z));
  float span = high - __builtin_fminf(colour.x, __builtin_fminf(colour.y, colour.z)), hue = 0;
  if (span > 1e-6f) {
    if (high == colour.x) hue = (colour.y - colour.z) / span;
    else if (high == colour.y) hue = 2 + (colour.z - colour.x) / span;
    else hue = 4 + (colour.x - colour.y) / span;
  }
  return (float4)(hue / 6 - __builtin_floorf(hue / 6), high > 0 ? span / high : 0, high, colour.w);
}

kernel void blend(global float4* out, global const float4* a, global const float4* b, int2 size, int mode, float amount) {
  if (X >= size.x || Y >= size.y) return;
  float4 under = pixel(a, size, X, Y), over = pixel(b, size, X, Y), mixed = over;
  switch (mode) {
    case 0: mixed = under * over; break;
    case 1: mixed = 1 - (1 - under) * (1 - over); break;
    case 2: mixed = under < 0.5f ? 2 * under * over : 1 - 2 * (1 - under) * (1 - over); break;
    case 3: mixed = under / (over + 1e-4f); break;
    case 4: mixed = to_hue(under) * to_hue(over).zyxw; break;
    case 5:
      for (int i = 0; i < 3; i++) mixed[i] = power(under[i], over[i]) + __builtin_sqrtf(under[i]);
      break;
  }
  out[Y * size.x + X] = under + amount * (mixed - under);
}

kernel void denoise(global float4* out, global const float4* in, int2 size, int radius, constant float* weights) {
  float4 centre = pixel(in, size, X, Y), sum = 0;
  float total = 0;
  for (int y = -radius; y <= radius; y++) {
    for (int x = -2; x <= 2; x++) {
      float4 other = pixel(in, size, X + x, Y + y), gap = (other - centre) * (other - centre);
      float weight = weights[x + 2] * __builtin_expf(-(gap.x + gap.y + gap.z));
      sum += weight * other;
      total += weight;
    }
  }
  if (X < size.x && Y < size.y) out[Y * size.x + X] = sum / total;
}

kernel void median(global uchar* out, global const uchar* in, int width, int rank) {
  uchar near[25];
  for (int i = 0; i < 25; i++) near[i] = in[(Y + i / 5) * width + X + i % 5];
  for (int i = 0; i <= rank; i++) {
    for (int j = i + 1; j < 25; j++) {
      uchar low = near[j] < near[i] ? near[j] : near[i];
      near[j] ^= near[i] ^ low;
      near[i] = low;
    }
  }
  out[Y * width + X] = near[rank];
}

kernel void histogram(global uint* bins, global const float4* in, int2 size, ulong seed) {
  local uint counts[256];
  counts[Y % 16 * 16 + X % 16] = 0;
  meet();
  float dither = (seed * (X + 1) % (Y + 7)) / 1024.0;
  __sync_fetch_and_add(&counts[(uint)(to_hue(pixel(in, size, X, Y)).x * 255 + dither) & 255], 1);
  meet();
  __sync_fetch_and_add(&bins[Y % 16 * 16 + X % 16], counts[Y % 16 * 16 + X % 16]);
}

#define PRODUCT(type)                                                                              \
  kernel void product_##type(global type* out, global const type* a, global const type* b, int n) { \
    local type left[16][65], right[16][65];                                                        \
    type sums[4][4] = {{0}};                                                                       \
    for (int base = 0; base < n; base += 16) {                                                     \
      for (int i = 0; i < 4; i++) {                                                                \
        left[X & 15][(Y & 15) * 4 + i] = a[(Y * 4 + i) * n + base + (X & 15)];                     \
        right[Y & 15][(X & 15) * 4 + i] = b[(base + (Y & 15)) * n + X * 4 + i];                    \
      }                                                                                            \
      meet();                                                                                      \
      for (int k = 0; k < 16; k++) {                                                               \
        for (int i = 0; i < 16; i++)                                                               \
          sums[i / 4][i % 4] += left[k][(Y & 15) * 4 + i / 4] * right[k][(X & 15) * 4 + i % 4];    \
      }                                                                                            \
      meet();                                                                                      \
    }                                                                                              \
    for (int i = 0; i < 16; i++) out[(Y * 4 + i / 4) * n + X * 4 + i % 4] = sums[i / 4][i % 4];    \
  }
PRODUCT(float)
PRODUCT(double)
