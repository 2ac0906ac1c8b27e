// Kernels that use each kind of resource.
#define ID __builtin_amdgcn_workitem_id_x()

kernel void plain(global float* data) { data[ID] *= 2; }

__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void uses_lds(global float* data) {
  volatile local float tile[8192];
  tile[ID] = data[ID];
  data[ID] = tile[ID * 7];
}

kernel void uses_scratch(global int* data) {
  volatile int table[300];
  table[ID] = 1;
  data[ID] = table[data[0]];
}

__attribute__((amdgpu_num_vgpr(24)))
kernel void spills(volatile global float16* data) {
  float16 a = data[ID], b = data[ID + 1], c = data[ID + 2], d = data[ID + 3], e = data[ID + 4];
  data[ID] = e, data[ID + 1] = d, data[ID + 2] = c, data[ID + 3] = b, data[ID + 4] = a;
}

// Its registers bound the occupancy of every kernel that calls the unknown.
__attribute__((noinline)) void greedy(void) { __asm volatile("" ::: "v100"); }

void elsewhere(global int* data);
__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void calls_out(global int* data) { elsewhere(data); }
