// The fake driver's books: what is alive, and what is ordered before what. A breach aborts.
// Order is kept in vector clocks, with one entry for each stream's slot.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SLOTS 64
#define REQUIRE(holds, ...)                                                                                  \
    do {                                                                                                     \
        if (!(holds)) {                                                                                      \
            fprintf(stderr, "fake driver: " __VA_ARGS__);                                                    \
            fprintf(stderr, ", in %s\n", current_call);                                                      \
            abort();                                                                                         \
        }                                                                                                    \
    } while (0)

// These are the values of CUresult.
enum {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    INVALID_DEVICE = 101,
    INVALID_PTX = 218,
    NOT_FOUND = 500,
    NOT_READY = 600,
    LAUNCH_OUT_OF_RESOURCES = 701,
    UNKNOWN = 999,
};

enum Kind { CONTEXT, STREAM, EVENT, POOL, MODULE, HANDLE, MEMORY, PINNED, KINDS };

typedef struct {
    uint32_t at[SLOTS];
} Clock;

// Objects are never freed, so that a later use is noticed.
typedef struct Object {
    enum Kind kind;
    int is_alive, device, slot;
    // What a stream has waited for, what an event stands for, or the last uses of anything else.
    Clock clock;
    uint32_t born_at;
    struct Object* stream;
    uintptr_t address;
    size_t bytes;
    char* text;
} Object;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char* current_call;
static long alive[KINDS], calls_until_failure, failure_code, lost_with;

static struct {
    const char* name;
    long count;
} counts[256];

static Clock host, ticks;
static __thread Object* context_stack[16];
static __thread int depth;
static Object* allocations[1 << 20];
static size_t allocation_count;

static long* counter(const char* name) {
    int at = 0;
    while (counts[at].name && strcmp(counts[at].name, name)) {
        at++;
    }
    if (!counts[at].name) {
        counts[at].name = strdup(name);
    }
    return &counts[at].count;
}

static int is_due_to_fail(void) {
    if (calls_until_failure == 0) {
        return 0;
    }
    calls_until_failure--;
    return calls_until_failure == 0;
}

// Any failure but UNKNOWN is fatal, so every later call repeats it.
static int injected_failure(void) {
    if (failure_code != UNKNOWN) {
        lost_with = failure_code;
    }
    return failure_code;
}

static void unlock(int* unused) { pthread_mutex_unlock(&lock); }

// Starts a call: it holds the lock until the call returns, and counts the call.
#define ENTER                                                                                                \
    __attribute__((cleanup(unlock))) int guard = pthread_mutex_lock(&lock);                                  \
    ++*counter(current_call = __func__)
// A call that may be made to fail. Calls that free never are, since that could only leak.
#define FALLIBLE                                                                                             \
    ENTER;                                                                                                   \
    if (lost_with) return lost_with;                                                                         \
    if (is_due_to_fail()) return injected_failure()

// The tests call these to inject failures and to read the books.
void fake_fail(long call, long code) {
    ENTER;
    calls_until_failure = call;
    failure_code = code;
}

long fake_calls_until_failure(void) {
    ENTER;
    return calls_until_failure;
}

long fake_count(const char* name) {
    ENTER;
    return *counter(name);
}

long fake_alive(int kind) {
    ENTER;
    return alive[kind];
}

// The number in an environment variable.
static long variable(const char* name, long otherwise) {
    return getenv(name) ? atol(getenv(name)) : otherwise;
}

static int current_device(void) {
    REQUIRE(depth > 0 && context_stack[depth - 1]->is_alive, "no context is current");
    return context_stack[depth - 1]->device;
}

static Object* create(enum Kind kind, int device) {
    Object* object = calloc(1, sizeof(Object));
    *object = (Object){.kind = kind, .is_alive = 1, .device = device};
    alive[kind]++;
    return object;
}

static Object* checked(Object* object, enum Kind kind) {
    REQUIRE(object && object->kind == kind && object->is_alive, "an object of kind %d is dead", kind);
    REQUIRE(object->device == current_device(), "the wrong context is current");
    return object;
}

static int destroy(Object* object, enum Kind kind) {
    checked(object, kind)->is_alive = 0;
    alive[kind]--;
    return SUCCESS;
}

static void merge(Clock* into, const Clock* from) {
    for (int slot = 0; slot < SLOTS; slot++) {
        if (from->at[slot] > into->at[slot]) {
            into->at[slot] = from->at[slot];
        }
    }
}

static int has_seen(const Clock* later, const Clock* earlier) {
    for (int slot = 0; slot < SLOTS; slot++) {
        if (earlier->at[slot] > later->at[slot]) {
            return 0;
        }
    }
    return 1;
}

// Puts one piece of work on the stream.
static Object* advance(Object* stream) {
    merge(&checked(stream, STREAM)->clock, &host);
    stream->clock.at[stream->slot] = ++ticks.at[stream->slot];
    return stream;
}

// Addresses only grow, so none is given out twice.
static Object* allocate(enum Kind kind, size_t bytes, Object* stream) {
    static char* next;
    if (!next) {
        next =
            mmap(0, 1ull << 40, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    }
    Object* memory = create(kind, current_device());
    allocations[allocation_count++] = memory;
    memory->address = (uintptr_t)next;
    memory->bytes = bytes;
    next += (bytes / 256 + 1) * 256;
    if (stream) {
        memory->slot = stream->slot;
        memory->born_at = advance(stream)->clock.at[stream->slot];
    }
    return memory;
}

// The allocation that contains `address`, if any. The allocations are sorted by address.
static Object* holder_of(uintptr_t address) {
    size_t low = 0, high = allocation_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (allocations[middle]->address <= address) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return high && address - allocations[low]->address < allocations[low]->bytes ? allocations[low] : 0;
}

// Notes that the stream's last work touches `address`, if that is ours.
static void touch(Object* stream, uintptr_t address, size_t bytes) {
    Object* memory = holder_of(address);
    if (!memory) {
        return;
    }
    REQUIRE(memory->is_alive, "memory is used after its free");
    REQUIRE(address + bytes <= memory->address + memory->bytes, "an access passes the end of its memory");
    REQUIRE(stream->clock.at[memory->slot] >= memory->born_at, "a use is not ordered after its allocation");
    memory->clock.at[stream->slot] = stream->clock.at[stream->slot];
}

static Object* release(enum Kind kind, uintptr_t address, const Clock* when) {
    Object* memory = holder_of(address);
    REQUIRE(memory && memory->address == address, "an unknown address is freed");
    destroy(memory, kind);
    REQUIRE(has_seen(when, &memory->clock), "a use is not ordered before its free");
    return memory;
}
