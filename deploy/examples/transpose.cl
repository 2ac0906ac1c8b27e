// Transposes a square matrix, one 16 x 16 tile for each work group, through LDS.
#define TILE 16

__attribute__((reqd_work_group_size(TILE, TILE, 1)))
kernel void transpose(global float* restrict out, global const float* restrict in, uint n) {
  local float tile[TILE][TILE + 1];
  uint x = __builtin_amdgcn_workitem_id_x(), tile_x = __builtin_amdgcn_workgroup_id_x() * TILE;
  uint y = __builtin_amdgcn_workitem_id_y(), tile_y = __builtin_amdgcn_workgroup_id_y() * TILE;
  tile[y][x] = in[(tile_y + y) * n + tile_x + x];
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  out[(tile_x + y) * n + tile_y + x] = tile[x][y];
}
