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

// How many columns of `rows` elements a thread fetches before it uses the first.
__device__ constexpr int in_flight(int rows, int bytes) {
    int columns = bytes / sizeof(Scalar) / rows;
    return columns < 1 ? 1 : columns > 32 ? 32 : columns;
}

// The steps are `first` to `first + width`. Among the `cols` columns of `x`, their own start at `own`.
struct Steps {
    int n, first, width, cols, own;
    u32 role;

    INLINE bool is_own(int col) const { return col >= own && col < own + width; }
    INLINE bool is_swapped(int col) const { return col < cols && !is_own(col); }
    INLINE bool is_updated(int col) const { return col < cols && (role == JORDAN_OUTSIDE || col >= own + width); }
};

struct alignas(16) Line {
    Scalar at[COLUMNS];
};

// A lane's pivot rows in its warp's columns, and the rows that they displace.
struct Held {
    Scalar tops[HELD][PER_WARP], others[HELD][PER_WARP];

    template <class Visit> INLINE void each(int left, Visit visit) {
        UNROLL for (int r = 0; r < HELD; r++) {
            UNROLL for (int c = 0; c < PER_WARP; c++) visit(threadIdx.x % 32 + 32 * r, left + c, tops[r][c], others[r][c]);
        }
    }
};

INLINE void solve(Scalar (&tops)[HELD][PER_WARP], Window lower, int width) {
    constexpr int AT_ONCE = in_flight(HELD, HELD == 1 ? 128 : 256);
    int lane = threadIdx.x % 32;
    UNROLL for (int stage = 0; stage < HELD; stage++) {
        NO_UNROLL for (int start = 32 * stage; start < min(32 * stage + 32, width); start += AT_ONCE) {
            Scalar multipliers[AT_ONCE][HELD];
            const Scalar* column = &lower(lane, start);
            UNROLL for (int k = 0; k < AT_ONCE; k++, column += lower.pitch) {
                UNROLL for (int r = stage; r < HELD; r++) {
                    bool is_below = lane + 32 * r < width && (r > stage || lane + 32 * r > start + k);
                    multipliers[k][r] = is_below ? column[32 * r] : scalar(0);
                }
            }
            UNROLL for (int k = 0; k < AT_ONCE; k++) {
                UNROLL for (int c = 0; c < PER_WARP; c++) {
                    Scalar known = shuffled<32>(tops[stage][c], start + k);
                    UNROLL for (int r = stage; r < HELD; r++) tops[r][c] = minus_product(tops[r][c], multipliers[k][r], known);
                }
            }
        }
    }
}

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

KERNEL void __launch_bounds__(THREADS) catch_up(Window x, Window left, Window right, Window lower, Window multipliers, const int* pivots, Steps steps) {
    // Each step's pivot, and the rows that end in the step's own place and in the pivot's.
    __shared__ int swaps[DEPTH], origins[2][DEPTH];
    __shared__ Line solved[ROWS > 0 ? 32 : 1];
    await_earlier_kernel();
    admit_next_kernel();
    u32 strips = (steps.cols + COLUMNS - 1) / COLUMNS, matrix = blockIdx.x / strips;
    x = x.of(matrix), left = left.of(matrix), right = right.of(matrix);
    int first = steps.first, width = steps.width;
    NO_UNROLL for (int j = threadIdx.x; j < width; j += THREADS) swaps[j] = pivots[u64(matrix) * steps.n + first + j];
    __syncthreads();
    NO_UNROLL for (u32 at = threadIdx.x; at < 2 * width; at += THREADS) {
        origins[at % 2][at / 2] = origin_of(at % 2 ? swaps[at / 2] - 1 : first + at / 2, swaps, first, width);
    }
    __syncthreads();

    int strip = blockIdx.x % strips * COLUMNS, within = threadIdx.x / 32 * PER_WARP;
    if (within < COLUMNS) {
        Held held;
        held.each(strip + within, [&](int j, int col, Scalar& top, Scalar& other) {
            bool is_read = j < width && steps.is_swapped(col);
            top = is_read ? x(origins[0][j], col) : scalar(j < width && col == steps.own + j);
            other = is_read ? x(origins[1][j], col) : scalar(0);
        });
        __syncwarp();
        held.each(strip + within, [&](int j, int col, Scalar top, Scalar other) {
            if (j >= width || !steps.is_swapped(col)) return;
            if (swaps[j] > first + width) x(swaps[j] - 1, col) = other;
            if (steps.role != LU) x(first + j, col) = scalar(0);
            if (!steps.is_updated(col)) left(j, col) = top;
        });
        if (SOLVES) solve(held.tops, lower.of(matrix), width);
        held.each(strip + within, [&](int j, int col, Scalar top, Scalar) {
            if (ROWS > 0) solved[j].at[col - strip] = top;
            if (j < width && steps.is_updated(col) && (ROWS == 0 || steps.role == LU)) right(j, col) = top;
        });
    }
    if (ROWS == 0 || !steps.is_updated(min(strip + COLUMNS, steps.cols) - 1)) return;
    __syncthreads();
    update(x, multipliers.of(matrix), solved, steps, strip);
}
