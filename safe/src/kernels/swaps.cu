// The row swaps of a blocked elimination, and the column swaps that end an inversion.
#include "pivots.cuh"
#include "status.cuh"
#include "window.cuh"

enum Role : u32 {
    // The pivot rows go to `left` and `right`, which are `x` itself.
    LU,
    // The same, but they leave zeros in `x`.
    JORDAN_WITHIN,
    // They all go to `right` and leave zeros, and the block's own columns count as the identity.
    JORDAN_OUTSIDE,
};

// Divides the block's rows, of which thread j holds row j, by the unit triangle in `lower`.
// Each warp in turn finishes its own rows, and the later ones subtract them.
INLINE void solve_rows(Scalar (&tops)[AT_ONCE], Scalar (&multipliers)[32], Window lower, int width) {
    alignas(16) __shared__ Scalar known[2][32][AT_ONCE];
    int j = threadIdx.x;
    NO_UNROLL for (int first = 0; first < width; first += 32) {
        if (width > 32 && j >= first) {
            UNROLL for (int k = 0; k < 32; k++) multipliers[k] = j < width && first + k < j ? lower(j, first + k) : scalar(0);
        }
        auto& finished = known[first / 32 % 2];
        if (j / 32 == first / 32) {
            UNROLL for (int k = 0; k < 31; k++) {
                UNROLL for (int c = 0; c < AT_ONCE; c++) tops[c] = minus_product(tops[c], multipliers[k], shuffled<32>(tops[c], k));
            }
            UNROLL for (int c = 0; c < AT_ONCE; c++) finished[j % 32][c] = tops[c];
        }
        __syncthreads();
        if (j < first + 32) continue;
        UNROLL for (int k = 0; k < 32; k++) {
            UNROLL for (int c = 0; c < AT_ONCE; c++) tops[c] = minus_product(tops[c], multipliers[k], finished[k][c]);
        }
    }
}

// Applies the swaps of steps `first` to `first + width` to the `cols` columns of `x`, among which the
// block's own start at `own`. Thread j fetches pivot row j and the row that it displaces, for
// AT_ONCE columns at a time. With `solves`, it divides the rows that go to `right` by `lower`.
template <bool solves> INLINE void swap_rows(Window x, Window left, Window right, Window lower, const int* pivots, int n, int first, int width, int cols, int own, u32 role, u32 blocks) {
    __shared__ int swaps[solves ? WIDEST_SOLVE : 1024];
    u64 matrix = blockIdx.x / blocks;
    x = x.of(matrix), left = left.of(matrix), right = right.of(matrix), lower = lower.of(matrix);
    int j = threadIdx.x;
    bool is_active = j < width;
    int displaced = is_active ? (swaps[j] = pivots[matrix * n + first + j]) - 1 : 0;
    // One warp's triangle stays in its registers.
    Scalar multipliers[32];
    UNROLL for (int k = 0; k < 32; k++) multipliers[k] = solves && width <= 32 && is_active && k < j ? lower(j, k) : scalar(0);
    __syncthreads();
    bool displaces = displaced >= first + width;
    int origin = origin_of(first + j, swaps, first, width), other_origin = origin_of(displaced, swaps, first, width);

    for (int start = blockIdx.x % blocks * AT_ONCE; start < cols; start += blocks * AT_ONCE) {
        Scalar tops[AT_ONCE], others[AT_ONCE];
        UNROLL for (int c = 0; c < AT_ONCE; c++) {
            int col = start + c;
            bool is_read = is_active && col < cols && (col < own || col >= own + width);
            tops[c] = is_read ? x(origin, col) : scalar(col == own + j);
            if (is_read && displaces) others[c] = x(other_origin, col);
        }
        __syncthreads();
        UNROLL for (int c = 0; c < AT_ONCE; c++) {
            int col = start + c;
            if (displaces && col < cols && (col < own || col >= own + width)) x(displaced, col) = others[c];
        }
        // `own` is a multiple of AT_ONCE, so these columns are all on one side of it.
        bool goes_left = start < own && role != JORDAN_OUTSIDE;
        if (solves && !goes_left) solve_rows(tops, multipliers, lower, width);
        UNROLL for (int c = 0; c < AT_ONCE; c++) {
            int col = start + c;
            if (!is_active || col >= cols || (col >= own && col < own + width && role != JORDAN_OUTSIDE)) continue;
            (goes_left ? left(j, col) : right(j, col)) = tops[c];
            if (role != LU) x(first + j, col) = scalar(0);
        }
    }
}

KERNEL void __launch_bounds__(1024) swap(Window x, Window left, Window right, Window lower, const int* pivots, int n, int first, int width, int cols, int own, u32 role, u32 blocks) {
    swap_rows<false>(x, left, right, lower, pivots, n, first, width, cols, own, role, blocks);
}

KERNEL void __launch_bounds__(WIDEST_SOLVE) swap_and_solve(Window x, Window left, Window right, Window lower, const int* pivots, int n, int first, int width, int cols, int own, u32 role, u32 blocks) {
    swap_rows<true>(x, left, right, lower, pivots, n, first, width, cols, own, role, blocks);
}

// A thread for each row of each matrix.
KERNEL void trace_origins(int* origins, const int* pivots, u64 count, int n) {
    u64 at = thread_index();
    if (at < count) origins[at] = origin_of(at % n, pivots + at / n * n, 0, n);
}

// Moves column k to `origins[k]`, and marks the matrices that are not finite. A block takes STRIP
// rows at a time through its own part of `scratch`.
KERNEL void __launch_bounds__(1024) order_columns(Scalar* x, u64 batch, u32 n, const int* origins, Scalar* scratch, u8* codes) {
    u32 strips = (n + STRIP - 1) / STRIP, lane = threadIdx.x % STRIP, step = blockDim.x / STRIP;
    scratch += u64(blockIdx.x) * STRIP * n + lane;
    for (u64 strip = blockIdx.x; strip < batch * strips; strip += gridDim.x) {
        u64 matrix = strip / strips, row = strip % strips * STRIP + lane;
        Scalar* line = x + matrix * n * n + row;
        Real taint = 0;
        for (int back = 0; back < 2; back++) {
            for (u32 start = threadIdx.x / STRIP; start < n && row < n; start += 4 * step) {
                Scalar values[4];
                u64 targets[4];
                UNROLL for (u32 c = 0, col = start; c < 4; c++, col += step) {
                    values[c] = col >= n ? scalar(0) : back ? scratch[col * STRIP] : line[u64(col) * n];
                    targets[c] = back && col < n ? origins[matrix * n + col] : col;
                }
                UNROLL for (u32 c = 0; c < 4; c++) {
                    taint = tainted(taint, values[c]);
                    if (targets[c] < n) (back ? line[targets[c] * n] : scratch[targets[c] * STRIP]) = values[c];
                }
            }
            __syncthreads();
        }
        if (taint != 0) fail(codes + matrix, NOT_FINITE);
    }
}
