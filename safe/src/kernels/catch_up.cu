// Applies up to DEPTH finished steps of a blocked elimination to other columns; see blocked.rs.
//
// A block takes COLUMNS of them. Each warp swaps the rows of its own columns, a lane holding pivot
// rows l, l + 32 and so on, and with SOLVES divides those by the unit triangle. With ROWS above zero,
// all threads then subtract the multiples of the pivot rows, ROWS rows to a thread at a time.
#include "overlap.cuh"
#include "pivots.cuh"
#include "window.cuh"

enum Role : u32 {
    // The pivot rows go to `left` and `right`, which are `x` itself.
    LU,
    // The same, but they leave zeros in `x`.
    JORDAN_WITHIN,
    // They all go to `right` and leave zeros, and the steps' own columns count as the identity.
    JORDAN_OUTSIDE,
};

constexpr int HELD = DEPTH / 32, WARPS = THREADS / 32, PER_WARP = (COLUMNS + WARPS - 1) / WARPS;
static_assert(ROWS == 0 || (SOLVES && DEPTH == 32), "an update needs the solved rows of one panel");

// How many columns of `rows` elements are fetched together, within so many bytes.
__device__ constexpr int in_flight(int rows, int bytes) {
    int columns = bytes / sizeof(Scalar) / rows;
    return columns < 1 ? 1 : columns > 32 ? 32 : columns;
}

// The steps are `first` to `first + width`. Among the `cols` columns of `x`, their own start at `own`.
struct Steps {
    int n, first, width, cols, own;
    u32 role;

    INLINE bool is_own(int col) const { return u32(col - own) < u32(width); }
    INLINE bool is_swapped(int col) const { return (col < cols) & !is_own(col); }
    INLINE bool is_updated(int col) const { return (col < cols) & ((role == JORDAN_OUTSIDE) | (col >= own + width)); }
};

struct alignas(16) Line {
    Scalar at[COLUMNS];
};

// The unit triangle passes through shared memory CHUNK columns at a time. Each thread holds its
// share of the next chunk while the block works on the current one.
struct Triangle {
    static constexpr int CHUNK = in_flight(DEPTH, 16 << 10), SHARE = (CHUNK * DEPTH + THREADS - 1) / THREADS;
    Window lower;
    int width;
    Scalar next[SHARE];

    INLINE void fetch(int start) {
        UNROLL for (int pass = 0; pass < SHARE; pass++) {
            u32 at = pass * THREADS + threadIdx.x;
            int row = at % DEPTH, col = start + at / DEPTH;
            next[pass] = row > col && row < width ? lower.beside(lower.corner + row, col) : scalar(0);
        }
    }

    // By all threads, once the first chunk is fetched.
    INLINE void solve(Scalar (&tops)[HELD][PER_WARP], bool has_columns) {
        __shared__ Scalar chunk[SHARE * THREADS];
        UNROLL for (int stage = 0; stage < HELD; stage++) {
            NO_UNROLL for (int start = 32 * stage; start < min(32 * stage + 32, width); start += CHUNK) {
                if (start > 0) __syncthreads();
                UNROLL for (int pass = 0; pass < SHARE; pass++) chunk[pass * THREADS + threadIdx.x] = next[pass];
                if (CHUNK < DEPTH) fetch(start + CHUNK);
                __syncthreads();
                if (!has_columns) continue;
                _Pragma("unroll 4") for (int k = 0; k < CHUNK; k++) {
                    Scalar known[PER_WARP];
                    UNROLL for (int c = 0; c < PER_WARP; c++) known[c] = shuffled<32>(tops[stage][c], start + k);
                    UNROLL for (int r = stage; r < HELD; r++) {
                        Scalar multiplier = chunk[k * DEPTH + 32 * r + threadIdx.x % 32];
                        UNROLL for (int c = 0; c < PER_WARP; c++) tops[r][c] = minus_product(tops[r][c], multiplier, known[c]);
                    }
                }
            }
        }
    }
};

// The sums start from the old values. A product that starts from zero would round the small terms
// against a large one that cancels afterwards.
INLINE void update(Window x, Window multipliers, const Line* solved, Steps steps, int left) {
    constexpr int HEIGHT = ROWS > 0 ? ROWS : 1, AT_ONCE = in_flight(HEIGHT, 128);
    // Reads past an edge repeat the last row or column, which costs less than a test for each.
    u32 updated = 0;
    UNROLL for (int c = 0; c < COLUMNS; c++) updated |= steps.is_updated(left + c) << c;
    NO_UNROLL for (int top = (steps.role == LU ? steps.first + steps.width : 0) + threadIdx.x; top < steps.n; top += HEIGHT * THREADS) {
        Scalar sums[HEIGHT][COLUMNS], *rows[HEIGHT], *factor_rows[HEIGHT];
        UNROLL for (int r = 0; r < HEIGHT; r++) {
            int row = min(top + r * THREADS, steps.n - 1);
            rows[r] = &x(row, left), factor_rows[r] = &multipliers(row, 0);
            UNROLL for (int c = 0; c < COLUMNS; c++) sums[r][c] = x.beside(rows[r], min(c, steps.cols - 1 - left));
        }
        NO_UNROLL for (int start = 0; start < steps.width; start += AT_ONCE) {
            Scalar factors[AT_ONCE][HEIGHT];
            UNROLL for (int k = 0; k < AT_ONCE; k++) {
                UNROLL for (int r = 0; r < HEIGHT; r++) factors[k][r] = multipliers.beside(factor_rows[r], min(start + k, steps.width - 1));
            }
            UNROLL for (int k = 0; k < AT_ONCE; k++) {
                Line line = solved[start + k];
                UNROLL for (int c = 0; c < COLUMNS; c++) {
                    UNROLL for (int r = 0; r < HEIGHT; r++) sums[r][c] = minus_product(sums[r][c], factors[k][r], line.at[c]);
                }
            }
        }
        UNROLL for (int r = 0; r < HEIGHT; r++) {
            if (top + r * THREADS >= steps.n) break;
            UNROLL for (int c = 0; c < COLUMNS; c++) {
                if (updated >> c & 1) x.beside(rows[r], c) = sums[r][c];
            }
        }
    }
}

// Each step's pivot, and the rows that end in the step's own place and in the pivot's.
struct Swaps {
    int pivots[DEPTH], origins[2][DEPTH];

    INLINE void trace(const int* all_pivots, int first, int width) {
        NO_UNROLL for (int j = threadIdx.x; j < width; j += THREADS) pivots[j] = all_pivots[first + j];
        __syncthreads();
        NO_UNROLL for (u32 at = threadIdx.x; at < 2 * width; at += THREADS) {
            origins[at % 2][at / 2] = origin_of(at % 2 ? pivots[at / 2] - 1 : first + at / 2, pivots, first, width);
        }
    }
};

// The columns from `strip` on.
INLINE void catch_up_strip(Window x, Window left, Window right, Window multipliers, Triangle& triangle, const Swaps& swaps, Steps steps, int strip) {
    __shared__ Line solved[ROWS > 0 ? 32 : 1];
    int first = steps.first, width = steps.width, left_most = strip + threadIdx.x / 32 * PER_WARP;
    bool has_columns = COLUMNS == WARPS * PER_WARP || left_most < strip + COLUMNS;
    // Reads past an edge repeat the last step or column, which costs less than a test for each.
    Scalar tops[HELD][PER_WARP], others[HELD][PER_WARP];
    int lane = threadIdx.x % 32;
    UNROLL for (int c = 0; c < PER_WARP; c++) {
        if (!has_columns) break;
        Scalar* column = &x(0, min(left_most + c, steps.cols - 1));
        UNROLL for (int r = 0; r < HELD; r++) {
            int j = min(lane + 32 * r, width - 1);
            tops[r][c] = column[swaps.origins[0][j]], others[r][c] = column[swaps.origins[1][j]];
        }
    }
    __syncwarp();
    UNROLL for (int c = 0; c < PER_WARP; c++) {
        if (!has_columns) break;
        int col = left_most + c;
        bool is_swapped = steps.is_swapped(col), goes_left = !steps.is_updated(col);
        Scalar *column = &x(0, col), *to_left = &left(lane, col);
        UNROLL for (int r = 0; r < HELD; r++) {
            int j = lane + 32 * r, pivot = swaps.pivots[min(j, width - 1)] - 1;
            bool moves = is_swapped & (j < width);
            if (moves & (pivot >= first + width)) column[pivot] = others[r][c];
            if (moves & (steps.role != LU)) column[first + j] = scalar(0);
            if (moves & goes_left) to_left[32 * r] = tops[r][c];
            tops[r][c] = moves ? tops[r][c] : scalar((j < width) & (col == steps.own + j));
        }
    }
    if (!steps.is_updated(min(strip + COLUMNS, steps.cols) - 1)) return;
    if constexpr (SOLVES) triangle.solve(tops, has_columns);
    UNROLL for (int c = 0; c < PER_WARP; c++) {
        if (!has_columns) break;
        bool is_stored = steps.is_updated(left_most + c) & (ROWS == 0 || steps.role == LU);
        Scalar* to_right = &right(lane, left_most + c);
        if (ROWS > 0) solved[lane].at[left_most + c - strip] = tops[0][c];
        UNROLL for (int r = 0; r < HELD; r++) {
            if (is_stored & (lane + 32 * r < width)) to_right[32 * r] = tops[r][c];
        }
    }
    if (ROWS == 0) return;
    __syncthreads();
    update(x, multipliers, solved, steps, strip);
}

// `blocks` share a matrix. With SOLVES there is one for each strip; otherwise tracing the swaps is
// most of the work, and a block takes several.
KERNEL void __launch_bounds__(THREADS) catch_up(Window x, Window left, Window right, Window lower, Window multipliers, const int* pivots, Steps steps, u32 blocks) {
    __shared__ Swaps swaps;
    await_earlier_kernel();
    admit_next_kernel();
    u64 matrix = blockIdx.x / blocks;
    Triangle triangle = {lower.of(matrix), steps.width};
    if (SOLVES) triangle.fetch(0);
    swaps.trace(pivots + matrix * steps.n, steps.first, steps.width);
    for (int strip = blockIdx.x % blocks * COLUMNS;;) {
        __syncthreads();
        catch_up_strip(x.of(matrix), left.of(matrix), right.of(matrix), multipliers.of(matrix), triangle, swaps, steps, strip);
        strip += blocks * COLUMNS;
        if (SOLVES || strip >= steps.cols) return;
    }
}
