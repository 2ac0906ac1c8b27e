// Training input: the loops of codecs and of numerical code. It is compiled, and never run.

#include <stddef.h>
#include <stdint.h>

static inline int clamp(int value, int low, int high) {
  return value < low ? low : value > high ? high : value;
}

#define PIXELS(type, bits, width)                                                                 \
  void smooth_##bits##_##width(type* restrict out, const type* in, ptrdiff_t stride, int rows) {  \
    for (int y = 0; y < rows; y++, out += stride, in += stride) {                                 \
      for (int x = 0; x < width; x++) {                                                           \
        int sum = 20 * (in[x] + in[x + 1]) - 5 * (in[x - 1] + in[x + 2]) + in[x - 2] + in[x + 3]; \
        out[x] = (type)clamp((sum + 16) >> 5, 0, (1 << bits) - 1);                                \
      }                                                                                           \
    }                                                                                             \
  }                                                                                               \
  unsigned distance_##bits##_##width(const type* a, const type* b, ptrdiff_t stride, int rows) {  \
    unsigned total = 0;                                                                           \
    for (int y = 0; y < rows; y++) {                                                              \
      for (int x = 0; x < width; x++)                                                             \
        total += __builtin_abs(a[y * stride + x] - b[y * stride + x]);                            \
    }                                                                                             \
    return total;                                                                                 \
  }
PIXELS(uint8_t, 8, 4)
PIXELS(uint8_t, 8, 16)
PIXELS(uint16_t, 10, 8)

void transform_block(int16_t block[8][8], const uint16_t scale[64]) {
  for (int span = 1; span < 8; span *= 2) {
    for (int row = 0; row < 8; row++) {
      for (int i = 0; i < 8; i++) {
        if (i & span) continue;
        int a = block[row][i], b = block[row][i + span];
        block[row][i] = (int16_t)((a + b) * 181 >> 8);
        block[row][i + span] = (int16_t)((a - b) * 181 >> 8);
      }
    }
  }
  for (int i = 0; i < 64; i++) block[i / 8][i % 8] /= scale[i] | 1;
}

struct bits {
  const uint8_t *next, *end;
  uint64_t held;
  int count;
};

static inline uint32_t take(struct bits* in, int count) {
  while (in->count < count) {
    in->held = in->held << 8 | (in->next < in->end ? *in->next++ : 0);
    in->count += 8;
  }
  in->count -= count;
  return (uint32_t)(in->held >> in->count) & ((1u << count) - 1);
}

ptrdiff_t unpack(struct bits in, const uint8_t lengths[288], uint8_t* out, size_t room) {
  uint16_t counts[16] = {0}, starts[16] = {0}, symbols[288];
  for (int i = 0; i < 288; i++) counts[lengths[i] & 15]++;
  for (int i = 1; i < 15; i++) starts[i + 1] = starts[i] + counts[i];
  for (int i = 0; i < 288; i++) {
    if (lengths[i]) symbols[starts[lengths[i] & 15]++] = (uint16_t)i;
  }
  for (size_t used = 0; used < room;) {
    int code = 0, first = 0, index = 0, length = 1;
    for (; length < 16 && (code |= (int)take(&in, 1)) - counts[length] >= first; length++) {
      index += counts[length];
      first = (first + counts[length]) << 1;
      code <<= 1;
    }
    if (length == 16) return -1;
    int symbol = symbols[index + code - first];
    if (symbol == 256) return (ptrdiff_t)used;
    if (symbol < 256) {
      out[used++] = (uint8_t)symbol;
      continue;
    }
    size_t run = 3 + take(&in, (symbol - 257) / 4), back = 1 + take(&in, (int)take(&in, 4));
    if (back > used || run > room - used) return -2;
    for (; run > 0; run--, used++) out[used] = out[used - back];
  }
  return -3;
}

void scramble(uint32_t state[8], const uint8_t* bytes, size_t blocks) {
  for (; blocks > 0; blocks--, bytes += 32) {
    uint32_t lanes[8];
    __builtin_memcpy(lanes, bytes, sizeof lanes);
#pragma unroll
    for (int round = 0; round < 40; round++) {
      uint32_t *a = &lanes[round % 8], b = lanes[(round + 3) % 8], c = lanes[(round + 5) % 8];
      *a = __builtin_rotateleft32(*a + ((b & c) ^ (~b & state[round % 8])), round % 23 + 3) +
           __builtin_bswap32(c);
    }
    for (int i = 0; i < 8; i++) state[i] += lanes[i];
  }
}

void filter(float* restrict out, const float* in, size_t count, const float* taps, size_t order) {
  for (size_t i = 0; i < count; i++) {
    float sum = 0;
    for (size_t k = 0; k < order; k++) sum += taps[k] * in[i + k];
    out[i] = sum > 1 ? 1 : sum < -1 ? -1 : sum;
  }
}

void spectrum(int count, double values[][2], const double turns[][2]) {
  for (int span = count / 2, step = 1; span > 0; span /= 2, step *= 2) {
    for (int base = 0; base < count; base += 2 * span) {
      for (int i = 0; i < span; i++) {
        double *a = values[base + i], *b = values[base + i + span], x = a[0] - b[0],
               y = a[1] - b[1];
        a[0] += b[0];
        a[1] += b[1];
        b[0] = x * turns[i * step][0] - y * turns[i * step][1];
        b[1] = x * turns[i * step][1] + y * turns[i * step][0];
      }
    }
  }
}

int solve(int size, double matrix[size][size + 1]) {
  for (int column = 0; column < size; column++) {
    int best = column;
    for (int row = column + 1; row < size; row++) {
      if (__builtin_fabs(matrix[row][column]) > __builtin_fabs(matrix[best][column])) best = row;
    }
    if (matrix[best][column] == 0) return -1;
    for (int i = column; i <= size; i++) {
      double held = matrix[best][i];
      matrix[best][i] = matrix[column][i];
      matrix[column][i] = held;
    }
    for (int row = 0; row < size; row++) {
      double factor = matrix[row][column] / matrix[column][column];
      for (int i = column; row != column && i <= size; i++)
        matrix[row][i] -= factor * matrix[column][i];
    }
  }
  return 0;
}

long double exponential(long double x) {
  union {
    double real;
    uint64_t bits;
  } scale = {.bits = (uint64_t)(1023 + (int)(x * 1.4426950408889634L)) << 52};
  long double rest = x - (int)(x * 1.4426950408889634L) * 0.6931471805599453L, sum = 1;
  for (int term = 9; term > 0; term--) sum = 1 + sum * rest / term;
  return sum * scale.real;
}

void multiply(uint32_t* out, const uint32_t* a, size_t a_size, const uint32_t* b, size_t b_size) {
  for (size_t i = 0; i < a_size + b_size; i++) out[i] = 0;
  for (size_t i = 0; i < a_size; i++) {
    uint64_t carry = 0;
    for (size_t j = 0; j < b_size; j++, carry /= 1000000000) {
      carry += out[i + j] + (uint64_t)a[i] * b[j];
      out[i + j] = (uint32_t)(carry % 1000000000);
    }
    out[i + b_size] = (uint32_t)carry;
  }
}
