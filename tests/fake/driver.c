// A CUDA driver with two cards of 1 GiB that keeps books, copies memory, and runs no kernel.
#include "ledger.h"
#include "libraries.h"

#define CARD_BYTES (1l << 30)

// These are the values of CUdevice_attribute and CUmemPool_attribute.
enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, MOST_SHARED_MEMORY = 97 };

enum { RELEASE_THRESHOLD = 4 };

static Object* contexts[2];
static long retains[2];
// What the driver has given out, and how much of that a pool holds unused.
static size_t reserved[2], cached[2], threshold[2];

static int has_room(size_t bytes) { return reserved[current_device()] + bytes <= CARD_BYTES; }

static void trim(int device, size_t keep) {
    size_t excess = reserved[device] > keep ? reserved[device] - keep : 0;
    if (excess > cached[device]) {
        excess = cached[device];
    }
    reserved[device] -= excess;
    cached[device] -= excess;
}

static int host_waits_for(const Clock* clock) {
    merge(&host, clock);
    trim(current_device(), threshold[current_device()]);
    return SUCCESS;
}

int cuInit(unsigned flags) {
    FALLIBLE;
    return variable("FAKE_INIT_STATUS", SUCCESS);
}

int cuDriverGetVersion(int* version) {
    ENTER;
    *version = variable("FAKE_VERSION", 13000);
    return SUCCESS;
}

int cuDeviceGetCount(int* count) {
    FALLIBLE;
    *count = 2;
    return SUCCESS;
}

int cuDeviceGet(int* device, int ordinal) {
    FALLIBLE;
    *device = ordinal;
    return ordinal == 0 || ordinal == 1 ? SUCCESS : INVALID_DEVICE;
}

int cuDeviceGetName(char* name, int room, int device) {
    FALLIBLE;
    snprintf(name, room, "Fake %d", device);
    return SUCCESS;
}

int cuDeviceTotalMem_v2(size_t* bytes, int device) {
    FALLIBLE;
    *bytes = CARD_BYTES;
    return SUCCESS;
}

// The capability is newer than any compiler, so modules arrive as PTX, which shows their parameters.
int cuDeviceGetAttribute(int* value, int attribute, int device) {
    FALLIBLE;
    switch (attribute) {
    case CAPABILITY_MAJOR:
        *value = getenv("FAKE_IS_VOLTA") ? 7 : 99;
        break;
    case CAPABILITY_MINOR:
        *value = 0;
        break;
    case MOST_SHARED_MEMORY:
        *value = 64 << 10;
        break;
    default:
        *value = 4;
    }
    return SUCCESS;
}

int cuDevicePrimaryCtxRetain(Object** context, int device) {
    FALLIBLE;
    if (retains[device] == 0) {
        contexts[device] = create(CONTEXT, device);
    }
    retains[device]++;
    *context = contexts[device];
    return SUCCESS;
}

int cuDevicePrimaryCtxRelease_v2(int device) {
    ENTER;
    REQUIRE(retains[device] > 0, "a context is released too often");
    retains[device]--;
    if (retains[device] == 0) {
        contexts[device]->is_alive = 0;
        alive[CONTEXT]--;
    }
    return SUCCESS;
}

int cuCtxGetCurrent(Object** context) {
    *context = depth ? context_stack[depth - 1] : 0;
    return SUCCESS;
}

int cuCtxPushCurrent_v2(Object* context) {
    context_stack[depth++] = context;
    return SUCCESS;
}

int cuCtxPopCurrent_v2(Object** context) {
    *context = context_stack[--depth];
    return SUCCESS;
}

int cuCtxSynchronize(void) {
    ENTER;
    return lost_with ? lost_with : host_waits_for(&ticks);
}

int cuStreamCreateWithPriority(Object** stream, unsigned flags, int priority) {
    FALLIBLE;
    static int next_slot;
    *stream = create(STREAM, current_device());
    (*stream)->slot = next_slot++ % SLOTS;
    return SUCCESS;
}

int cuStreamDestroy_v2(Object* stream) {
    ENTER;
    return destroy(stream, STREAM);
}

int cuStreamSynchronize(Object* stream) {
    FALLIBLE;
    return host_waits_for(&checked(stream, STREAM)->clock);
}

int cuStreamWaitEvent(Object* stream, Object* event, unsigned flags) {
    FALLIBLE;
    REQUIRE(event->is_alive, "the event is dead");
    if (!variable("FAKE_IGNORES_FENCES", 0)) {
        merge(&checked(stream, STREAM)->clock, &event->clock);
    }
    return SUCCESS;
}

int cuEventCreate(Object** event, unsigned flags) {
    FALLIBLE;
    *event = create(EVENT, current_device());
    return SUCCESS;
}

int cuEventDestroy_v2(Object* event) {
    ENTER;
    return destroy(event, EVENT);
}

int cuEventRecord(Object* event, Object* stream) {
    FALLIBLE;
    checked(event, EVENT)->clock = checked(stream, STREAM)->clock;
    return SUCCESS;
}

int cuEventSynchronize(Object* event) {
    FALLIBLE;
    return host_waits_for(&checked(event, EVENT)->clock);
}

int cuEventQuery(Object* event) {
    FALLIBLE;
    return has_seen(&host, &checked(event, EVENT)->clock) ? SUCCESS : NOT_READY;
}

int cuEventElapsedTime(float* milliseconds, Object* start, Object* end) {
    FALLIBLE;
    *milliseconds = 1;
    return SUCCESS;
}

int cuMemPoolCreate(Object** pool, void* properties) {
    FALLIBLE;
    *pool = create(POOL, current_device());
    return SUCCESS;
}

int cuMemPoolDestroy(Object* pool) {
    ENTER;
    trim(pool->device, 0);
    return destroy(pool, POOL);
}

int cuMemPoolSetAttribute(Object* pool, int attribute, size_t* bytes) {
    FALLIBLE;
    if (attribute == RELEASE_THRESHOLD) {
        threshold[checked(pool, POOL)->device] = *bytes;
    }
    return SUCCESS;
}

int cuMemPoolGetAttribute(Object* pool, int attribute, size_t* bytes) {
    FALLIBLE;
    *bytes = reserved[checked(pool, POOL)->device];
    return SUCCESS;
}

int cuMemPoolTrimTo(Object* pool, size_t keep) {
    FALLIBLE;
    trim(checked(pool, POOL)->device, keep);
    return SUCCESS;
}

int cuMemGetInfo_v2(size_t* free, size_t* total) {
    FALLIBLE;
    *total = CARD_BYTES;
    *free = variable("FAKE_REPORTS_FREE", CARD_BYTES - reserved[current_device()]);
    return SUCCESS;
}

// Cached memory serves only a request that it covers alone, as in a fragmented pool.
static int take_memory(uintptr_t* address, size_t bytes, Object* stream) {
    int device = current_device();
    if (stream && cached[device] >= bytes) {
        cached[device] -= bytes;
    } else if (has_room(bytes + variable("FAKE_OTHERS_HOLD", 0))) {
        reserved[device] += bytes;
    } else {
        return OUT_OF_MEMORY;
    }
    *address = allocate(MEMORY, bytes, stream)->address;
    return SUCCESS;
}

int cuMemAllocFromPoolAsync(uintptr_t* address, size_t bytes, Object* pool, Object* stream) {
    FALLIBLE;
    checked(pool, POOL);
    return take_memory(address, bytes, stream);
}

int cuMemAlloc_v2(uintptr_t* address, size_t bytes) {
    FALLIBLE;
    return take_memory(address, bytes, 0);
}

int cuMemAllocManaged(uintptr_t* address, size_t bytes, unsigned flags) {
    FALLIBLE;
    REQUIRE(has_room(bytes), "managed memory is oversubscribed");
    return take_memory(address, bytes, 0);
}

int cuMemFreeAsync(uintptr_t address, Object* stream) {
    ENTER;
    if (!variable("FAKE_IGNORES_FREES", 0)) {
        cached[current_device()] += release(MEMORY, address, &advance(stream)->clock)->bytes;
    }
    return SUCCESS;
}

int cuMemFree_v2(uintptr_t address) {
    ENTER;
    reserved[current_device()] -= release(MEMORY, address, &host)->bytes;
    return SUCCESS;
}

int cuMemHostAlloc(uintptr_t* address, size_t bytes, unsigned flags) {
    FALLIBLE;
    *address = allocate(PINNED, bytes, 0)->address;
    return SUCCESS;
}

int cuMemFreeHost(uintptr_t address) {
    ENTER;
    release(PINNED, address, &host);
    return SUCCESS;
}

int cuMemHostGetDevicePointer_v2(uintptr_t* device, uintptr_t address, unsigned flags) {
    FALLIBLE;
    *device = address;
    return SUCCESS;
}

int cuPointerGetAttributes(unsigned count, int* attributes, unsigned** values, uintptr_t address) {
    FALLIBLE;
    *values[0] = holder_of(address) != 0;
    return SUCCESS;
}

static int copy(void* target, void* source, size_t bytes, Object* stream) {
    touch(advance(stream), (uintptr_t)target, bytes);
    touch(stream, (uintptr_t)source, bytes);
    memcpy(target, source, bytes);
    return SUCCESS;
}

int cuMemcpyHtoDAsync_v2(void* target, void* source, size_t bytes, Object* stream) {
    FALLIBLE;
    return copy(target, source, bytes, stream);
}

int cuMemcpyDtoHAsync_v2(void* target, void* source, size_t bytes, Object* stream) {
    FALLIBLE;
    return copy(target, source, bytes, stream);
}

int cuMemcpyDtoDAsync_v2(void* target, void* source, size_t bytes, Object* stream) {
    FALLIBLE;
    return copy(target, source, bytes, stream);
}

int cuMemcpyPeerAsync(void* target, Object* to, void* source, Object* from, size_t bytes, Object* stream) {
    FALLIBLE;
    return copy(target, source, bytes, stream);
}

int cuMemsetD8Async(uintptr_t address, unsigned char value, size_t bytes, Object* stream) {
    FALLIBLE;
    touch(advance(stream), address, bytes);
    // New memory is zeros already, and untouched pages cost nothing.
    if (value || bytes < 1 << 20) {
        memset((void*)address, value, bytes);
    }
    return SUCCESS;
}

typedef struct {
    Object* module;
    size_t count, sizes[32];
} Function;

// Where a kernel's declaration starts, or null if the PTX has no such kernel.
static char* find_entry(const char* ptx, const char* name) {
    char heading[256];
    snprintf(heading, sizeof heading, ".entry %s(", name);
    return strstr(ptx, heading);
}

// Whether this environment variable names one of the kernels in the PTX.
static int is_named_by(const char* variable, const char* ptx) {
    return getenv(variable) && find_entry(ptx, getenv(variable));
}

int cuModuleLoadDataEx(Object** module, const char* ptx) {
    FALLIBLE;
    if (is_named_by("FAKE_REFUSES_TO_LOAD", ptx)) {
        return INVALID_PTX;
    }
    *module = create(MODULE, current_device());
    (*module)->text = strdup(ptx);
    return SUCCESS;
}

int cuModuleUnload(Object* module) {
    ENTER;
    REQUIRE(has_seen(&host, &module->clock), "a module is unloaded while it runs");
    free(module->text);
    return destroy(module, MODULE);
}

int cuModuleGetFunction(Function** function, Object* module, const char* name) {
    FALLIBLE;
    char* at = find_entry(checked(module, MODULE)->text, name);
    if (!at) {
        return NOT_FOUND;
    }
    *function = calloc(1, sizeof(Function));
    (*function)->module = module;
    for (char* end = strchr(at, ')'); (at = strstr(at + 1, ".param ")) && at < end;) {
        size_t bits = 0, elements = 1;
        if (sscanf(at, ".param .align %*d .b%zu %*[^[][%zu]", &bits, &elements) != 2) {
            sscanf(at, ".param .%*c%zu", &bits);
        }
        (*function)->sizes[(*function)->count++] = bits / 8 * elements;
    }
    return SUCCESS;
}

int cuFuncGetAttribute(int* value) {
    FALLIBLE;
    *value = 0;
    return SUCCESS;
}

int cuFuncSetAttribute(void) {
    FALLIBLE;
    return SUCCESS;
}

int cuOccupancyMaxPotentialClusterSize(int* blocks) {
    FALLIBLE;
    *blocks = 1;
    return SUCCESS;
}

int cuFuncGetParamInfo(Function* function, size_t index, size_t* offset, size_t* size) {
    FALLIBLE;
    if (index >= function->count) {
        return INVALID_VALUE;
    }
    *size = function->sizes[index];
    return SUCCESS;
}

// Any word of an argument that points into an allocation counts as a use of it.
int cuLaunchKernel(Function* function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
                   unsigned deep, unsigned shared, Object* stream, uintptr_t** arguments) {
    FALLIBLE;
    if (is_named_by("FAKE_REFUSES_TO_LAUNCH", checked(function->module, MODULE)->text)) {
        return LAUNCH_OUT_OF_RESOURCES;
    }
    merge(&checked(function->module, MODULE)->clock, &advance(stream)->clock);
    for (size_t index = 0; index < function->count; index++) {
        for (size_t word = 0; word < function->sizes[index] / 8; word++) {
            touch(stream, arguments[index][word], 0);
        }
    }
    return SUCCESS;
}

typedef struct {
    unsigned extents[7];
    Object* stream;
} Launch;

int cuLaunchKernelEx(Launch* launch, Function* function, uintptr_t** arguments) {
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, launch->stream, arguments);
}
