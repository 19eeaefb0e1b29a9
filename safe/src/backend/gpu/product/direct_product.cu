// Products of any extents, straight from global memory: C = alpha op(A) op(B) + beta C.
//
// It suits products that use each element only a few times, and those too small for a kernel of their own.
// A few neighbouring lanes compute a tile of one result, whose rows and columns are spread evenly over that
// result. The lanes take the terms in turn. Very long sums are cut into parts, each with a result of its own.
//
// A "line" is a row of op(A) or a column of op(B), and a "term" is a position along a line.
//
//   TILE_ROWS, TILE_COLS  The elements of C for one group of lanes.
//
// `DirectArguments` and `Lines` are defined in direct.rs.
#include "arguments.cuh"
#include "division.cuh"
#include "group.cuh"
#include "read_ahead.cuh"

// In double precision, reading ahead gains nothing, and it costs registers.
INLINE Scalar read_term(const Scalar* term) { return DOUBLE ? *term : read_ahead(term); }

// A lane's cursor along the COUNT lines of one operand that its tile needs. A line past the edge repeats the
// last.
template <int COUNT> struct TileLines {
    const Lines& all;
    u64 first;
    const Scalar* next[COUNT];
    u64 step;

    INLINE TileLines(const Lines& all, u64 matrix, u64 tile, u64 first_term, int terms_in_step)
        : all(all), first(tile), step(terms_in_step * all.term_stride) {
        const Scalar* start = all.elements + matrix * all.matrix_stride + first_term * all.term_stride;
        UNROLL for (int i = 0; i < COUNT; i++) {
            next[i] = start + min(line(i), all.count - 1) * all.line_stride;
        }
    }

    INLINE u64 line(int i) const { return first + i * all.tiles; }
    INLINE bool has_line(int i) const { return line(i) < all.count; }

    // Reads the next term of each line, or gives zeros if the sum has ended.
    INLINE void read(Scalar (&values)[COUNT], bool has_term) {
        UNROLL for (int i = 0; i < COUNT; i++) {
            values[i] = has_term ? read_term(next[i]) : scalar(0);
            next[i] += step;
        }
    }

    INLINE Scalar as_read(Scalar stored) const { return all.conjugates ? conjugated(stored) : stored; }
};

constexpr int TERMS_AT_ONCE = TILE_ROWS * TILE_COLS * sizeof(Scalar) > 64 ? 1
                              : TILE_ROWS * TILE_COLS > 4                 ? 2
                                                                          : 4;

KERNEL void __launch_bounds__(128) product(DirectArguments arguments) {
    // Phase 1: find this thread's tile.
    Lanes lanes(1 << arguments.lane_bits);
    u64 index = thread_index() >> arguments.lane_bits;
    u64 tile_down = take_digit(index, arguments.left.tiles);
    u64 tile_across = take_digit(index, arguments.right.tiles);
    u64 part = take_digit(index, arguments.parts);
    u64 matrix = index;
    if (matrix >= arguments.batch) return;
    u64 start = part * arguments.terms_in_part;
    TileLines<TILE_ROWS> rows(arguments.left, matrix, tile_down, start + lanes.lane, lanes.count);
    TileLines<TILE_COLS> cols(arguments.right, matrix, tile_across, start + lanes.lane, lanes.count);

    // Phase 2: add up this lane's terms. The reads for several terms are in flight together.
    Scalar sums[TILE_ROWS][TILE_COLS] = {};
    int terms = min(arguments.depth - start, arguments.terms_in_part);
    NO_UNROLL for (int term = lanes.lane; term < terms; term += TERMS_AT_ONCE * lanes.count) {
        Scalar left[TERMS_AT_ONCE][TILE_ROWS];
        Scalar right[TERMS_AT_ONCE][TILE_COLS];
        UNROLL for (int turn = 0; turn < TERMS_AT_ONCE; turn++) {
            bool has_term = term + turn * lanes.count < terms;
            rows.read(left[turn], has_term);
            cols.read(right[turn], has_term);
        }
        UNROLL for (int turn = 0; turn < TERMS_AT_ONCE; turn++) {
            UNROLL for (int i = 0; i < TILE_ROWS; i++) {
                UNROLL for (int j = 0; j < TILE_COLS; j++) {
                    sums[i][j] =
                        plus_product(sums[i][j], rows.as_read(left[turn][i]), cols.as_read(right[turn][j]));
                }
            }
        }
    }

    // Phase 3: give each lane the totals.
    NO_UNROLL for (int distance = 1; distance < lanes.count; distance *= 2) {
        UNROLL for (int i = 0; i < TILE_ROWS; i++) {
            UNROLL for (int j = 0; j < TILE_COLS; j++) {
                sums[i][j] = sums[i][j] + lanes.scalar_across(sums[i][j], distance);
            }
        }
    }

    // Phase 4: the lanes scale and store the elements in turn. With a beta of zero, the old values are not
    // read.
    Scalar alpha = arguments.alpha.value;
    Scalar beta = arguments.beta.value;
    Scalar* c =
        arguments.c + (part * arguments.batch + matrix) * arguments.left.count * arguments.right.count;
    auto element = [&](int i, int j) -> Scalar& {
        return c[cols.line(j) * arguments.left.count + rows.line(i)];
    };
    auto is_mine = [&](int i, int j) {
        return (((j * TILE_ROWS + i) & (lanes.count - 1)) == lanes.lane) & rows.has_line(i) &
               cols.has_line(j);
    };
    UNROLL for (int j = 0; j < TILE_COLS && !equals(alpha, 1); j++) {
        UNROLL for (int i = 0; i < TILE_ROWS; i++) { sums[i][j] = alpha * sums[i][j]; }
    }
    // All old values are read before any store, so that the reads can be in flight together.
    UNROLL for (int j = 0; j < TILE_COLS && !equals(beta, 0); j++) {
        UNROLL for (int i = 0; i < TILE_ROWS; i++) {
            sums[i][j] = plus_product(sums[i][j], beta, is_mine(i, j) ? element(i, j) : scalar(0));
        }
    }
    UNROLL for (int j = 0; j < TILE_COLS; j++) {
        UNROLL for (int i = 0; i < TILE_ROWS; i++) {
            if (is_mine(i, j)) element(i, j) = sums[i][j];
        }
    }
}
