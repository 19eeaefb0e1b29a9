// A CUDA driver with two cards of 1 GiB that keeps books, copies memory, and runs no kernel.
#include "ledger.h"
#include "libraries.h"

#define CARD_BYTES (1l << 30)

static Object* contexts[2];
static long retains[2];
// What the driver has given out, and how much of that a pool holds unused.
static size_t reserved[2], cached[2], threshold[2];

static int has_room(size_t bytes) { return reserved[current_device()] + bytes <= CARD_BYTES; }

static void trim(int device, size_t keep) {
    size_t excess = reserved[device] > keep ? reserved[device] - keep : 0;
    if (excess > cached[device]) excess = cached[device];
    reserved[device] -= excess, cached[device] -= excess;
}

static int host_waits_for(const Clock* clock) {
    merge(&host, clock);
    trim(current_device(), threshold[current_device()]);
    return SUCCESS;
}

int cuInit(unsigned flags) { FALLIBLE; return variable("FAKE_INIT_STATUS", SUCCESS); }
int cuDriverGetVersion(int* version) { ENTER; return *version = variable("FAKE_VERSION", 13000), SUCCESS; }
int cuDeviceGetCount(int* count) { FALLIBLE; return *count = 2, SUCCESS; }
int cuDeviceGet(int* device, int ordinal) { FALLIBLE; return *device = ordinal, ordinal == 0 || ordinal == 1 ? SUCCESS : 101; }
int cuDeviceGetName(char* name, int room, int device) { FALLIBLE; return snprintf(name, room, "Fake %d", device), SUCCESS; }
int cuDeviceTotalMem_v2(size_t* bytes, int device) { FALLIBLE; return *bytes = CARD_BYTES, SUCCESS; }

// The capability is newer than any compiler, so modules arrive as PTX, which shows their parameters.
int cuDeviceGetAttribute(int* value, int attribute, int device) {
    FALLIBLE;
    return *value = attribute == 75 ? 99 : attribute == 76 ? 0 : attribute == 97 ? 64 << 10 : 4, SUCCESS;
}

int cuDevicePrimaryCtxRetain(Object** context, int device) {
    FALLIBLE;
    if (!retains[device]++) contexts[device] = create(CONTEXT, device);
    return *context = contexts[device], SUCCESS;
}

int cuDevicePrimaryCtxRelease_v2(int device) {
    ENTER;
    REQUIRE(retains[device] > 0, "a context is released too often");
    if (!--retains[device]) contexts[device]->is_alive = 0, alive[CONTEXT]--;
    return SUCCESS;
}

int cuCtxGetCurrent(Object** context) { return *context = depth ? context_stack[depth - 1] : 0, SUCCESS; }
int cuCtxPushCurrent_v2(Object* context) { return context_stack[depth++] = context, SUCCESS; }
int cuCtxPopCurrent_v2(Object** context) { return *context = context_stack[--depth], SUCCESS; }
int cuCtxSynchronize(void) { ENTER; return lost_with ? lost_with : host_waits_for(&ticks); }

int cuStreamCreateWithPriority(Object** stream, unsigned flags, int priority) {
    FALLIBLE;
    static int next_slot;
    return *stream = create(STREAM, current_device()), (*stream)->slot = next_slot++ % SLOTS, SUCCESS;
}

int cuStreamDestroy_v2(Object* stream) { ENTER; return destroy(stream, STREAM); }
int cuStreamSynchronize(Object* stream) { FALLIBLE; return host_waits_for(&checked(stream, STREAM)->clock); }

int cuStreamWaitEvent(Object* stream, Object* event, unsigned flags) {
    FALLIBLE;
    REQUIRE(event->is_alive, "the event is dead");
    if (!variable("FAKE_IGNORES_FENCES", 0)) merge(&checked(stream, STREAM)->clock, &event->clock);
    return SUCCESS;
}

int cuEventCreate(Object** event, unsigned flags) { FALLIBLE; return *event = create(EVENT, current_device()), SUCCESS; }
int cuEventDestroy_v2(Object* event) { ENTER; return destroy(event, EVENT); }
int cuEventRecord(Object* event, Object* stream) { FALLIBLE; return checked(event, EVENT)->clock = checked(stream, STREAM)->clock, SUCCESS; }
int cuEventSynchronize(Object* event) { FALLIBLE; return host_waits_for(&checked(event, EVENT)->clock); }
int cuEventQuery(Object* event) { FALLIBLE; return has_seen(&host, &checked(event, EVENT)->clock) ? SUCCESS : 600; }
int cuEventElapsedTime(float* milliseconds, Object* start, Object* end) { FALLIBLE; return *milliseconds = 1, SUCCESS; }

int cuMemPoolCreate(Object** pool, void* properties) { FALLIBLE; return *pool = create(POOL, current_device()), SUCCESS; }
int cuMemPoolDestroy(Object* pool) { ENTER; return trim(pool->device, 0), destroy(pool, POOL); }
int cuMemPoolSetAttribute(Object* pool, int attribute, size_t* bytes) { FALLIBLE; return attribute == 4 ? threshold[checked(pool, POOL)->device] = *bytes : 0, SUCCESS; }
int cuMemPoolGetAttribute(Object* pool, int attribute, size_t* bytes) { FALLIBLE; return *bytes = reserved[checked(pool, POOL)->device], SUCCESS; }
int cuMemPoolTrimTo(Object* pool, size_t keep) { FALLIBLE; return trim(checked(pool, POOL)->device, keep), SUCCESS; }
int cuMemGetInfo_v2(size_t* free, size_t* total) { FALLIBLE; return *free = variable("FAKE_REPORTS_FREE", (*total = CARD_BYTES) - reserved[current_device()]), SUCCESS; }

// Cached memory serves only a request that it covers alone, as in a fragmented pool.
static int take_memory(uintptr_t* address, size_t bytes, Object* stream) {
    int device = current_device();
    if (stream && cached[device] >= bytes) cached[device] -= bytes;
    else if (has_room(bytes + variable("FAKE_OTHERS_HOLD", 0))) reserved[device] += bytes;
    else return OUT_OF_MEMORY;
    return *address = allocate(MEMORY, bytes, stream)->address, SUCCESS;
}

int cuMemAllocFromPoolAsync(uintptr_t* address, size_t bytes, Object* pool, Object* stream) { FALLIBLE; return checked(pool, POOL), take_memory(address, bytes, stream); }
int cuMemAlloc_v2(uintptr_t* address, size_t bytes) { FALLIBLE; return take_memory(address, bytes, 0); }

int cuMemAllocManaged(uintptr_t* address, size_t bytes, unsigned flags) {
    FALLIBLE;
    REQUIRE(has_room(bytes), "managed memory is oversubscribed");
    return take_memory(address, bytes, 0);
}

int cuMemFreeAsync(uintptr_t address, Object* stream) {
    ENTER;
    if (!variable("FAKE_IGNORES_FREES", 0)) cached[current_device()] += release(MEMORY, address, &advance(stream)->clock)->bytes;
    return SUCCESS;
}

int cuMemFree_v2(uintptr_t address) { ENTER; return reserved[current_device()] -= release(MEMORY, address, &host)->bytes, SUCCESS; }
int cuMemHostAlloc(uintptr_t* address, size_t bytes, unsigned flags) { FALLIBLE; return *address = allocate(PINNED, bytes, 0)->address, SUCCESS; }
int cuMemFreeHost(uintptr_t address) { ENTER; return release(PINNED, address, &host), SUCCESS; }
int cuMemHostGetDevicePointer_v2(uintptr_t* device, uintptr_t address, unsigned flags) { FALLIBLE; return *device = address, SUCCESS; }
int cuPointerGetAttributes(unsigned count, int* attributes, unsigned** values, uintptr_t address) { FALLIBLE; return *values[0] = holder_of(address) != 0, SUCCESS; }

static int copy(void* target, void* source, size_t bytes, Object* stream) {
    touch(advance(stream), (uintptr_t)target, bytes), touch(stream, (uintptr_t)source, bytes);
    return memcpy(target, source, bytes), SUCCESS;
}

int cuMemcpyHtoDAsync_v2(void* target, void* source, size_t bytes, Object* stream) { FALLIBLE; return copy(target, source, bytes, stream); }
int cuMemcpyDtoHAsync_v2(void* target, void* source, size_t bytes, Object* stream) { FALLIBLE; return copy(target, source, bytes, stream); }
int cuMemcpyDtoDAsync_v2(void* target, void* source, size_t bytes, Object* stream) { FALLIBLE; return copy(target, source, bytes, stream); }
int cuMemcpyPeerAsync(void* target, Object* to, void* source, Object* from, size_t bytes, Object* stream) { FALLIBLE; return copy(target, source, bytes, stream); }

int cuMemsetD8Async(uintptr_t address, unsigned char value, size_t bytes, Object* stream) {
    FALLIBLE;
    touch(advance(stream), address, bytes);
    // New memory is zeros already, and untouched pages cost nothing.
    if (value || bytes < 1 << 20) memset((void*)address, value, bytes);
    return SUCCESS;
}

typedef struct { Object* module; size_t count, sizes[32]; } Function;

int cuModuleLoadDataEx(Object** module, const char* ptx) { FALLIBLE; return *module = create(MODULE, current_device()), (*module)->text = strdup(ptx), SUCCESS; }

int cuModuleUnload(Object* module) {
    ENTER;
    REQUIRE(has_seen(&host, &module->clock), "a module is unloaded while it runs");
    return free(module->text), destroy(module, MODULE);
}

int cuModuleGetFunction(Function** function, Object* module, const char* name) {
    FALLIBLE;
    char heading[256];
    snprintf(heading, sizeof heading, ".entry %s(", name);
    char* at = strstr(checked(module, MODULE)->text, heading);
    if (!at) return 500;
    *function = calloc(1, sizeof(Function)), (*function)->module = module;
    for (char* end = strchr(at, ')'); (at = strstr(at + 1, ".param ")) && at < end;) {
        size_t bits = 0, elements = 1;
        if (sscanf(at, ".param .align %*d .b%zu %*[^[][%zu]", &bits, &elements) != 2) sscanf(at, ".param .%*c%zu", &bits);
        (*function)->sizes[(*function)->count++] = bits / 8 * elements;
    }
    return SUCCESS;
}

int cuFuncGetAttribute(int* value) { FALLIBLE; return *value = 0, SUCCESS; }
int cuFuncSetAttribute(void) { FALLIBLE; return SUCCESS; }
int cuOccupancyMaxPotentialClusterSize(int* blocks) { FALLIBLE; return *blocks = 1, SUCCESS; }

int cuFuncGetParamInfo(Function* function, size_t index, size_t* offset, size_t* size) {
    FALLIBLE;
    return index < function->count ? (*size = function->sizes[index], SUCCESS) : INVALID_VALUE;
}

// Any word of an argument that points into an allocation counts as a use of it.
int cuLaunchKernel(Function* function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned deep, unsigned shared, Object* stream, uintptr_t** arguments) {
    FALLIBLE;
    merge(&checked(function->module, MODULE)->clock, &advance(stream)->clock);
    for (size_t index = 0; index < function->count; index++) {
        for (size_t word = 0; word < function->sizes[index] / 8; word++) touch(stream, arguments[index][word], 0);
    }
    return SUCCESS;
}

typedef struct { unsigned extents[7]; Object* stream; } Launch;

int cuLaunchKernelEx(Launch* launch, Function* function, uintptr_t** arguments) {
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, launch->stream, arguments);
}
