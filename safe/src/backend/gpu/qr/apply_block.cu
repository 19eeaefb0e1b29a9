// Multiplies many columns by all the reflectors of one pass at once, as LAPACK's larfb does, on the
// double-precision tensor cores. The product of the reflectors is I + V M Vᴴ, where M is a triangle.
//
// A block takes one tile. It keeps V in shared memory and derives M from Vᴴ V and the taus. Then it goes
// through its columns in strips of 16. Each warp holds some rows of a strip in registers, so the columns are
// read and written once. All products are transposed: that way the sums of one product are already spread
// over the lanes as the left operand of the next must be.
//
//   GROUPS  The groups of eight rows that one warp holds: 2, 4 or 8.
//
// A pass has at most SEGMENT reflectors. `BlockArguments` is defined in block.rs.
#include "arguments.cuh"
#include "reflector_tile.cuh"
#include "submatrix.cuh"
#include "tensor_core.cuh"

constexpr int WARPS = 8;
constexpr int HEIGHT = WARPS * GROUPS * 8;
constexpr int STRIP = 16;
constexpr int REFLECTOR_GROUPS = SEGMENT / 8;

static_assert(DOUBLE, "single precision is as fast on the ordinary units");

// One lane's share of 16 columns by 8 rows, with the real and imaginary parts apart. In lane 4g + t, entry
// (h, j) is in column g + 8h and row t + 4j.
struct Fragment {
    double parts[1 + COMPLEX][2][2] = {};

    INLINE Scalar entry(int h, int j) const { return scalar(parts[0][h][j], parts[COMPLEX][h][j]); }

    INLINE void set(int h, int j, Scalar value) {
        parts[0][h][j] = real_part(value);
        if (COMPLEX) parts[COMPLEX][h][j] = imaginary_part(value);
    }

    // Adds an 8 × 8 matrix times `columns`. This lane has the entries `first` and `second` of that matrix, in
    // its `matrix_row` and in columns t and t + 4.
    INLINE void add_product(Scalar first, Scalar second, const Fragment& columns) {
        double re[2] = {real_part(first), real_part(second)};
        add_warp_product(parts[0][0], parts[0][1], columns.parts[0], re);
#if COMPLEX
        double im[2] = {imaginary_part(first), imaginary_part(second)};
        double minus_im[2] = {-im[0], -im[1]};
        add_warp_product(parts[1][0], parts[1][1], columns.parts[1], re);
        add_warp_product(parts[0][0], parts[0][1], columns.parts[1], minus_im);
        add_warp_product(parts[1][0], parts[1][1], columns.parts[0], im);
#endif
    }
};

// block.rs computes the size of this struct, and must match it.
struct Shared {
    // The reflectors, in the order in which they are applied.
    Scalar v[SEGMENT][HEIGHT + 16];
    // Each warp's part of Vᴴ times a strip, as its lanes hold it, and the total for each column.
    Scalar partial_overlaps[WARPS][SEGMENT * STRIP];
    Scalar overlaps[STRIP][SEGMENT + 4];
    // The columns of Vᴴ V, and later those of M.
    Scalar triangle[SEGMENT][SEGMENT + 4];

    // With this skew, the lanes find their entries in different banks, both along and across the reflectors.
    INLINE Scalar& reflector(int k, int row) { return v[k][row + 8 * (k & 1) + (k & 6)]; }
};

// A warp's rows of a strip.
struct Strip {
    Fragment groups[GROUPS];

    // `row` is counted from the lane's first one, and so is a multiple of 4.
    INLINE Scalar entry(int h, int row) const { return groups[row / 8].entry(h, row / 4 % 2); }
    INLINE void set(int h, int row, Scalar value) { groups[row / 8].set(h, row / 4 % 2, value); }
};

// One thread's view of the tile.
struct Applying {
    const PassOperands& arguments;
    Shared& shared;
    u64 matrix;
    u64 tile;
    TileRows rows;
    int warp = threadIdx.x / 32;
    int lane = threadIdx.x % 32;
    int g = lane / 4;
    int t = lane % 4;
    // The tensor cores give this lane outputs 2t and 2t + 1. Permuting the rows makes those rows t and t + 4.
    int matrix_row = g / 2 + g % 2 * 4;
    // The first row that this warp holds.
    int top = warp * GROUPS * 8;

    INLINE bool is_adjoint() const { return arguments.op != Op::Plain; }
    INLINE int stored_position(int k) const { return is_adjoint() ? k : arguments.pass.steps - 1 - k; }

    // Calls `visit(h, row, address, exists)` for each entry of a strip that this lane holds. The address is
    // in `columns`, and `exists` says whether it is in bounds.
    template <class Visit>
    INLINE void for_each_entry(SubmatrixBatch columns, u64 first_col, Visit visit) const {
        UNROLL for (int h = 0; h < 2; h++) {
            u64 col = first_col + g + 8 * h;
            int rows_left = col < arguments.cols ? int(rows.height) - top - t : 0;
            Scalar* first = &Submatrix(columns, matrix)(rows.matrix_row(top + t), col);
            UNROLL for (int row = 0; row < GROUPS * 8; row += 4) {
                visit(h, row, first + row / SEGMENT * rows.segment_step + row % SEGMENT, row < rows_left);
            }
        }
    }

    INLINE void load(Strip& strip, u64 first_col) const {
        for_each_entry(arguments.source, first_col, [&](int h, int row, Scalar* stored, bool exists) {
            strip.set(h, row, exists ? *stored : scalar(0));
        });
    }

    INLINE void store(const Strip& strip, u64 first_col) const {
        for_each_entry(arguments.out, first_col, [&](int h, int row, Scalar* stored, bool exists) {
            if (exists) *stored = strip.entry(h, row);
        });
    }

    // Writes each reflector out in full, with its 1 and its zeros.
    INLINE void load_reflectors() const {
        Submatrix factors(arguments.factors, matrix);
        NO_UNROLL for (int k = warp; k < SEGMENT; k += WARPS) {
            int col = stored_position(k);
            bool exists = k < arguments.pass.steps;
            UNROLL for (int row = lane; row < HEIGHT; row += 32) {
                if (exists && row == col) {
                    shared.reflector(k, row) = scalar(1);
                } else {
                    start_copy<sizeof(Scalar)>(&shared.reflector(k, row), &factors(rows.matrix_row(row), col),
                                               exists && row > col && rows.has(row, col));
                }
            }
        }
        await_fetches();
        // Each warp reads its rows of the reflectors that the others have loaded.
        __syncthreads();
    }

    // Writes Vᴴ times each column of the strip to a row of `totals`. The whole block calls this.
    INLINE void find_overlaps(const Strip& strip, Scalar (*totals)[SEGMENT + 4]) const {
        Fragment sums[REFLECTOR_GROUPS];
        UNROLL for (int group = 0; group < GROUPS; group++) {
            UNROLL for (int k = 0; k < REFLECTOR_GROUPS; k++) {
                const Scalar* v = &shared.reflector(8 * k + matrix_row, top + 8 * group + t);
                sums[k].add_product(conjugated(v[0]), conjugated(v[4]), strip.groups[group]);
            }
        }
        UNROLL for (int at = 0; at < 4 * REFLECTOR_GROUPS; at++) {
            shared.partial_overlaps[warp][32 * at + lane] = sums[at / 4].entry(at / 2 % 2, at % 2);
        }
        // Each thread adds up the parts of all warps. The last strip's totals are no longer needed either.
        __syncthreads();
        UNROLL for (int at = warp; at < 4 * REFLECTOR_GROUPS; at += WARPS) {
            Scalar total = shared.partial_overlaps[0][32 * at + lane];
            UNROLL for (int other = 1; other < WARPS; other++) {
                total = total + shared.partial_overlaps[other][32 * at + lane];
            }
            totals[g + 8 * (at / 2 % 2)][8 * (at / 4) + t + 4 * (at % 2)] = total;
        }
        // Each warp reads all the totals, and may then write its part of the next ones.
        __syncthreads();
    }

    INLINE void find_overlaps_of_reflectors() const {
        NO_UNROLL for (int first = 0; first < SEGMENT; first += STRIP) {
            Strip strip;
            UNROLL for (int row = 0; row < GROUPS * 8; row += 4) {
                UNROLL for (int h = 0; h < 2; h++) {
                    strip.set(h, row, shared.reflector(first + g + 8 * h, top + row + t));
                }
            }
            find_overlaps(strip, shared.triangle + first);
        }
    }

    // Computes M. A reflector's weight is −τ vᴴ x, where x is the column after the earlier reflectors. That
    // recurrence is a forward substitution, and M is its solution for the identity. A lane takes one row of a
    // few columns of M.
    INLINE void find_triangle() const {
        constexpr int OWN = SEGMENT / WARPS;
        int steps = arguments.pass.steps;
        const Scalar* taus = arguments.taus + matrix * arguments.tau_stride + tile * steps;
        Scalar tau = lane < steps ? taus[stored_position(lane)] : scalar(0);
        Scalar factor = is_adjoint() ? -conjugated(tau) : -tau;
        Scalar weights[OWN];
        UNROLL for (int c = 0; c < OWN; c++) { weights[c] = lane == warp + c * WARPS ? factor : scalar(0); }
        UNROLL_BY(4) for (int k = 0; k < SEGMENT; k++) {
            Scalar coupling = lane > k ? factor * shared.triangle[k][lane] : scalar(0);
            UNROLL for (int c = 0; c < OWN; c++) {
                weights[c] = plus_product(weights[c], coupling, shuffled<32>(weights[c], k));
            }
        }
        // M replaces Vᴴ V once no warp reads that. The barriers of the first strip come before M is read.
        __syncthreads();
        UNROLL for (int c = 0; c < OWN; c++) { shared.triangle[warp + c * WARPS][lane] = weights[c]; }
    }

    INLINE void reflect(Strip& strip) const {
        find_overlaps(strip, shared.overlaps);

        Fragment weights[REFLECTOR_GROUPS];
        UNROLL for (int earlier = 0; earlier < REFLECTOR_GROUPS; earlier++) {
            int first = 8 * earlier + t;
            Fragment overlaps;
            UNROLL for (int h = 0; h < 2; h++) {
                overlaps.set(h, 0, shared.overlaps[g + 8 * h][first]);
                overlaps.set(h, 1, shared.overlaps[g + 8 * h][first + 4]);
            }
            UNROLL for (int k = earlier; k < REFLECTOR_GROUPS; k++) {
                int row = 8 * k + matrix_row;
                weights[k].add_product(shared.triangle[first][row], shared.triangle[first + 4][row],
                                       overlaps);
            }
        }

        UNROLL for (int group = 0; group < GROUPS; group++) {
            int row = top + 8 * group + matrix_row;
            UNROLL for (int k = 0; k < REFLECTOR_GROUPS; k++) {
                int first = 8 * k + t;
                strip.groups[group].add_product(shared.reflector(first, row),
                                                shared.reflector(first + 4, row), weights[k]);
            }
        }
    }
};

KERNEL void __launch_bounds__(32 * WARPS) apply_block(BlockArguments block) {
    extern __shared__ Shared storage[];
    const PassOperands& arguments = block.operands;
    // Neighbouring blocks share a tile, and take its strips in turn.
    u32 sharers = block.blocks_per_tile;
    u32 tiles = arguments.pass.tiles;
    u32 tile = blockIdx.x / sharers % tiles;
    Applying applying = {arguments, *storage, blockIdx.x / sharers / tiles, tile,
                         TileRows(arguments.pass, tile)};
    u64 first_col = blockIdx.x % sharers * STRIP;

    // Phase 1: ask for the first strip, and prepare the reflectors while it is on its way.
    Strip next;
    applying.load(next, first_col);
    applying.load_reflectors();
    applying.find_overlaps_of_reflectors();
    applying.find_triangle();

    // Phase 2: reflect each strip while the next is on its way.
    NO_UNROLL for (u64 col = first_col; col < arguments.cols; col += sharers * STRIP) {
        Strip strip = next;
        applying.load(next, col + sharers * STRIP);
        applying.reflect(strip);
        applying.store(strip, col);
    }
}
