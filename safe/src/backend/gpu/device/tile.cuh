// The threads that work on one matrix of a batch, and that matrix's tile in shared memory.
//
// Matrices enter and leave through their tiles. All lanes of a warp copy its matrices together, which
// keeps the accesses to global memory contiguous however few lanes each matrix has.
//
// A kernel that includes this has these parameters, from `ThreadGroup` in launch/tile.rs:
//
//   LANES    The lanes of a warp that share a matrix: a power of two up to 32.
//   WARPS    The warps that share a matrix. With 1, a warp has 32 / LANES matrices and never waits for
//            another warp. With more, LANES is 32 and the block has one matrix.
//   THREADS  The threads of a block.
#pragma once
#include "equilibrate.cuh"

static_assert(WARPS == 1 || (LANES == 32 && THREADS == 32 * WARPS), "several warps must be one whole block");

// The threads that share one matrix. "Neighbours" are the groups in the same warp.
struct ThreadGroup {
    static constexpr int NEIGHBOURS = 32 / LANES;
    // The threads of all neighbours together, which copy their matrices.
    static constexpr int COPIERS = 32 * WARPS;

    int lane;
    int warp;
    // This group's matrix within the batch.
    u64 matrix;
    // False for a group past the end of the batch, which computes on zeros and stores nothing.
    bool exists;
    // This group's position among its neighbours.
    int neighbour;
    // The first neighbour's position among the groups of the block, and its matrix.
    int first_in_block;
    u64 first_matrix;
    // How many of the neighbours exist.
    u32 existing_neighbours;

    INLINE explicit ThreadGroup(u64 batch) {
        int warp_of_block = threadIdx.x / COPIERS;
        lane = threadIdx.x % LANES;
        // The shuffle shows the compiler that all lanes have the same value, so that branches on it are
        // cheap.
        warp = WARPS == 1 ? 0 : __shfl_sync(WHOLE_WARP, threadIdx.x / 32, 0);
        neighbour = WARPS == 1 ? threadIdx.x % 32 / LANES : 0;
        first_in_block = warp_of_block * NEIGHBOURS;
        first_matrix = (u64(blockIdx.x) * (THREADS / COPIERS) + warp_of_block) * NEIGHBOURS;
        existing_neighbours = first_matrix < batch ? min(batch - first_matrix, u64(NEIGHBOURS)) : 0;
        matrix = first_matrix + neighbour;
        exists = matrix < batch;
    }

    // True for one thread of each matrix in the batch.
    INLINE bool leads() const { return exists && lane == 0 && warp == 0; }

    // The group as a `Group`, for code that does not know at compile time the group's size. All neighbours
    // must call that code.
    INLINE Group in_step() const { return {Lanes::in_step(LANES), warp, WARPS}; }

    // All neighbours must call this, and likewise the votes below.
    INLINE void sync() const {
        if (WARPS == 1) {
            __syncwarp();
        } else {
            __syncthreads();
        }
    }

    INLINE bool any(bool holds) const {
        return WARPS > 1 ? __syncthreads_or(holds) : Lanes::in_step(LANES).any(holds);
    }

    // The vote of all neighbours. A branch on it does not diverge.
    INLINE bool any_neighbour(bool holds) const {
        return WARPS > 1 ? __syncthreads_or(holds) : __any_sync(WHOLE_WARP, holds);
    }

    // The sums of two numbers over the group. A kernel may call this only once.
    INLINE void add_up(Real& first, Real& second) const {
        first = Lanes::in_step(LANES).sum(first);
        second = Lanes::in_step(LANES).sum(second);
        if constexpr (WARPS > 1) {
            __shared__ Real of_warps[WARPS][2];
            if (lane == 0) {
                of_warps[warp][0] = first;
                of_warps[warp][1] = second;
            }
            // Each thread reads the sums of all warps.
            __syncthreads();
            first = second = 0;
            UNROLL for (int other = 0; other < WARPS; other++) {
                first += of_warps[other][0];
                second += of_warps[other][1];
            }
        }
    }

    // The matrix's outcome, from what each thread has seen. Failures have this precedence on every route.
    INLINE Code outcome(bool has_bad_input, bool has_bad_pivot, Code pivot_failure, Real result_taint) const {
        bool is_input_bad = any(has_bad_input);
        bool is_pivot_bad = any(has_bad_pivot);
        bool is_result_bad = any(result_taint != 0);
        return is_input_bad    ? Code::NotFinite
               : is_pivot_bad  ? pivot_failure
               : is_result_bad ? Code::NotFinite
                               : Code::Ok;
    }
};

// A group's HEIGHT × WIDTH matrix in dynamic shared memory; launch/tile.rs chooses the layout.
//
// Columns are COLUMN_PITCH elements apart, and tiles TILE_STRIDE. The kernel may keep an `Extra` of its own
// behind each tile. Where a matrix is held in registers, lane l has the rows l, l + LANES and so on.
//
// Unless IS_FULL, the tile serves a size class. The matrices then have any extents up to the tile's, and lie
// in its top left corner. The rest of the tile is never read or written.
template <int HEIGHT, int WIDTH, int COLUMN_PITCH, int TILE_STRIDE, class Extra, bool IS_FULL = true>
class Tile {
    static constexpr int SIZE = HEIGHT * WIDTH;
    static constexpr int COPIERS = ThreadGroup::COPIERS;
    // The elements of all neighbours' matrices, and the passes in which the copiers move them.
    static constexpr int FULL_COUNT = ThreadGroup::NEIGHBOURS * SIZE;
    static constexpr int PASSES = (FULL_COUNT + COPIERS - 1) / COPIERS;
    static_assert((TILE_STRIDE - WIDTH * COLUMN_PITCH) * sizeof(Scalar) >= sizeof(Extra),
                  "the tiles overlap");

    // The first neighbour's tile.
    Scalar* first_tile;
    int rows_in_class;
    int cols_in_class;

public:
    static constexpr int ROWS_PER_LANE = (HEIGHT + LANES - 1) / LANES;

    const ThreadGroup& group;
    Scalar* elements;

    INLINE explicit Tile(const ThreadGroup& group, int rows = HEIGHT, int cols = WIDTH)
        : rows_in_class(rows), cols_in_class(cols), group(group) {
        extern __shared__ Scalar all_tiles[];
        first_tile = all_tiles + group.first_in_block * TILE_STRIDE;
        elements = first_tile + group.neighbour * TILE_STRIDE;
    }

    // The extents of the matrix.
    INLINE int rows() const { return IS_FULL ? HEIGHT : rows_in_class; }
    INLINE int cols() const { return IS_FULL ? WIDTH : cols_in_class; }

    INLINE Scalar& operator()(int row, int col) const { return elements[col * COLUMN_PITCH + row]; }
    INLINE Extra& extra() const { return extra_of(elements); }
    INLINE Square square() const { return {elements, COLUMN_PITCH, rows()}; }

    // The matrix's row that is this lane's `r`-th.
    INLINE int row(int r) const { return group.lane + r * LANES; }
    INLINE bool has_row(int r) const { return (IS_FULL && (r + 1) * LANES <= HEIGHT) || row(r) < rows(); }
    // `row(r)` clamped to the last row, so that reads need no bounds test.
    INLINE int row_or_last(int r) const { return min(row(r), rows() - 1); }

    // Loads the `uplo` of each matrix of the batch `a`, with zeros elsewhere. If `is_shared`, `a` is one
    // matrix for all groups. Returns a range check of the elements that this thread copied, which may belong
    // to a neighbour's matrix.
    INLINE RangeCheck load(const Scalar* a, Uplo uplo, bool is_shared = false) const {
        RangeCheck check;
        if constexpr (IS_FULL) {
            load_together(a, uplo, is_shared, check);
        } else {
            load_corner(a, uplo, is_shared, check);
        }
        // Each group reads elements that other lanes have copied.
        group.sync();
        return check;
    }

    // Stores each matrix into the batch `out`, or NaN in its place if it failed.
    INLINE void store(Scalar* out, Code outcome) const {
        store_permuted(out, outcome, [](const Extra&, u32 row) { return row; });
    }

    // The same, where row i of the result is row `source_row(extra, i)` of the tile.
    template <class SourceRow>
    INLINE void store_permuted(Scalar* out, Code outcome, SourceRow source_row) const {
        // The results must be complete before they are copied, or overwritten with NaN.
        group.sync();
        if constexpr (IS_FULL) {
            store_together(out, outcome, source_row);
        } else {
            store_corner(out, outcome, source_row);
        }
    }

private:
    // In a size class, each group copies its own matrix, and each lane its own rows.
    INLINE void load_corner(const Scalar* a, Uplo uplo, bool is_shared, RangeCheck& check) const {
        constexpr int AT_ONCE = HEIGHT <= 8 || HEIGHT > 32 ? 4 : 8;
        if (!is_shared) a += group.matrix * rows() * cols();
        NO_UNROLL for (int left = group.warp; left < cols(); left += AT_ONCE * WARPS) {
            Scalar values[AT_ONCE][ROWS_PER_LANE];
            UNROLL for (int c = 0; c < AT_ONCE; c++) {
                int col = left + c * WARPS;
                UNROLL for (int r = 0; r < ROWS_PER_LANE; r++) {
                    bool is_read = group.exists & has_row(r) & (col < cols()) & is_in(uplo, row(r), col);
                    values[c][r] = is_read ? a[col * rows() + row(r)] : scalar(0);
                }
            }
            UNROLL for (int c = 0; c < AT_ONCE; c++) {
                int col = left + c * WARPS;
                UNROLL for (int r = 0; r < ROWS_PER_LANE; r++) {
                    if (has_row(r) & (col < cols())) (*this)(row(r), col) = values[c][r];
                    check.see(values[c][r]);
                }
            }
        }
    }

    template <class SourceRow>
    INLINE void store_corner(Scalar* out, Code outcome, SourceRow source_row) const {
        if (!group.exists) return;
        out += group.matrix * rows() * cols();
        NO_UNROLL for (int col = group.warp; col < cols(); col += WARPS) {
            UNROLL for (int r = 0; r < ROWS_PER_LANE; r++) {
                Scalar value = (*this)(source_row(extra(), row_or_last(r)), col);
                if (has_row(r)) out[col * rows() + row(r)] = outcome == Code::Ok ? value : not_a_number();
            }
        }
    }

    INLINE void load_together(const Scalar* a, Uplo uplo, bool is_shared, RangeCheck& check) const {
        if (!is_shared) a += group.first_matrix * SIZE;
        u32 count = group.existing_neighbours * SIZE;
        // All but the last warp of a batch are full, and need no test for the end of the batch.
        if (__builtin_expect(count == FULL_COUNT, 1)) {
            constexpr int AT_ONCE = 256 / sizeof(Scalar);
            UNROLL for (int done = 0; done < PASSES; done += AT_ONCE) {
                load_passes<AT_ONCE>(a, uplo, is_shared, done, FULL_COUNT, check);
            }
        } else {
            NO_UNROLL for (int done = 0; done < PASSES; done += 8) {
                load_passes<8>(a, uplo, is_shared, done, count, check);
            }
        }
    }

    template <class SourceRow>
    INLINE void store_together(Scalar* out, Code outcome, SourceRow source_row) const {
        if (outcome != Code::Ok) {
            int thread = group.lane + group.warp * LANES;
            NO_UNROLL for (int at = thread; at < WIDTH * COLUMN_PITCH; at += LANES * WARPS) {
                elements[at] = not_a_number();
            }
        }
        // Each lane copies elements that other lanes have written.
        group.sync();
        out += group.first_matrix * SIZE;
        auto store_pass = [&](int pass, u32 end) {
            u32 at = pass * COPIERS + threadIdx.x % COPIERS;
            if (at >= end) return;
            const Extra& extra = extra_of(first_tile + at / SIZE * TILE_STRIDE);
            u32 row = at % HEIGHT;
            out[at] = first_tile[offset_of(at) - row + source_row(extra, row)];
        };
        u32 count = group.existing_neighbours * SIZE;
        if (__builtin_expect(count == FULL_COUNT, 1)) {
            UNROLL_BY(16) for (int pass = 0; pass < PASSES; pass++) { store_pass(pass, FULL_COUNT); }
        } else {
            NO_UNROLL for (int pass = 0; pass * COPIERS < count; pass++) { store_pass(pass, count); }
        }
    }

    static INLINE Extra& extra_of(Scalar* tile) {
        return *reinterpret_cast<Extra*>(tile + WIDTH * COLUMN_PITCH);
    }

    // Where element `at` of the neighbours' packed matrices lies in their padded tiles.
    static INLINE u32 offset_of(u32 at) {
        u32 earlier_tiles = ThreadGroup::NEIGHBOURS == 1 ? 0 : at / SIZE;
        u32 earlier_columns = at / HEIGHT;
        return at + earlier_tiles * (TILE_STRIDE - WIDTH * COLUMN_PITCH) +
               (COLUMN_PITCH - HEIGHT) * earlier_columns;
    }

    // Makes AT_ONCE passes after those `done`, with all their loads in flight together. The elements from
    // `end` on become zeros.
    template <int AT_ONCE>
    INLINE void load_passes(const Scalar* a, Uplo uplo, bool is_shared, int done, u32 end,
                            RangeCheck& check) const {
        Scalar values[AT_ONCE];
        UNROLL for (int pass = 0; pass < AT_ONCE; pass++) {
            u32 at = (done + pass) * COPIERS + threadIdx.x % COPIERS;
            bool is_read = at < end && (uplo == Uplo::Whole || is_in(uplo, at % HEIGHT, at / HEIGHT % WIDTH));
            values[pass] = is_read ? a[is_shared ? at % SIZE : at] : scalar(0);
        }
        UNROLL for (int pass = 0; pass < AT_ONCE; pass++) {
            u32 at = (done + pass) * COPIERS + threadIdx.x % COPIERS;
            if (at < FULL_COUNT) first_tile[offset_of(at)] = values[pass];
            if (done + pass < PASSES) check.see(values[pass]);
        }
    }
};
