// Eliminates up to WIDTH columns of a tall matrix, with partial pivoting.
//
// A block, or a cluster of them, takes one matrix, and a thread holds ROWS of its rows. For each
// column, every warp offers its best row in shared memory, and every block its best to the others.
// Rows only trade their `place`, and move once at the end. Each step shifts the columns one register
// to the left, so that the loop stays short enough for the instruction cache.
//
// For LU, the result is L and U. With JORDAN, rows above the pivots are eliminated too, and the result
// is the M of blocked.rs, with the unit triangle of the pivot rows moved out to `lower`.
#include "overlap.cuh"
#include "pivots.cuh"
#include "status.cuh"
#include "window.cuh"

#define HAS_CLUSTERS (__CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201 && MOST_BLOCKS > 1)
#if HAS_CLUSTERS
#include "cluster.cuh"
#endif

struct alignas(16) Candidate {
    PivotKey key;
    int place;
    u32 outcome;
    // The first is replaced by its reciprocal.
    alignas(16) Scalar row[WIDTH];
};

struct Shared {
    Candidate of_warps[2][THREADS / 32];
    // The rows of this block that must move: from where, to where, and their values.
    int moves, sources[2 * WIDTH], targets[2 * WIDTH];
    Scalar moving[2 * WIDTH * WIDTH];
#if HAS_CLUSTERS
    Candidate of_blocks[2][MOST_BLOCKS];
    Mailbox mailboxes[2];
#endif
};

INLINE const Candidate& best_of(const Candidate* candidates, u32 count) {
    u32 lane = threadIdx.x % 32;
    PivotKey key = lane < count ? candidates[lane].key : NO_CANDIDATE;
    return candidates[PivotSearch<32, 32>(key, lane).winner()];
}

// The same shared memory, through an address that the compiler cannot derive. It would otherwise read a
// slow special register to derive the address again at every step.
INLINE Shared& kept_in_register(Shared& shared) {
    u32 address = __shfl_sync(WHOLE_WARP, u32(__cvta_generic_to_shared(&shared)), 0);
    return *static_cast<Shared*>(__cvta_shared_to_generic(address));
}

// Stops the compiler from putting off a value's computation until the branch that uses it.
INLINE void compute_here(Scalar& value) {
    Real re = real_part(value);
    Real im = imaginary_part(value);
#if DOUBLE
    asm volatile("" : "+d"(re), "+d"(im));
#else
    asm volatile("" : "+f"(re), "+f"(im));
#endif
    value = scalar(re, im);
}

struct Panel {
    Shared& shared;
    Scalar* column;
    u64 pitch;
    int first, width, blocks, block;
    // Row r of this thread is `r * spacing` after its first, which `column` points to.
    int spacing;
    u32 outcome;
    // Negative for a row that does not exist.
    int places[ROWS];
    Scalar values[ROWS][WIDTH];
    // A pivot row is scaled only as it is stored.
    Scalar scales[ROWS];
    // Thread k keeps the pivot of step k, which spares the steps a store to global memory.
    int pivot_of_own_step;

    template <int LIVE> INLINE const Candidate& choose(int k) {
        u32 lane = threadIdx.x % 32;
        OwnCandidate own;
        UNROLL for (int r = 0; r < ROWS; r++) own.consider(places[r] >= first + k, values[r][0], r);
        PivotSearch<32, 32> search(own.key(), lane);
        u32 verdict = equals(own.value, 0) ? SINGULAR : is_finite(own.value) ? OK : NOT_FINITE;
        Scalar scale = reciprocal(verdict == OK ? own.value : scalar(1));
        compute_here(scale);
        Candidate& offer = shared.of_warps[k % 2][threadIdx.x / 32];
        bool wins = search.winner() == lane;
        UNROLL for (int r = 0; r < ROWS; r++) {
            if (!wins || own.row != r) continue;
            offer.key = own.key();
            offer.place = places[r];
            offer.outcome = verdict;
            UNROLL for (int c = 0; c < LIVE; c++) offer.row[c] = c == 0 ? scale : values[r][c];
        }
        __syncthreads();
        const Candidate& local = best_of(shared.of_warps[k % 2], blockDim.x / 32);
#if HAS_CLUSTERS
        if (blocks > 1) {
            constexpr int PIECES = 1 + (LIVE * sizeof(Scalar) + 15) / 16;
            Mailbox& mailbox = shared.mailboxes[k % 2];
            uint4* target = reinterpret_cast<uint4*>(&shared.of_blocks[k % 2][block]);
            if (threadIdx.x == 0) mailbox.expect(blocks * PIECES * 16);
            NO_UNROLL for (u32 at = threadIdx.x; at < blocks * PIECES; at += blockDim.x) {
                mailbox.send(at / PIECES, target + at % PIECES, reinterpret_cast<const uint4*>(&local)[at % PIECES]);
            }
            mailbox.wait(k / 2);
            return best_of(shared.of_blocks[k % 2], blocks);
        }
#endif
        return local;
    }

    // One step, on the first LIVE columns.
    template <int LIVE> INLINE void step(int k) {
        const Candidate& pivot = choose<LIVE>(k);
        int place = pivot.place;
        if (outcome == OK) outcome = pivot.outcome;
        Scalar tops[LIVE];
        UNROLL for (int c = 0; c < LIVE; c++) tops[c] = pivot.row[c];
        UNROLL for (int r = 0; r < ROWS; r++) {
            bool is_pivot = places[r] == place, rests = is_pivot || (!JORDAN && places[r] < first + k);
            Scalar value = values[r][0], multiplier = rests ? scalar(0) : value * tops[0];
            UNROLL for (int c = 1; c < LIVE; c++) values[r][c - 1] = minus_product(values[r][c], multiplier, tops[c]);
            if (places[r] >= 0) column[r * spacing] = JORDAN ? (is_pivot ? -tops[0] : multiplier * scales[r]) : rests ? value : multiplier;
            if (is_pivot) scales[r] = tops[0];
            places[r] = is_pivot ? first + k : places[r] == first + k ? place : places[r];
        }
        if (threadIdx.x == k) pivot_of_own_step = place;
        column += pitch;
    }

    // The steps from FIRST on, leaving finished columns out a few at a time.
    template <int FIRST> INLINE void run() {
        constexpr int END = FIRST + WIDTH / STAGES;
        NO_UNROLL for (int k = FIRST; k < min(END, width); k++) step<WIDTH - FIRST>(k);
        if constexpr (END < WIDTH) run<END>();
    }

    INLINE void sync() {
#if HAS_CLUSTERS
        if (blocks > 1) return sync_cluster();
#endif
        __syncthreads();
    }
};

// The windows start at row 0 of the panel's first column, and `lower` at the panel's diagonal.
// A `source` that is not the `target` is left as zeros. With JORDAN, `origins` follows the rows.
KERNEL void __launch_bounds__(THREADS) panel(Window target, Window source, Window lower, int n, int first, int width, int blocks, int* pivots, int* origins, u8* codes) {
    __shared__ Shared storage;
    Shared& shared = kept_in_register(storage);
    await_earlier_kernel();
    u64 matrix = blockIdx.x / blocks;
    target = target.of(matrix), source = source.of(matrix), lower = lower.of(matrix), origins += matrix * n;
    int block = blockIdx.x % blocks, spacing = blocks * blockDim.x, top = (JORDAN ? 0 : first) + block * blockDim.x + threadIdx.x;
    Panel panel = {shared, &target(top, 0), target.pitch, first, width, blocks, block, spacing};
    UNROLL for (int r = 0; r < ROWS; r++) {
        panel.places[r] = top + r * spacing < n ? top + r * spacing : -1;
        panel.scales[r] = scalar(1);
        if (JORDAN && first == 0 && panel.places[r] >= 0) origins[panel.places[r]] = panel.places[r];
    }
    // Columns past the width repeat the last one, and are never stored.
    Scalar* column = &source(top, 0);
    UNROLL for (int c = 0; c < WIDTH; c++) {
        UNROLL for (int r = 0; r < ROWS; r++) {
            if (panel.places[r] >= 0) panel.values[r][c] = column[r * spacing];
        }
        if (c + 1 < width) column += source.pitch;
    }
    if (threadIdx.x == 0) shared.moves = 0;
#if HAS_CLUSTERS
    if (blocks > 1) {
        // An instruction for each: the compiler counts barriers by those, and sanitizers track only that many.
        if (threadIdx.x == 0) shared.mailboxes[0].open(), shared.mailboxes[1].open();
        sync_cluster();
    }
#endif
    NO_UNROLL for (int c = 0; c < width && JORDAN && source.corner != target.corner; c++) {
        UNROLL for (int r = 0; r < ROWS; r++) {
            if (panel.places[r] >= 0) source(top + r * spacing, c) = scalar(0);
        }
    }

    panel.run<0>();
    admit_next_kernel();

    if (threadIdx.x == 0 && block == 0 && panel.outcome != OK) fail(codes + matrix, panel.outcome);
    if (threadIdx.x < width && block == 0) pivots[matrix * n + first + threadIdx.x] = panel.pivot_of_own_step + 1;
    int carried[ROWS];
    UNROLL for (int r = 0; r < ROWS; r++) {
        int place = panel.places[r];
        carried[r] = JORDAN && place >= 0 && place != top + r * spacing ? origins[top + r * spacing] : -1;
        if (place < first || (place == top + r * spacing && !(JORDAN && place < first + width))) continue;
        int move = atomicAdd(&shared.moves, 1);
        shared.sources[move] = top + r * spacing;
        shared.targets[move] = place;
    }
    __syncthreads();
    int count = shared.moves * WIDTH;
    NO_UNROLL for (int start = threadIdx.x; start < count; start += 8 * blockDim.x) {
        Scalar held[8];
        UNROLL for (int pass = 0; pass < 8; pass++) {
            u32 at = min(start + pass * blockDim.x, count - 1);
            held[pass] = target(shared.sources[at / WIDTH], min(at % WIDTH, width - 1));
        }
        UNROLL for (int pass = 0; pass < 8; pass++) {
            if (start + pass * blockDim.x < count) shared.moving[start + pass * blockDim.x] = held[pass];
        }
    }
    panel.sync();
    UNROLL for (int r = 0; r < ROWS; r++) {
        if (carried[r] >= 0) origins[panel.places[r]] = carried[r];
    }
    NO_UNROLL for (u32 at = threadIdx.x; at < count; at += blockDim.x) {
        int place = shared.targets[at / WIDTH], c = at % WIDTH;
        bool is_lower = JORDAN && place < first + width && c < place - first;
        if (is_lower) lower(place - first, c) = shared.moving[at];
        if (c < width) target(place, c) = is_lower ? scalar(0) : shared.moving[at];
    }
}
