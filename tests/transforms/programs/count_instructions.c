// A QEMU plugin that prints how many instructions the guest executed, to standard error.
// Debian ships no header for the plugin API, so this declares the part that it uses.
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

// NOLINTBEGIN(readability-identifier-naming)
struct qemu_plugin_tb;
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb* block);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, struct qemu_plugin_tb*));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb* block, void (*)(unsigned, void*),
                                          int flags, void* data);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*)(uint64_t, void*), void* data);

int qemu_plugin_version = 1;
static size_t executed;

static void Count(unsigned cpu, void* length) { executed += (size_t)length; }

static void Instrument(uint64_t id, struct qemu_plugin_tb* block) {
  qemu_plugin_register_vcpu_tb_exec_cb(block, Count, 0, (void*)qemu_plugin_tb_n_insns(block));
}

static void Report(uint64_t id, void* data) { fprintf(stderr, "%zu\n", executed); }

int qemu_plugin_install(uint64_t id, const void* info, int argc, char** argv) {
  qemu_plugin_register_vcpu_tb_trans_cb(id, Instrument);
  qemu_plugin_register_atexit_cb(id, Report, NULL);
  return 0;
}
// NOLINTEND(readability-identifier-naming)
