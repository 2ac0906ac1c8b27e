// Runs every function of a generated module, and prints a line for each: a hash of all that it
// returned and wrote, or how it died. Both of its arguments are single pages between unmapped ones.
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>

enum { kPage = 4096, kWords = kPage / sizeof(uint64_t) };
typedef uint64_t Program(uint64_t* out, uint64_t* in, int64_t n);
extern Program* const programs[];  // Ends with null.

static const int64_t kLargeCounts[] = {63, 64, 65, 127, 128, 129, 255, 256, 257, 300};
static uint64_t noise[2][kWords];
static sigjmp_buf recovery;

static void Recover(int signal) { siglongjmp(recovery, signal); }

static uint64_t* GuardedPage(void) {
  char* pages = mmap(0, 3 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages + kPage, kPage, PROT_READ | PROT_WRITE)) exit(2);
  return (uint64_t*)(pages + kPage);
}

static uint64_t Mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
  return hash ^ hash >> 29;
}

static uint64_t Call(Program* program, uint64_t* out, uint64_t* in, int64_t n) {
  memcpy(out, noise[0], kPage);
  memcpy(in, noise[1], kPage);
  uint64_t hash = program(out, in, n);
  for (int i = 0; i < kWords; i++) hash = Mix(Mix(hash, out[i]), in[i]);
  return hash;
}

int main(void) {
  uint64_t *out = GuardedPage(), *in = GuardedPage();
  for (int i = 0; i < 2 * kWords; i++) noise[i % 2][i / 2] = Mix(Mix(1, i), i);
  signal(SIGSEGV, Recover);
  signal(SIGVTALRM, Recover);

  for (volatile int i = 0; programs[i]; i++) {
    const int death = sigsetjmp(recovery, 1);
    if (death) {
      printf("k%d %s\n", i, death == SIGSEGV ? "faulted" : "hung");
      continue;
    }
    // Processor time, of which a program needs a millisecond.
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {.tv_sec = 2}}, 0);
    uint64_t hash = 0;
    for (int n = 0; n < 34; n++) hash = Mix(hash, Call(programs[i], out, in, n));
    for (size_t j = 0; j < sizeof kLargeCounts / sizeof *kLargeCounts; j++) {
      hash = Mix(hash, Call(programs[i], out, in, kLargeCounts[j]));
    }
    printf("k%d %016llx\n", i, (unsigned long long)hash);
  }
}
