// cuBLAS, cuSOLVER and cuRAND for the fake driver: handles, and which memory each routine touches.

#define HANDLE_BYTES (64l << 20)

// This is the status with which cuBLAS reports a failed allocation.
enum { ALLOC_FAILED = 3 };

static int has_room(size_t bytes);

static int create_handle(Object** handle) {
    if (!has_room(HANDLE_BYTES)) {
        return ALLOC_FAILED;
    }
    *handle = create(HANDLE, current_device());
    return SUCCESS;
}

static int destroy_handle(Object* handle) {
    REQUIRE(has_seen(&host, &handle->clock), "a handle is destroyed while it works");
    return destroy(handle, HANDLE);
}

// `pointers` has a bit for each argument that is device memory.
static int routine(uintptr_t* arguments, unsigned pointers) {
    Object* handle = checked((Object*)arguments[0], HANDLE);
    Object* stream = advance(handle->stream);
    REQUIRE(has_seen(&stream->clock, &handle->clock), "a handle works on two streams at once");
    handle->clock = stream->clock;
    for (int at = 0; pointers >> at; at++) {
        if (pointers >> at & 1) {
            touch(stream, arguments[at], 0);
        }
    }
    return SUCCESS;
}

#define HANDLES(create, destroy, set_stream)                                                                 \
    int create(Object** handle) {                                                                            \
        FALLIBLE;                                                                                            \
        return create_handle(handle);                                                                        \
    }                                                                                                        \
    int destroy(Object* handle) {                                                                            \
        ENTER;                                                                                               \
        return destroy_handle(handle);                                                                       \
    }                                                                                                        \
    int set_stream(Object* handle, Object* stream) {                                                         \
        FALLIBLE;                                                                                            \
        checked(handle, HANDLE)->stream = stream;                                                            \
        return SUCCESS;                                                                                      \
    }
#define SETTER(name)                                                                                         \
    int name(void) {                                                                                         \
        FALLIBLE;                                                                                            \
        return SUCCESS;                                                                                      \
    }
// A routine of any signature is taken as so many machine words.
#define W uintptr_t
#define WORDS W a, W b, W c, W d, W e, W f, W g, W h, W i, W j, W k, W l, W m, W n, W o, W p, W q, W r, W s
#define ROUTINE(name, pointers)                                                                              \
    int name(WORDS) {                                                                                        \
        FALLIBLE;                                                                                            \
        return routine((W[]){a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s}, pointers);            \
    }

HANDLES(cublasCreate_v2, cublasDestroy_v2, cublasSetStream_v2)
HANDLES(cusolverDnCreate, cusolverDnDestroy, cusolverDnSetStream)
HANDLES(curandCreateGenerator, curandDestroyGenerator, curandSetStream)
SETTER(cublasSetPointerMode_v2)
SETTER(cublasSetMathMode)
SETTER(cusolverDnCreateParams)
SETTER(curandSetPseudoRandomGeneratorSeed)
SETTER(curandGenerateSeeds)
ROUTINE(cusolverDnXgetrf, 1 << 5 | 1 << 7 | 1 << 9 | 1 << 13)
ROUTINE(cusolverDnXgetrs, 1 << 6 | 1 << 8 | 1 << 10 | 1 << 12)
ROUTINE(cusolverDnXpotrf, 1 << 5 | 1 << 8 | 1 << 12)
ROUTINE(cusolverDnXgeqrf, 1 << 5 | 1 << 8 | 1 << 10 | 1 << 14)
ROUTINE(cusolverDnSormqr, 1 << 6 | 1 << 8 | 1 << 9 | 1 << 11 | 1 << 13)
ROUTINE(cusolverDnXsyevBatched, 1 << 6 | 1 << 9 | 1 << 11 | 1 << 15)
ROUTINE(cusolverDnSpotrfBatched, 1 << 3 | 1 << 5)
ROUTINE(cublasSgetrfBatched, 1 << 2 | 1 << 4 | 1 << 5)
ROUTINE(cublasSgetriBatched, 1 << 2 | 1 << 4 | 1 << 5 | 1 << 7)
ROUTINE(cublasSgetrsBatched, 1 << 4 | 1 << 6 | 1 << 7)
ROUTINE(cublasStrsm_v2_64, 1 << 8 | 1 << 10)
ROUTINE(cublasStrsmBatched, 1 << 8 | 1 << 10)
ROUTINE(cublasGemmEx_64, 1 << 7 | 1 << 10 | 1 << 14)
ROUTINE(cublasGemmStridedBatchedEx_64, 1 << 7 | 1 << 11 | 1 << 16)
ROUTINE(curandGenerateNormal, 1 << 1)

int curandGetVersion(int* version) {
    *version = 10400;
    return SUCCESS;
}

int cusolverDnXgetrf_bufferSize(W a, W b, W c, W d, W e, W f, W g, W h, size_t* device, size_t* on_host) {
    FALLIBLE;
    *device = 1024;
    *on_host = 64;
    return SUCCESS;
}

int cusolverDnXpotrf_bufferSize(W a, W b, W c, W d, W e, W f, W g, W h, size_t* device, size_t* on_host) {
    FALLIBLE;
    *device = 1024;
    *on_host = 0;
    return SUCCESS;
}

int cusolverDnXgeqrf_bufferSize(W a, W b, W c, W d, W e, W f, W g, W h, W i, W j, size_t* device,
                                size_t* on_host) {
    FALLIBLE;
    *device = 1024;
    *on_host = 0;
    return SUCCESS;
}

int cusolverDnSormqr_bufferSize(W a, W b, W c, W d, W e, W f, W g, W h, W i, W j, W k, int* elements) {
    FALLIBLE;
    *elements = 256;
    return SUCCESS;
}

int cusolverDnXsyevBatched_bufferSize(W a, W b, W c, W d, W e, W f, W g, W h, W i, W j, W k, size_t* device,
                                      size_t* on_host) {
    FALLIBLE;
    *device = 1024;
    *on_host = 64;
    return SUCCESS;
}
