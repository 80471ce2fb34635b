// A plugin for qemu-aarch64 7.2 that counts how often the main thread runs each block of code.
//
// The guest calls getppid() to start a count, and again to end it. The file that
// LANEWISE_BLOCK_COUNTS names then has a line for each block that ran:
//
//   address  runs  the address that usually came next  machine code
//
// bench/instructions.py is the other side.
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Debian ships no header for plugins.
typedef uint64_t PluginId;
struct qemu_plugin_tb;
struct qemu_plugin_insn;
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb*);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_plugin_tb*);
struct qemu_plugin_insn* qemu_plugin_tb_get_insn(const struct qemu_plugin_tb*, size_t);
const void* qemu_plugin_insn_data(const struct qemu_plugin_insn*);
void qemu_plugin_register_vcpu_tb_trans_cb(PluginId, void (*)(PluginId, struct qemu_plugin_tb*));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb*, void (*)(unsigned, void*),
                                          int flags, void* data);
void qemu_plugin_register_vcpu_syscall_cb(PluginId, void (*)(PluginId, unsigned, int64_t, uint64_t,
                                                             uint64_t, uint64_t, uint64_t, uint64_t,
                                                             uint64_t, uint64_t, uint64_t));
int qemu_plugin_version = 1;

enum { kGetppid = 173, kMainThread = 0, kReadsNoRegisters = 0, kInstructionBytes = 4 };

typedef struct Block {
  uint64_t address, runs;
  uint64_t successor, votes;  // Boyer and Moore's vote, which finds a majority in one pass.
  struct Block* earlier;      // In the list of those that have run.
  size_t bytes;
  uint8_t code[];
} Block;

static const char* path;
static bool counting;
static Block *counted, *previous;

static void on_run(unsigned thread, void* data) {
  if (thread != kMainThread || !counting) return;
  Block* block = data;
  if (block->runs++ == 0) {
    block->earlier = counted;
    counted = block;
  }
  if (previous) {
    if (previous->votes == 0) previous->successor = block->address;
    previous->votes += previous->successor == block->address ? 1 : -1;
  }
  previous = block;
}

static void on_translation(PluginId, struct qemu_plugin_tb* tb) {
  const size_t bytes = qemu_plugin_tb_n_insns(tb) * kInstructionBytes;
  Block* block = calloc(1, sizeof(Block) + bytes);
  if (!block) abort();
  block->address = qemu_plugin_tb_vaddr(tb);
  block->bytes = bytes;
  for (size_t i = 0; i < bytes; i += kInstructionBytes) {
    const void* code = qemu_plugin_insn_data(qemu_plugin_tb_get_insn(tb, i / kInstructionBytes));
    memcpy(block->code + i, code, kInstructionBytes);
  }
  qemu_plugin_register_vcpu_tb_exec_cb(tb, on_run, kReadsNoRegisters, block);
}

static void write_and_clear_counts(void) {
  FILE* file = fopen(path, "w");
  if (!file) {
    perror(path);
    exit(EXIT_FAILURE);
  }
  for (Block* block = counted; block; block = block->earlier) {
    fprintf(file, "%" PRIu64 " %" PRIu64 " %" PRIu64 " ", block->address, block->runs,
            block->successor);
    for (size_t i = 0; i < block->bytes; ++i) fprintf(file, "%02x", block->code[i]);
    fputc('\n', file);
    block->runs = block->votes = 0;
  }
  fclose(file);
  counted = previous = NULL;
}

static void on_system_call(PluginId, unsigned thread, int64_t number, uint64_t, uint64_t, uint64_t,
                           uint64_t, uint64_t, uint64_t, uint64_t, uint64_t) {
  if (thread != kMainThread || number != kGetppid) return;
  if (counting) write_and_clear_counts();
  counting = !counting;
}

int qemu_plugin_install(PluginId id, const void*, int, char**) {
  path = getenv("LANEWISE_BLOCK_COUNTS");
  if (!path) {
    fputs("LANEWISE_BLOCK_COUNTS must name a file for the counts\n", stderr);
    return 1;
  }
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
  qemu_plugin_register_vcpu_syscall_cb(id, on_system_call);
  return 0;
}
