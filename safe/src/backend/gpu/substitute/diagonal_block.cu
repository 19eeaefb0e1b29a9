// Substitution with a small triangle and many right-hand sides, in place.
//
// A block takes a strip of columns through shared memory, and a thread solves one column. It goes down in
// panels of eight steps, whose sums it keeps in registers. All threads read the same coefficients at the same
// time, which shared memory broadcasts.
//
//   THREADS  The threads of a block, and so the most columns of a strip.
//
// `DiagonalBlockArguments` is defined in diagonal_block.rs.
#include "arguments.cuh"
#include "submatrix.cuh"
#include "triangle.cuh"

constexpr int LARGEST_ORDER = 64;
constexpr int PANEL = 8;

// The coefficients of one unknown in the equations of one panel.
struct alignas(16) PanelColumn {
    Scalar at[PANEL];
};

// The columns of the panels before this one. Each panel has the columns up to its own last step.
INLINE int columns_before(int panel) { return PANEL * panel * (panel + 1) / 2; }

// Calls `write(i, j, read(i, j))` for each i below `height` and j below `width`. Neighbouring threads take
// neighbouring i, and each has eight reads in flight.
template <class Read, class Write> INLINE void copy(int height, int width, Read read, Write write) {
    constexpr int AT_ONCE = 8;
    int bits = 32 - __clz(height - 1);
    int i = threadIdx.x & ((1 << bits) - 1);
    int advance = THREADS >> bits;
    NO_UNROLL for (int first = threadIdx.x >> bits; first < width && i < height; first += AT_ONCE * advance) {
        Scalar values[AT_ONCE];
        UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
            if (first + turn * advance < width) values[turn] = read(i, first + turn * advance);
        }
        UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
            if (first + turn * advance < width) write(i, first + turn * advance, values[turn]);
        }
    }
}

INLINE void solve_column(Scalar* x, int n, const PanelColumn* panels, const Scalar* inverse_pivots) {
    NO_UNROLL for (int top = 0; top < n; top += PANEL) {
        const PanelColumn* columns = panels + columns_before(top / PANEL);
        Scalar sums[PANEL];
        UNROLL for (int i = 0; i < PANEL; i++) { sums[i] = top + i < n ? x[top + i] : scalar(0); }
        UNROLL_BY(4) for (int earlier = 0; earlier < top; earlier++) {
            Scalar known = x[earlier];
            PanelColumn column = columns[earlier];
            UNROLL for (int i = 0; i < PANEL; i++) { sums[i] = minus_product(sums[i], column.at[i], known); }
        }
        UNROLL for (int j = 0; j < PANEL; j++) {
            if (top + j >= n) break;
            Scalar known = sums[j] * inverse_pivots[top + j];
            x[top + j] = known;
            UNROLL for (int i = j + 1; i < PANEL; i++) {
                sums[i] = minus_product(sums[i], columns[top + j].at[i], known);
            }
        }
    }
}

KERNEL void __launch_bounds__(THREADS) solve_diagonal_block(DiagonalBlockArguments arguments) {
    extern __shared__ PanelColumn panels[];
    __shared__ Scalar inverse_pivots[LARGEST_ORDER];
    int n = arguments.triangle.order;
    int panel_count = (n + PANEL - 1) / PANEL;
    // The strip lies behind the panels. An odd pitch puts the threads' columns on different banks.
    Scalar* strip = panels[columns_before(panel_count)].at;
    int pitch = n | 1;

    u64 matrix = blockIdx.x / arguments.strips;
    u64 first_col = u64(blockIdx.x % arguments.strips) * arguments.strip_cols;
    int cols = min(arguments.cols - first_col, u64(arguments.strip_cols));
    Triangle triangle(arguments.triangle, matrix);
    Submatrix solutions(arguments.x, matrix);
    auto in_memory = [&](int step, int col) -> Scalar& {
        return solutions(triangle.row_of_step(step), first_col + col);
    };
    auto in_strip = [&](int step, int col) -> Scalar& { return strip[col * pitch + step]; };

    // Phase 1: load the triangle in the order in which it is stored, with zeros to fill the panels.
    bool is_plain = arguments.triangle.op == Op::Plain;
    auto read_coefficient = [&](int i, int j) {
        int step = is_plain ? i : j;
        int earlier = is_plain ? j : i;
        return earlier < step && step < n ? triangle(step, earlier) : scalar(0);
    };
    auto write_coefficient = [&](int i, int j, Scalar value) {
        int step = is_plain ? i : j;
        int earlier = is_plain ? j : i;
        if (earlier / PANEL <= step / PANEL)
            panels[columns_before(step / PANEL) + earlier].at[step % PANEL] = value;
    };
    Scalar pivot = triangle.pivot(min(int(threadIdx.x), n - 1));
    copy(panel_count * PANEL, panel_count * PANEL, read_coefficient, write_coefficient);
    if (threadIdx.x < n) inverse_pivots[threadIdx.x] = reciprocal(pivot);

    // Phase 2: load the strip.
    copy(n, cols, in_memory, [&](int step, int col, Scalar value) { in_strip(step, col) = value; });
    // Each thread reads what all have loaded.
    __syncthreads();

    // Phase 3: solve each column, and store the strip.
    if (threadIdx.x < cols) solve_column(&in_strip(0, threadIdx.x), n, panels, inverse_pivots);
    // Each thread stores elements that others have solved for.
    __syncthreads();
    copy(n, cols, in_strip, [&](int step, int col, Scalar value) { in_memory(step, col) = value; });
}

// A triangle of one panel is too little work for a block. Here a thread takes one column straight from global
// memory, whatever matrix it belongs to.
KERNEL void __launch_bounds__(THREADS) solve_one_panel(DiagonalBlockArguments arguments) {
    u64 matrix = thread_index() / arguments.cols;
    u64 col = thread_index() % arguments.cols;
    if (matrix >= arguments.batch) return;
    int n = arguments.triangle.order;
    Triangle triangle(arguments.triangle, matrix);
    Submatrix solutions(arguments.x, matrix);
    Scalar x[PANEL];
    UNROLL for (int step = 0; step < PANEL; step++) {
        if (step < n) x[step] = solutions(triangle.row_of_step(step), col);
    }
    UNROLL for (int step = 0; step < PANEL; step++) {
        if (step >= n) break;
        UNROLL for (int earlier = 0; earlier < step; earlier++) {
            x[step] = minus_product(x[step], triangle(step, earlier), x[earlier]);
        }
        x[step] = x[step] * reciprocal(triangle.pivot(step));
    }
    UNROLL for (int step = 0; step < PANEL; step++) {
        if (step < n) solutions(triangle.row_of_step(step), col) = x[step];
    }
}
