// Transposes a square matrix, one 16 x 16 tile for each work group, through LDS. Uses clang's
// built-ins in place of HIP's headers.
constexpr unsigned kTile = 16;

extern "C" __attribute__((global, amdgpu_flat_work_group_size(256, 256)))
void transpose(float* __restrict out, const float* __restrict in, unsigned n) {
  __attribute__((shared)) float tile[kTile][kTile + 1];
  unsigned x = __builtin_amdgcn_workitem_id_x(), left = __builtin_amdgcn_workgroup_id_x() * kTile;
  unsigned y = __builtin_amdgcn_workitem_id_y(), top = __builtin_amdgcn_workgroup_id_y() * kTile;
  tile[y][x] = in[(top + y) * n + left + x];
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  out[(left + y) * n + top + x] = tile[x][y];
}
