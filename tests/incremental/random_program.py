"""A seeded C program of the things that give an object its shape. Its main prints what it finds.

Each piece is some declarations and an expression, with @ for a number of its own. `missing` is
defined nowhere, so the program links only if the optimiser removes every reference to it.
"""

import random

LINKAGES = ["", "static", "__attribute__((weak))", '__attribute__((visibility("hidden")))']
INLINING = ["", "__attribute__((noinline))", "__attribute__((cold, noinline))"]
CHOICES = {
    "LINKAGE": LINKAGES,
    "EXACT": ["static", ""],
    "INLINING": INLINING,
    "ALIGNED": ["4", "8", "16", "64"],
    "NUMBER": [str(number) for number in range(1, 99)],
    "DECLARED": ["weak", 'visibility("hidden")'],
    "KEPT": ["used", "used, retain"],
}
PIECES = [
    ("LINKAGE INLINING long f@(long x) { return x * NUMBER + step(x); }", "f@(seed)"),
    ('LINKAGE long v@ = NUMBER;\nLINKAGE const char* s@ = "textNUMBER";', "v@++ + s@[4]"),
    ("LINKAGE __thread int t@ = NUMBER;", "t@ += seed"),
    (
        "LINKAGE char odd@[3];\nLINKAGE char empty@[0] __attribute__((aligned(64)));",
        "address(empty@) % 64 + !address(odd@)",
    ),
    (
        "LINKAGE __attribute__((aligned(64))) long aligned@(long x) { return step(x); }",
        "address(aligned@) % 64 + aligned@(1)",
    ),
    ('LINKAGE __attribute__((section("table"), KEPT)) long entry@ = NUMBER;', "entry@"),
    (
        'static __attribute__((section(".vectors"), used, aligned(ALIGNED))) void slot@(void) {'
        " step(@); }",
        "!address(slot@)",
    ),
    ('static __attribute__((KEPT)) const char version@[] = "version@";', "0"),
    ("static __attribute__((constructor(1NUMBER0))) void start@(void) { step(seed); }", "step(0)"),
    (
        "long target@(long x) { return x ^ NUMBER; }\n"
        'LINKAGE long alias@(long) __attribute__((alias("target@")));',
        "alias@(seed)",
    ),
    # Assembly.
    (
        "extern void hook@(void) __attribute__((weak));\n"
        'INLINING long named@(void) { long p; __asm__("lga %0, hook@" : "=r"(p)); return p; }',
        "named@() + !!hook@",
    ),
    (
        '__asm__(".section .rodata.own, \\"a\\"\\nlabel@: .asciz \\"NUMBER\\"\\n.previous");\n'
        'extern const char label@[] __attribute__((visibility("default")));',
        "label@[0]",
    ),
    (
        '__asm__(".text\\n.globl leaf@\\n.type leaf@, %function\\nleaf@: li a0, NUMBER\\nret");\n'
        "long leaf@(void);",
        "leaf@()",
    ),
    (
        "LINKAGE __attribute__((noinline)) long listed@(long x) {\n"
        '  __asm__ goto("bnez %0, %l1\\n.pushsection notes, \\"a\\"\\n.word @\\n.popsection"'
        ' :: "r"(x) :: out);\n  return NUMBER;\nout:\n  return step(x);\n}',
        "listed@(seed) + listed@(0)",
    ),
    (
        "LINKAGE long threaded@(const char* p) {\n  static void* ops[] = {&&add, &&end};\n"
        "  long n = 0;\n  goto *ops[*p++];\nadd:\n  n += step(NUMBER);\n  goto *ops[*p++];\n"
        "end:\n  return n;\n}",
        'threaded@(seed ? "\\0\\0\\1" : "\\1")',
    ),
    (
        '__asm__(".pushsection .rodata\\n.globl blob@\\nblob@: .byte NUMBER\\n.popsection");\n'
        "extern const char blob@ __attribute__((DECLARED));",
        "*(volatile char*)&blob@",
    ),
    (
        '__asm__(".globl mark@");\n'
        "__attribute__((noinline)) long marked@(void) {"
        ' __asm__ volatile("mark@: nop"); return 1; }',
        "marked@()",
    ),
    # Its callers read the argument that it ignores.
    (
        "EXACT __attribute__((noinline, alloc_size(1))) char* scratch@(long size) {\n"
        "  static char room[99];\n  return room + seed;\n}",
        "__builtin_dynamic_object_size(scratch@(seed + 20), 0)",
    ),
    # Inlining that must happen.
    (
        "long walk@(long);\n"
        "inline __attribute__((always_inline)) long child@(long n) {"
        " return n ? walk@(n - 1) : 0; }\n"
        "long walk@(long n) { return n ? child@(n - 1) + child@(n / 2) + 1 : 1; }",
        "walk@(seed + 4)",
    ),
    (
        "inline __attribute__((always_inline)) long given@(long n) { return n + NUMBER; }\n"
        "static long apply@(long (*f)(long)) { return f(seed); }",
        "apply@(given@)",
    ),
    # Dead references.
    (
        "static int flag@;\nvoid clear@(void) { flag@ = 0; }\n"
        "static __attribute__((noinline)) int get@(void) { return flag@; }",
        "get@() ? missing() : 5",
    ),
    (
        "EXACT __attribute__((noinline)) int probe@(void) { step(1); return 0; }",
        "probe@() ? missing() : 1",
    ),
    (
        "static __attribute__((noinline)) void* find@(void) { step(1); return 0; }",
        "find@() ? missing() : 1",
    ),
    (
        "static __attribute__((noinline)) int mode@(void) { return step(1) % 3 ? 1 : 2; }",
        "mode@() == 7 ? missing() : 1",
    ),
    (
        "static long (*unread@)(void);\nINLINING void set@(void) { unread@ = missing; }",
        "(set@(), 2)",
    ),
    (
        "static __attribute__((noinline)) long take@(long (*f)(void)) {"
        " return 0 ? f() : step(2); }",
        "take@(missing)",
    ),
    (
        "static int enabled@;\nstatic int off@(void) { return 0; }\n"
        "INLINING void setup@(void) { if (off@()) enabled@ = 1; }",
        "(setup@(), enabled@ ? missing() : 3)",
    ),
    (
        "static __attribute__((noinline)) long slow@(long x) { return missing() + x; }",
        "__builtin_constant_p(step(seed) + seed) ? slow@(seed) : 4",
    ),
]
# A program may have each of these once.
LIBRARY_NAMES = [
    (
        "static __attribute__((noinline)) double fmax(double a, double b) {"
        " return a * a > b * b ? a : b; }\ndouble lows[16] = {-9}, highs[16];\n"
        "void widest(void) { for (int i = 0; i < 16; i++) highs[i] = fmax(lows[i], highs[i]); }",
        "(widest(), (long)highs[0])",
    ),
    ("static __attribute__((noinline)) long abs(long x) { return x + step(x); }", "abs(-seed)"),
    (
        "static __attribute__((noinline)) double floor(double a) { return a < 1 ? 1 : a; }\n"
        "double rounded[16];\nvoid round_all(void) {"
        " for (int i = 0; i < 16; i++) rounded[i] = floor(rounded[i]); }",
        "(round_all(), (long)rounded[3])",
    ),
]
START = """int printf(const char*, ...);
long missing(void);
volatile long seed = 1;
static long state;
__attribute__((noinline)) long step(long x) { return state = (state * 31 + x) % 1009; }
static long address(const void* volatile p) { return (long)p; }
extern long __start_table[] __attribute__((weak)), __stop_table[] __attribute__((weak));
"""


class RandomProgram:
    def __init__(self, seed, pieces=30):
        self.random, self.made = random.Random(seed), 0
        kinds = self.random.choices(PIECES, k=pieces) + self.random.sample(LIBRARY_NAMES, 2)
        self.pieces = [self._made(kind) for kind in kinds]
        self.random.shuffle(self.pieces)

    def _made(self, kind):
        self.made += 1
        text, value = (part.replace("@", str(self.made)) for part in kind)
        for word, choices in CHOICES.items():
            while word in text:
                text = text.replace(word, self.random.choice(choices), 1)
        return [text, value]

    def move_lines(self):
        for piece in self.random.sample(self.pieces, 3):
            lines = piece[0].split("\n")
            lines.insert(self.random.randrange(len(lines)), "// A comment.")
            piece[0] = "\n".join(lines)

    def edit(self):
        self.pieces.insert(
            self.random.randrange(len(self.pieces)), self._made(self.random.choice(PIECES))
        )

    def text(self):
        shown = "".join(f'  printf("%ld\\n", (long)({value}));\n' for _, value in self.pieces)
        table = '  for (long* p = __start_table; p < __stop_table; p++) printf("%ld ", *p);\n'
        declared = "\n".join(text for text, _ in self.pieces)
        return f"{START}{declared}\nint main(void) {{\n{shown}{table}}}\n"
