// The Cholesky factor of each matrix in a batch, by the left-looking blocked method.
//
// A block takes one matrix, and goes through it a panel of WIDTH columns at a time. Thread t holds the
// panel's row t, counted from the diagonal, in registers. It subtracts the earlier columns, which it reads
// back from global memory, and then helps to factor the panel.
//
//   WIDTH    The columns of a panel, a multiple of 8.
//   THREADS  The most threads of a block, which has at least one for each row.
//
// `CholeskyArguments` is defined in mod.rs.
#include "arguments.cuh"
#include "equilibrate.cuh"

// One number for each column of a panel.
struct alignas(16) PanelRow {
    Scalar at[WIDTH];
};

// One thread's row of the panel that starts at column `first`.
struct Panel {
    Scalar* l;
    int n;
    int first;
    int width;
    // The thread's row within the panel, and within the matrix.
    int row_in_panel;
    int row;
    Scalar values[WIDTH];

    INLINE bool has_row() const { return row < n; }

    // Loads the row's entries in the lower triangle. Returns `taint`, which becomes NaN if any is not finite.
    INLINE Real load(const Scalar* a, Real taint) {
        UNROLL for (int c = 0; c < WIDTH; c++) {
            values[c] = has_row() && c <= row_in_panel ? a[(first + c) * n + row] : scalar(0);
            if (COMPLEX && c == row_in_panel) values[c] = scalar(real_part(values[c]));
        }
        UNROLL for (int c = 0; c < WIDTH; c++) { taint = tainted(taint, values[c]); }
        return taint;
    }

    // The factor has zeros above the panel. Here thread t takes row t of the matrix.
    INLINE void clear_above() const {
        if (row_in_panel >= first) return;
        for (int c = 0; c < width; c++) {
            l[(first + c) * n + row_in_panel] = scalar(0);
        }
    }

    // Subtracts L(row, K) L(J, K)ᴴ, where K is the WIDTH finished columns from `done` on, and J is the
    // panel's columns.
    INLINE void subtract_earlier_panel(int done) {
        __shared__ PanelRow mirrored[WIDTH];
        // The finished columns must be stored, and no thread may still be reading the previous ones.
        __syncthreads();
        for (int at = row_in_panel; at < WIDTH * WIDTH; at += blockDim.x) {
            int k = at / WIDTH;
            int c = at % WIDTH;
            mirrored[k].at[c] = c < width ? conjugated(l[(done + k) * n + first + c]) : scalar(0);
        }
        // Every thread reads all of them.
        __syncthreads();
        NO_UNROLL for (int start = 0; start < WIDTH && has_row(); start += 8) {
            Scalar earlier[8];
            UNROLL for (int k = 0; k < 8; k++) { earlier[k] = l[(done + start + k) * n + row]; }
            UNROLL for (int k = 0; k < 8; k++) {
                UNROLL for (int c = 0; c < WIDTH; c++) {
                    values[c] = minus_product(values[c], earlier[k], mirrored[start + k].at[c]);
                }
            }
        }
    }

    // Factors and stores the panel. Each step shifts the columns one register to the left, so that the loop
    // needs no unrolling.
    INLINE void factor(bool& is_definite) {
        // Steps alternate between two buffers, so one thread can write while a slower one still reads.
        __shared__ PanelRow pivot_rows[2];
        NO_UNROLL for (int k = 0; k < width; k++) {
            // The pivot row is the conjugate of the pivot column's top. It is stored with the pivot first.
            PanelRow& pivot_row = pivot_rows[k % 2];
            if (row_in_panel < WIDTH)
                pivot_row.at[(row_in_panel - k + WIDTH) % WIDTH] = conjugated(values[0]);
            // Every thread reads the whole pivot row.
            __syncthreads();
            if (!has_row()) continue;
            Real pivot = real_part(pivot_row.at[0]);
            Real root = sqrt(pivot);
            Real scale = 1 / root;
            is_definite &= pivot > 0;
            Scalar entry = row_in_panel > k ? values[0] * scale : scalar(row_in_panel == k ? root : 0);
            Scalar multiplier = entry * scale;
            l[(first + k) * n + row] = entry;
            UNROLL for (int c = 1; c < WIDTH; c++) {
                values[c - 1] = minus_product(values[c], multiplier, pivot_row.at[c]);
            }
        }
    }
};

// The blocks that should fit on a multiprocessor, or 0 to leave that to the compiler. For f64 with 256
// threads only three fit anyway. When told so, the compiler spends the spare registers on loading early.
constexpr int RESIDENT_BLOCKS = DOUBLE && !COMPLEX && THREADS == 256 ? 3 : 0;

KERNEL void __launch_bounds__(THREADS, RESIDENT_BLOCKS) cholesky(CholeskyArguments arguments) {
    int n = arguments.n;
    int thread = threadIdx.x;
    const Scalar* a = arguments.a + u64(blockIdx.x) * n * n;
    Scalar* l = arguments.l + u64(blockIdx.x) * n * n;

    // Phase 1: if the diagonal has tiny entries, go on from a scaled copy in the factor's memory.
    __shared__ short row_shifts[THREADS];
    bool is_scaled = __syncthreads_or(thread < n && is_tiny_diagonal(a[thread * (n + 1)]));
    if (__builtin_expect(is_scaled, 0)) {
        equilibrate_hermitian(Group::whole_block(), {l, u64(n), n}, a, row_shifts);
        a = l;
    }

    // Phase 2: factor one panel after another. An overflow on the way ends in a pivot that is not positive.
    Real input_taint = 0;
    bool is_definite = true;
    for (int first = 0; first < n; first += WIDTH) {
        Panel panel = {l, n, first, min(WIDTH, n - first), thread, first + thread};
        input_taint = panel.load(a, input_taint);
        panel.clear_above();
        for (int done = 0; done < first; done += WIDTH) {
            panel.subtract_earlier_panel(done);
        }
        panel.factor(is_definite);
    }

    // Phase 3: record the outcome, and undo the scaling or write NaN. The votes are also the barrier after
    // the factor's last stores.
    bool has_bad_input = __syncthreads_or(input_taint != 0);
    bool has_bad_pivot = __syncthreads_or(!is_definite);
    Code outcome = has_bad_input ? Code::NotFinite : has_bad_pivot ? Code::NotPositiveDefinite : Code::Ok;
    if (thread == 0) report(arguments.outcomes, blockIdx.x, outcome);
    if (__builtin_expect(is_scaled && outcome == Code::Ok, 0))
        unscale_cholesky(Group::whole_block(), {l, u64(n), n}, row_shifts);
    for (int at = thread; at < n * n && outcome != Code::Ok; at += blockDim.x) {
        l[at] = not_a_number();
    }
}
