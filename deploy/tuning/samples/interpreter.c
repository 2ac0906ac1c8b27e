// Training input: the kinds of code that systems programs have. It is compiled, and never run.

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define LIKELY(x) __builtin_expect(!!(x), 1)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SMALLER(a, b)                 \
  ({                                  \
    __typeof__(a) a_ = (a), b_ = (b); \
    a_ < b_ ? a_ : b_;                \
  })
#define OWNER(pointer, type, member) ((type*)((char*)(pointer) - offsetof(type, member)))
#define EACH(link, head) for (struct link* link = (head)->next; link != (head); link = link->next)
#define OPERATORS(X) \
  X(ADD, +, 4) X(SUB, -, 4) X(MUL, *, 5) X(LESS, <, 3) X(MORE, >, 3) X(SAME, ==, 2)

enum kind { NOTHING, INTEGER, REAL, TEXT, TABLE, NATIVE };
enum code {
#define X(name, sign, rank) name,
  OPERATORS(X)
#undef X
      DIVIDE,
  CONSTANT,
  LOAD,
  STORE,
  JUMP,
  JUMP_UNLESS,
  CALL,
  GET,
  PUT,
  CONCATENATE,
  SHIFT,
  DROP,
  STOP
};

struct machine;
struct link {
  struct link *next, *previous;
};
struct object {
  struct link link;
  unsigned kind : 3, marked : 1, age : 4;
  atomic_int pins;
};
struct text {
  struct object object;
  uint32_t hash, size;
  char bytes[];
};
typedef struct value {
  enum kind kind;
  union {
    int64_t integer;
    double real;
    struct text* text;
    struct table* table;
    int (*native)(struct machine*, struct value*, int);
  };
} value;
struct table {
  struct object object;
  struct slot {
    value key, value;
  }* slots;
  size_t used, capacity;
};
struct machine {
  struct link objects;
  value stack[256], constants[256], *top;
  struct table* globals;
  uint8_t* code;
  size_t size, capacity, allocated;
  int constant_count, line;
  const char* cursor;
  char message[200];
  jmp_buf escape;
  pthread_mutex_t lock;
};

__attribute__((noreturn, format(printf, 2, 3))) static void fail(struct machine* m,
                                                                 const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int used = snprintf(m->message, sizeof m->message, "line %d: ", m->line);
  vsnprintf(m->message + used, sizeof m->message - (size_t)used, format, arguments);
  va_end(arguments);
  longjmp(m->escape, 1);
}

static inline void link_after(struct link* head, struct link* link) {
  *link = (struct link){head->next, head};
  head->next->previous = link;
  head->next = link;
}

static void* make(struct machine* m, enum kind kind, size_t size) {
  struct object* object = calloc(1, size);
  if (!LIKELY(object)) fail(m, "%zu bytes: %s", size, strerror(errno));
  object->kind = kind;
  atomic_fetch_add_explicit(&object->pins, 1, memory_order_acq_rel);
  link_after(&m->objects, &object->link);
  m->allocated += size;
  return object;
}

static uint32_t hash_bytes(const char* bytes, size_t size) {
  uint64_t hash = size;
  for (; size >= 8; size -= 8, bytes += 8) {
    uint64_t word;
    memcpy(&word, bytes, 8);
    hash = ((hash ^ word) * 0x9e3779b97f4a7c15u) ^ (hash >> 29);
  }
  while (size--) hash = hash * 31 + (unsigned char)*bytes++;
  return (uint32_t)(hash ^ hash >> 32);
}

value make_text(struct machine* m, const char* bytes, size_t size) {
  struct text* text = make(m, TEXT, sizeof *text + size + 1);
  memcpy(text->bytes, bytes, size);
  text->size = (uint32_t)size;
  text->hash = hash_bytes(bytes, size);
  return (value){TEXT, .text = text};
}

static bool equal(value a, value b) {
  if (a.kind != b.kind) return false;
  switch (a.kind) {
    case NOTHING:
      return true;
    case REAL:
      return a.real == b.real;
    case TEXT:
      return a.text->size == b.text->size && !memcmp(a.text->bytes, b.text->bytes, a.text->size);
    default:
      return a.integer == b.integer;
  }
}

static struct slot* find(const struct table* table, value key) {
  size_t at = key.kind == TEXT ? key.text->hash : (size_t)key.integer * 2654435761u;
  for (size_t step = 1;; at += step++) {
    struct slot* slot = &table->slots[at & (table->capacity - 1)];
    if (slot->key.kind == NOTHING || equal(slot->key, key)) return slot;
  }
}

void put(struct machine* m, struct table* table, value key, value item) {
  if (table->used * 4 >= table->capacity * 3) {
    struct table old = *table;
    table->capacity = old.capacity ? old.capacity * 2 : 8;
    if (!(table->slots = calloc(table->capacity, sizeof *table->slots))) fail(m, "no memory");
    for (size_t i = 0; i < old.capacity; i++) {
      if (old.slots[i].key.kind != NOTHING) *find(table, old.slots[i].key) = old.slots[i];
    }
    free(old.slots);
  }
  struct slot* slot = find(table, key);
  table->used += slot->key.kind == NOTHING;
  *slot = (struct slot){key, item};
}

static void mark(value item) {
  if (item.kind == TEXT) item.text->object.marked = 1;
  if (item.kind != TABLE || item.table->object.marked) return;
  item.table->object.marked = 1;
  for (size_t i = 0; i < item.table->capacity; i++) {
    mark(item.table->slots[i].key);
    mark(item.table->slots[i].value);
  }
}

size_t collect(struct machine* m) {
  size_t freed = 0;
  pthread_mutex_lock(&m->lock);
  __asm__ volatile("fence rw, rw" ::: "memory");
  for (value* item = m->stack; item < m->top; item++) mark(*item);
  for (int i = 0; i < m->constant_count; i++) mark(m->constants[i]);
  EACH(link, &m->objects) {
    struct object* object = OWNER(link, struct object, link);
    if (object->marked || atomic_load(&object->pins) > 1) {
      object->marked = 0;
      object->age = SMALLER(object->age + 1, 15);
      continue;
    }
    link = link->previous;
    link->next = object->link.next;
    link->next->previous = link;
    if (object->kind == TABLE) free(((struct table*)object)->slots);
    free(object);
    freed++;
  }
  pthread_mutex_unlock(&m->lock);
  return freed;
}

int describe(value item, char* out, size_t room) {
  switch (item.kind) {
    case INTEGER:
      return snprintf(out, room, "%" PRId64, item.integer);
    case REAL:
      return isnan(item.real) ? snprintf(out, room, "nan")
                              : snprintf(out, room, "%.14g", item.real);
    case TEXT: {
      size_t used = 0;
      for (const char* c = item.text->bytes; *c && used + 5 < room; c++) {
        if (*c == '"' || *c == '\\') out[used++] = '\\';
        if (isprint((unsigned char)*c))
          out[used++] = *c;
        else
          used += (size_t)sprintf(out + used, "\\x%02x", *c & 0xff);
      }
      return (int)used;
    }
    case TABLE:
      return snprintf(out, room, "table of %zu", item.table->used);
    default:
      return snprintf(out, room, "nothing");
  }
}

static void emit(struct machine* m, int byte) {
  if (m->size == m->capacity && !(m->code = realloc(m->code, m->capacity = m->capacity * 2 + 64)))
    fail(m, "no memory");
  m->code[m->size++] = (uint8_t)byte;
}

static void emit_constant(struct machine* m, enum code code, value item) {
  int at = 0;
  while (at < m->constant_count && !equal(m->constants[at], item)) at++;
  if (at == COUNT(m->constants)) fail(m, "too many constants");
  if (at == m->constant_count) m->constants[m->constant_count++] = item;
  emit(m, code);
  emit(m, at);
}

static bool accept_word(struct machine* m, const char* word) {
  for (; isspace((unsigned char)*m->cursor) || *m->cursor == '#'; m->cursor++) {
    if (*m->cursor == '#') m->cursor += strcspn(m->cursor, "\n") - 1;
    m->line += *m->cursor == '\n';
  }
  if (strncmp(m->cursor, word, strlen(word)) != 0) return false;
  m->cursor += strlen(word);
  return true;
}

static void expression(struct machine* m, int least) {
  static const struct {
    const char* sign;
    enum code code;
    int rank;
  } operators[] = {
#define X(name, sign, rank) {#sign, name, rank},
      OPERATORS(X)
#undef X
          {"/", DIVIDE, 5},
      {"..", CONCATENATE, 1},
      {"^", SHIFT, 6}};
  const char* start;
  if (accept_word(m, "(")) {
    expression(m, 0);
    if (!accept_word(m, ")")) fail(m, "a bracket is open");
  } else if (isdigit((unsigned char)*(start = m->cursor))) {
    char* end;
    value number = {INTEGER, .integer = strtoll(start, &end, 0)};
    if (*end == '.') number = (value){REAL, .real = strtod(start, &end)};
    m->cursor = end;
    emit_constant(m, CONSTANT, number);
  } else {
    while (isalnum((unsigned char)*m->cursor) || *m->cursor == '_') m->cursor++;
    if (start == m->cursor) fail(m, "unexpected '%c'", *start);
    value name = make_text(m, start, (size_t)(m->cursor - start));
    bool stores = accept_word(m, ":=");
    if (stores) expression(m, 0);
    emit_constant(m, stores ? STORE : LOAD, name);
  }
again:
  for (size_t i = 0; i < COUNT(operators); i++) {
    if (operators[i].rank <= least || !accept_word(m, operators[i].sign)) continue;
    expression(m, operators[i].rank);
    emit(m, operators[i].code);
    goto again;
  }
}

static void statement(struct machine* m) {
  size_t start = m->size;
  bool loops = accept_word(m, "while");
  if (!loops && !accept_word(m, "if")) {
    expression(m, 0);
    emit(m, DROP);
    return;
  }
  expression(m, 0);
  emit(m, JUMP_UNLESS);
  size_t hole = m->size;
  emit(m, 0);
  while (!accept_word(m, "end")) statement(m);
  if (loops) {
    emit(m, JUMP);
    emit(m, (int)(start - m->size - 1));
  }
  assert(m->size - hole < CHAR_MAX);
  m->code[hole] = (uint8_t)(m->size - hole - 1);
}

static double real_of(struct machine* m, value item) {
  if (item.kind != INTEGER && item.kind != REAL) fail(m, "not a number");
  return item.kind == REAL ? item.real : (double)item.integer;
}

void run(struct machine* m) {
  value* top = m->stack;
  for (const uint8_t* next = m->code;;) {
    switch ((enum code) * next++) {
#define X(name, sign, rank)                                                       \
  case name:                                                                      \
    top--;                                                                        \
    if (LIKELY(top->kind == INTEGER && top[-1].kind == INTEGER))                  \
      top[-1].integer = top[-1].integer sign top->integer;                        \
    else                                                                          \
      top[-1] = (value){REAL, .real = real_of(m, top[-1]) sign real_of(m, *top)}; \
    break;
      OPERATORS(X)
#undef X
      case DIVIDE:
        if ((--top)->kind == INTEGER && top->integer != 0)
          top[-1].integer /= top->integer;
        else
          top[-1] = (value){REAL, .real = floor(real_of(m, top[-1]) / real_of(m, *top))};
        break;
      case SHIFT:
        top--;
        top[-1].integer =
            top->integer < 0 ? top[-1].integer >> -top->integer : top[-1].integer << top->integer;
        break;
      case CONSTANT:
        *top++ = m->constants[*next++];
        break;
      case LOAD:
        *top++ = find(m->globals, m->constants[*next++])->value;
        break;
      case STORE:
        put(m, m->globals, m->constants[*next++], top[-1]);
        break;
      case JUMP:
        next += (int8_t)*next + 1;
        break;
      case JUMP_UNLESS:
        next += (--top)->integer ? 1 : (int8_t)*next + 1;
        break;
      case GET:
        top--, top[-1] = find(top[-1].table, *top)->value;
        break;
      case PUT:
        top -= 3, put(m, top->table, top[1], top[2]);
        break;
      case CALL:
        m->top = top -= *next;
        if (top[-1].kind != NATIVE || top[-1].native(m, top, *next++) < 0) fail(m, "a call failed");
        break;
      case CONCATENATE: {
        char both[512];
        int size = describe(top[-2], both, sizeof both / 2);
        size += describe(top[-1], both + size, sizeof both / 2);
        (m->top = --top)[-1] = make_text(m, both, (size_t)size);
        if (m->allocated > 1 << 20 && collect(m)) m->allocated = 0;
        break;
      }
      case DROP:
        top--;
        break;
      case STOP:
        return;
    }
  }
}

int run_file(struct machine* m, const char* path) {
  struct stat status;
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0 || fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) return -errno;
  char* source = calloc((size_t)status.st_size + 1, 1);
  for (ssize_t done = 0, got; source && done < status.st_size; done += got) {
    while ((got = read(file, source + done, (size_t)(status.st_size - done))) < 0 &&
           errno == EINTR) {
    }
    if (got <= 0) break;
  }
  close(file);
  if (setjmp(m->escape) != 0) return fprintf(stderr, "%s: %s\n", path, m->message), 1;
  for (m->cursor = source; accept_word(m, "") && *m->cursor;) statement(m);
  emit(m, STOP);
  run(m);
  free(source);
  return 0;
}
