// One matrix in shared memory, while some threads find its eigenvalues or singular values: how it is loaded
// and scaled, and how the results are sorted and stored. A kernel that includes this has these parameters:
//
//   GROUP_SIZE    The threads of one matrix: a power of two up to 32, or some whole warps.
//   LANES         The lanes of a team, which takes one column at a time: a power of two up to 32.
//   PITCH         The elements from one column to the next.
//   EXACT_ROWS    The rows of the matrices, or 0 to take the extents from the arguments.
//   EXACT_COLS    Their columns.
//   IS_HERMITIAN  Whether eigenvalues are wanted, and not singular values.
//
// If GROUP_SIZE is under 32, a block is one warp, and holds several matrices, the "neighbours".
// `TileArguments` is defined in tile.rs.
#pragma once
#include "arguments.cuh"
#include "async_copy.cuh"
#include "division.cuh"
#include "spectral.cuh"
#include "status.cuh"

constexpr int NEIGHBOURS = GROUP_SIZE < 32 ? 32 / GROUP_SIZE : 1;
constexpr int BLOCK_THREADS = NEIGHBOURS * GROUP_SIZE;

// For a loop outside the sweeps. Unrolling those makes a kernel a tenth faster, but compiling it twice as
// slow.
#if EXACT_ROWS > 0 && (IS_HERMITIAN || (EXACT_ROWS <= 20 && EXACT_COLS <= 20))
#define UNROLL_IF_CHEAP
#else
#define UNROLL_IF_CHEAP NO_UNROLL
#endif

INLINE void sync_block() {
    if constexpr (BLOCK_THREADS > 32) {
        __syncthreads();
    } else {
        __syncwarp();
    }
}

// The threads of one matrix.
struct Workers {
    Lanes lanes = Lanes(LANES);
    int thread = threadIdx.x % GROUP_SIZE;
    int team = thread / LANES;
    static constexpr int teams = GROUP_SIZE / LANES;
    static constexpr int group_size = GROUP_SIZE;

    INLINE void sync() const {
        if (GROUP_SIZE < 32) return Lanes(min(GROUP_SIZE, 32)).sync();
        sync_block();
    }
};

// A wide matrix is held as its adjoint. A column of zeros follows the last column, and stands in for any
// column past the end.
struct Tile {
    Scalar* entries;
    int rows;
    int cols;

    INLINE Scalar* column(int col) const { return entries + col * PITCH; }

    // Each of the next four arrays has room for one number per column. tile.rs allocates that space.
    INLINE Real* values() const { return reinterpret_cast<Real*>(column(cols + 1)); }
    // The values in order and in the original units, and the column that each belongs to.
    INLINE Real* sorted() const { return reinterpret_cast<Real*>(column(cols + 1) + cols); }
    INLINE int* order() const { return reinterpret_cast<int*>(column(cols + 1) + 2 * cols); }
    INLINE Scalar* scratch() const { return column(cols + 1) + 3 * cols; }
};

// The size of the tiles of all neighbours, in words of 16 bytes.
INLINE int words_of_tiles(int stride) { return (NEIGHBOURS * stride * sizeof(Scalar) + 15) / 16; }

// The matrices that a block holds, and the one that this thread works on.
struct Neighbours {
    const SpectralArguments& arguments;
    int stride;
    // The first neighbour's tile.
    Scalar* memory;
    u64 first_matrix;
    Workers workers;
    int a_rows = EXACT_ROWS > 0 ? EXACT_ROWS : arguments.rows;
    int a_cols = IS_HERMITIAN ? a_rows : EXACT_ROWS > 0 ? EXACT_COLS : arguments.cols;
    // The extents of the tile.
    int rows = max(a_rows, a_cols);
    int cols = min(a_rows, a_cols);
    int existing = min(arguments.batch - first_matrix, u64(NEIGHBOURS));
    int own = threadIdx.x / GROUP_SIZE;
    Tile tile = tile_of(own);
    Code code = Code::Ok;
    PowerOfTwo scale = PowerOfTwo(0);

    INLINE bool is_usable() const { return own < existing && code == Code::Ok; }
    INLINE Tile tile_of(int neighbour) const { return {memory + neighbour * stride, rows, cols}; }

    // Calls `visit` with the number, the tile, the row and the column of each entry of a packed batch.
    template <class Visit> INLINE void for_each_entry(int height, int width, Visit visit) const {
        SmallDivisor by_height(height);
        SmallDivisor by_width(width);
        UNROLL_BY(2) for (int at = threadIdx.x; at < existing * height * width; at += BLOCK_THREADS) {
            int line = EXACT_ROWS > 0 ? u32(at) / height : by_height.quotient(at);
            int neighbour = NEIGHBOURS == 1  ? 0
                            : EXACT_ROWS > 0 ? u32(line) / width
                                             : by_width.quotient(line);
            visit(at, tile_of(neighbour), at - line * height, line - neighbour * width);
        }
    }

    // Loads the matrices, padded with zeros. A tile past the end of the batch is all zeros.
    INLINE void load() const {
        UNROLL_IF_CHEAP for (int at = threadIdx.x; at < words_of_tiles(stride);
                             at += BLOCK_THREADS) reinterpret_cast<uint4*>(memory)[at] = {};
        // Other threads write the entries.
        sync_block();
        const Scalar* a = arguments.a + first_matrix * rows * cols;
        for_each_entry(a_rows, a_cols, [&](int at, Tile tile, int row, int col) {
            Scalar* target = a_rows < a_cols ? tile.column(row) + col : tile.column(col) + row;
            fetch_if(!IS_HERMITIAN || row >= col, target, a + at);
        });
        await_fetches();
        // From here on, each matrix belongs to its own workers.
        sync_block();
    }

    // The largest of what `measure` gives for each column, or NaN if any is. The lanes of a team may each
    // give a different number.
    template <class Measure> INLINE Real largest_over_columns(Measure measure) const {
        const Lanes& lanes = workers.lanes;
        UNROLL_IF_CHEAP for (int col = workers.team; col < cols; col += workers.teams) {
            Real size = largest_across(lanes, measure(col));
            if (lanes.lane == 0) tile.values()[col] = size;
        }
        // Each team reads the maxima of all columns.
        workers.sync();
        Real largest = -real_infinity();
        UNROLL_IF_CHEAP for (int col = lanes.lane; col < cols; col += LANES) largest =
            larger(largest, tile.values()[col]);
        // The maxima may be overwritten after this barrier.
        workers.sync();
        return largest_across(lanes, largest);
    }

    // Scales the matrix, and fills in the upper triangle of a Hermitian one. A matrix that is not finite
    // becomes zero.
    INLINE void prepare() {
        auto entry = [&](int row, int col) {
            Scalar stored = tile.column(col)[row];
            if (IS_HERMITIAN && row == col) return scalar(real_part(stored));
            return a_rows < a_cols ? conjugated(stored) : stored;
        };
        Real largest = largest_over_columns([&](int col) {
            Real largest = 0;
            UNROLL_IF_CHEAP for (int row = workers.lanes.lane; row < rows; row += LANES) largest =
                larger(largest, size_of(entry(row, col)));
            return largest;
        });
        if (!is_finite(largest)) code = Code::NotFinite;
        scale = PowerOfTwo::bringing(largest, UNIT_EXPONENT);
        UNROLL_IF_CHEAP for (int col = workers.team; col < cols; col += workers.teams) {
            UNROLL_IF_CHEAP for (int row = (IS_HERMITIAN ? col : 0) + workers.lanes.lane; row < rows;
                                 row += LANES) {
                Scalar scaled = code == Code::Ok ? scale.applied(entry(row, col)) : scalar(0);
                tile.column(col)[row] = scaled;
                if (IS_HERMITIAN && row > col) tile.column(row)[col] = conjugated(scaled);
            }
        }
        // Other teams take these columns next.
        workers.sync();
    }

    // Sorts the tile's values, and undoes their scaling.
    INLINE void sort_values() {
        Real* values = tile.values();
        Real* sorted = tile.sorted();
        UNROLL_IF_CHEAP for (int col = workers.thread; col < cols; col += GROUP_SIZE) {
            int position = 0;
            UNROLL_BY(4) for (int other = 0; other < cols; other++) {
                bool is_before = IS_HERMITIAN ? values[other] < values[col] : values[other] > values[col];
                position += is_before || (values[other] == values[col] && other < col);
            }
            tile.order()[position] = col;
            sorted[position] = scale.undone(values[col]);
        }
        // Each thread reads the first and the last sorted value.
        workers.sync();
        if (!is_finite(sorted[0]) || !is_finite(sorted[cols - 1])) fail(&code, Code::NotFinite);
    }

    // Reports the matrix's status, and stores the values. The whole tile of a failed matrix becomes NaN
    // first.
    INLINE void conclude() {
        if (workers.thread == 0 && own < existing) report(arguments.outcomes, first_matrix + own, code);
        if (__builtin_expect(code != Code::Ok, 0)) {
            // The other threads are done with the tile.
            workers.sync();
            UNROLL_IF_CHEAP for (int at = workers.thread; at < cols * PITCH; at += GROUP_SIZE)
                tile.entries[at] = not_a_number();
            UNROLL_IF_CHEAP for (int col = workers.thread; col < cols; col += GROUP_SIZE) {
                tile.sorted()[col] = real_nan();
                tile.scratch()[col] = not_a_number();
            }
        }
        // Each thread stores parts of all the block's matrices.
        sync_block();
        Real* values = arguments.values + first_matrix * cols;
        for_each_entry(cols, 1, [&](int at, Tile tile, int row, int) { values[at] = tile.sorted()[row]; });
    }

    // Stores the first `height` rows of each column, in the order of the values.
    INLINE void store_vectors(Scalar* matrices, int height) const {
        Scalar* vectors = matrices + first_matrix * height * cols;
        for_each_entry(height, cols, [&](int at, Tile tile, int row, int position) {
            vectors[at] = tile.column(tile.order()[position])[row];
        });
    }
};
