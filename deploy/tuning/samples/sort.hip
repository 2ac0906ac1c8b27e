// Training input: HIP templates that sort and scan. It is compiled, and never run.

#define DEVICE __attribute__((device)) inline
#define KERNEL __attribute__((global, amdgpu_flat_work_group_size(256, 256)))
#define SHARED __attribute__((shared))

constexpr unsigned kThreads = 256;

DEVICE unsigned Thread() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE void Meet() {
  __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup");
  __builtin_amdgcn_s_barrier();
}

template <typename T>
DEVICE T FromLane(T value, unsigned lane) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof value);
  for (int& word : words) word = __builtin_amdgcn_ds_bpermute(lane * 4, word);
  __builtin_memcpy(&value, words, sizeof value);
  return value;
}

template <typename T, typename Combine>
DEVICE T Scan(T value, T* totals, Combine combine) {
  const unsigned lane = Thread() % 64, wave = Thread() / 64;
#pragma unroll
  for (unsigned step = 1; step < 64; step *= 2) {
    const T before = FromLane(value, lane - step);
    if (lane >= step) value = combine(before, value);
  }
  if (lane == 63) totals[wave] = value;
  Meet();
  for (unsigned i = 0; i < wave; ++i) value = combine(totals[i], value);
  Meet();
  return value;
}

template <typename T, unsigned kCount>
struct Items {
  T at[kCount];

  template <typename Visit>
  DEVICE void Each(unsigned long size, Visit visit) {
    const unsigned long first = (__builtin_amdgcn_workgroup_id_x() * kThreads + Thread()) * kCount;
#pragma unroll
    for (unsigned i = 0; i < kCount; ++i) {
      if (first + i < size) visit(at[i], first + i);
    }
  }
};

template <typename Key, unsigned kCount>
KERNEL void SortByBits(Key* keys, unsigned long size, unsigned bits) {
  SHARED Key moved[kThreads * kCount];
  SHARED unsigned totals[4];
  Items<Key, kCount> items = {};
  items.Each(size, [&](Key& key, unsigned long at) { key = keys[at]; });
  for (unsigned bit = 0; bit < bits; ++bit) {
    unsigned ones = 0;
    for (const Key key : items.at) ones += key >> bit & 1;
    unsigned before = Scan(ones, totals, [](unsigned a, unsigned b) { return a + b; }) - ones;
    const unsigned zeros = kThreads * kCount - totals[0] - totals[1] - totals[2] - totals[3];
    for (unsigned i = 0; i < kCount; ++i) {
      const bool is_one = items.at[i] >> bit & 1;
      moved[is_one ? zeros + before : Thread() * kCount + i - before] = items.at[i];
      before += is_one;
    }
    Meet();
    for (unsigned i = 0; i < kCount; ++i) items.at[i] = moved[Thread() * kCount + i];
  }
  items.Each(size, [&](Key key, unsigned long at) { keys[at] = key; });
}

template <typename T>
KERNEL void RunningPeak(T* values, unsigned long size, unsigned* changes) {
  struct Peak {
    T value;
    unsigned long at;
  };
  SHARED Peak totals[4];
  Peak peak = {};
  const auto higher = [](Peak a, Peak b) { return b.value > a.value ? b : a; };
  Items<T, 4> items;
  items.Each(size, [&](T& item, unsigned long at) { peak = higher(peak, {item = values[at], at}); });
  peak = Scan(peak, totals, higher);
  items.Each(size, [&](T item, unsigned long at) {
    values[at] = item / peak.value;
    if (at == peak.at) __atomic_fetch_add(changes, 1, __ATOMIC_RELAXED);
  });
}

template KERNEL void SortByBits<unsigned char, 16>(unsigned char*, unsigned long, unsigned);
template KERNEL void SortByBits<unsigned, 8>(unsigned*, unsigned long, unsigned);
template KERNEL void SortByBits<unsigned long, 4>(unsigned long*, unsigned long, unsigned);
template KERNEL void RunningPeak<_Float16>(_Float16*, unsigned long, unsigned*);
template KERNEL void RunningPeak<double>(double*, unsigned long, unsigned*);
template KERNEL void RunningPeak<long>(long*, unsigned long, unsigned*);
