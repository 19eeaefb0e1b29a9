// Narrow products on the double-precision tensor cores, straight from global memory:
// C = alpha op(A) op(B) + beta C. Single precision is accumulated in double precision too, and a complex
// product is four real ones.
//
// A warp computes one tile of one result, and reads its operands in the form that the instruction wants. That
// is eight neighbouring lines by four neighbouring terms, which suits either order of storage. The
// instruction takes 16 lines of one operand and 8 of the other, so the operand with more lines, the "wide"
// one, goes first. If one operand serves a whole batch, the lines of all the other's matrices can be stacked
// into the wide one. Very long sums are cut into parts, each with a result of its own.
//
// A "line" is a row of op(A) or a column of op(B), and a "term" is a position along a line.
//
//   WIDE_LINES, NARROW_LINES  The lines of each operand in a tile: multiples of 16 and of 8.
//   STEPS_AT_ONCE             The steps of eight terms whose reads are in flight together.
//
// `DirectTensorArguments` is defined in direct_tensor.rs, and `Lines` in direct.rs.
#include "arguments.cuh"
#include "division.cuh"
#include "read_ahead.cuh"
#include "tensor_core.cuh"

constexpr int WIDE = WIDE_LINES / 8;
constexpr int NARROW = NARROW_LINES / 8;

// A lane's share of one step of one operand: two terms, four apart, of COUNT lines, eight apart.
template <int COUNT> struct Fragment {
    Scalar values[COUNT][2];

    INLINE void real_parts(double (&parts)[COUNT][2]) const {
        UNROLL for (int i = 0; i < 2 * COUNT; i++) { parts[i / 2][i % 2] = real_part(values[i / 2][i % 2]); }
    }

    // Flipping the sign bit takes one integer instruction, where a negation and a choice would take three.
    INLINE void imaginary_parts(double (&parts)[COUNT][2], bool negates) const {
        UNROLL for (int i = 0; i < 2 * COUNT; i++) {
            double part = imaginary_part(values[i / 2][i % 2]);
            parts[i / 2][i % 2] =
                __hiloint2double(__double2hiint(part) ^ u32(negates) << 31, __double2loint(part));
        }
    }
};

// Where a line starts, if a stack of matrices has `lines_in_matrix` in each. Zero stands for no stack.
INLINE u64 start_in_stack(u64 line, u64 lines_in_matrix, u64 line_stride, u64 matrix_stride) {
    if (lines_in_matrix == 0) return line * line_stride;
    u64 line_in_matrix = take_digit(line, lines_in_matrix);
    return line * matrix_stride + line_in_matrix * line_stride;
}

// A lane's cursor along its COUNT lines of one operand. Lines and terms past the end are zeros.
template <int COUNT> class LaneLines {
    const Scalar* next[COUNT];
    bool has_line[COUNT];
    u64 step;

public:
    INLINE LaneLines(const Lines& all, u64 lines_in_matrix, u64 matrix, u64 first_line, u64 first_term)
        : step(4 * all.term_stride) {
        const Scalar* start = all.elements + matrix * all.matrix_stride + first_term * all.term_stride;
        UNROLL for (int i = 0; i < COUNT; i++) {
            has_line[i] = first_line + 8 * i < all.count;
            next[i] = start +
                      start_in_stack(first_line + 8 * i, lines_in_matrix, all.line_stride, all.matrix_stride);
        }
    }

    // `unread` counts the terms from this lane's next one to the end of the part.
    INLINE void read(Fragment<COUNT>& fragment, int unread) {
        UNROLL for (int half = 0; half < 2; half++) {
            UNROLL for (int i = 0; i < COUNT; i++) {
                fragment.values[i][half] = has_line[i] && 4 * half < unread ? read_ahead(next[i]) : scalar(0);
                next[i] += step;
            }
        }
    }
};

// The real or the imaginary part of a lane's share of the tile: two sums for each pair of its wide and narrow
// lines.
struct Sums {
    double values[WIDE][NARROW][2] = {};

    INLINE void add(const double (&wide)[WIDE][2], const double (&narrow)[NARROW][2]) {
        UNROLL for (int i = 0; i < WIDE; i += 2) {
            UNROLL for (int j = 0; j < NARROW; j++) {
                add_warp_product(values[i][j], values[i + 1][j], wide + i, narrow[j]);
            }
        }
    }
};

// The blocks that should fit on a multiprocessor, by the registers that a lane's sums and fragments take. The
// instruction wants the real and the imaginary parts apart, so complex fragments are held twice.
constexpr int DATA_BYTES = (1 + COMPLEX) * (sizeof(Sums) + STEPS_AT_ONCE * sizeof(Fragment<WIDE + NARROW>));
constexpr int RESIDENT = DATA_BYTES <= 4 * 80 ? 4 : DATA_BYTES <= 4 * 112 ? 3 : 2;

KERNEL void __launch_bounds__(128, RESIDENT) product(DirectTensorArguments arguments) {
    // Phase 1: find this warp's tile. Neighbouring warps share lines of the larger operand, so that it comes
    // from memory only once. That is the wide one, unless it is a short stack beside a long shared operand.
    bool is_wide_larger = arguments.wide.count >= arguments.narrow.count;
    u64 index = thread_index() / 32;
    u64 tile_of_smaller = take_digit(index, is_wide_larger ? arguments.narrow.tiles : arguments.wide.tiles);
    u64 tile_of_larger = take_digit(index, is_wide_larger ? arguments.wide.tiles : arguments.narrow.tiles);
    u64 first_narrow = (is_wide_larger ? tile_of_smaller : tile_of_larger) * NARROW_LINES;
    u64 first_wide = (is_wide_larger ? tile_of_larger : tile_of_smaller) * WIDE_LINES;
    u64 part = take_digit(index, arguments.parts);
    u64 matrix = index;
    if (matrix >= arguments.batch) return;

    // Lane 4g + t gets the sums for the instruction's narrow lines 2t and 2t + 1. Those two are fed from the
    // operand's lines t and t + 4, so that neighbouring lanes store neighbouring elements.
    int group = threadIdx.x % 32 / 4;
    int lane_in_group = threadIdx.x % 4;
    u64 start = part * arguments.terms_in_part;
    LaneLines<WIDE> wide(arguments.wide, arguments.stacked_lines, matrix, first_wide + group,
                         start + lane_in_group);
    LaneLines<NARROW> narrow(arguments.narrow, 0, matrix, first_narrow + group / 2 + group % 2 * 4,
                             start + lane_in_group);

    // Phase 2: add up the terms. The wide operand is never conjugated, since conj(a) b = conj(a conj(b)).
    [[maybe_unused]] bool conjugates_narrow = arguments.narrow.conjugates != arguments.wide.conjugates;
    Sums real_sums;
    Sums imaginary_sums;
    int terms = min(arguments.depth - start, arguments.terms_in_part);
    NO_UNROLL for (int unread = terms; unread > 0; unread -= 8 * STEPS_AT_ONCE) {
        Fragment<WIDE> from_wide[STEPS_AT_ONCE];
        Fragment<NARROW> from_narrow[STEPS_AT_ONCE];
        UNROLL for (int step = 0; step < STEPS_AT_ONCE; step++) {
            wide.read(from_wide[step], unread - 8 * step - lane_in_group);
            narrow.read(from_narrow[step], unread - 8 * step - lane_in_group);
        }
        UNROLL for (int step = 0; step < STEPS_AT_ONCE; step++) {
            if (step > 0 && 8 * step >= unread) break;
            double wide_real[WIDE][2];
            double narrow_real[NARROW][2];
            from_wide[step].real_parts(wide_real);
            from_narrow[step].real_parts(narrow_real);
            real_sums.add(wide_real, narrow_real);
#if COMPLEX
            double wide_imaginary[WIDE][2];
            double narrow_imaginary[NARROW][2];
            from_wide[step].imaginary_parts(wide_imaginary, false);
            imaginary_sums.add(wide_imaginary, narrow_real);
            from_narrow[step].imaginary_parts(narrow_imaginary, conjugates_narrow);
            imaginary_sums.add(wide_real, narrow_imaginary);
            // The product of the imaginary parts is subtracted.
            from_narrow[step].imaginary_parts(narrow_imaginary, !conjugates_narrow);
            real_sums.add(wide_imaginary, narrow_imaginary);
#endif
        }
    }

    // Phase 3: scale and store the sums. With a beta of zero, the old values are not read.
    Scalar alpha = arguments.alpha.value;
    Scalar beta = arguments.beta.value;
    Scalar* c =
        arguments.c + (part * arguments.batch + matrix) * arguments.wide.count * arguments.narrow.count;
    c += (first_narrow + lane_in_group) * arguments.narrow_stride;
    Scalar* lines[WIDE];
    UNROLL for (int i = 0; i < WIDE; i++) {
        u64 result_size = arguments.stacked_lines * arguments.narrow.count;
        lines[i] = c + start_in_stack(first_wide + group + 8 * i, arguments.stacked_lines,
                                      arguments.wide_stride, result_size);
    }
    int wide_left = min(arguments.wide.count - first_wide, u64(WIDE_LINES)) - group;
    int narrow_left = min(arguments.narrow.count - first_narrow, u64(NARROW_LINES)) - lane_in_group;
    auto is_inside = [&](int i, int j) { return 8 * i < wide_left && 4 * j < narrow_left; };
    auto element = [&](int i, int j) -> Scalar& { return lines[i][4 * j * arguments.narrow_stride]; };

    Scalar results[WIDE][2 * NARROW];
    UNROLL for (int i = 0; i < WIDE; i++) {
        UNROLL for (int j = 0; j < 2 * NARROW; j++) {
            Scalar sum = scalar(real_sums.values[i][j / 2][j % 2], imaginary_sums.values[i][j / 2][j % 2]);
            if (arguments.wide.conjugates) sum = conjugated(sum);
            results[i][j] = equals(alpha, 1) ? sum : alpha * sum;
        }
    }
    // All old values are read before any store, so that the reads can be in flight together.
    if (!equals(beta, 0)) {
        UNROLL for (int i = 0; i < WIDE; i++) {
            UNROLL for (int j = 0; j < 2 * NARROW; j++) {
                results[i][j] =
                    plus_product(results[i][j], beta, is_inside(i, j) ? element(i, j) : scalar(0));
            }
        }
    }
    UNROLL for (int j = 0; j < 2 * NARROW; j++) {
        UNROLL for (int i = 0; i < WIDE; i++) {
            if (is_inside(i, j)) element(i, j) = results[i][j];
        }
    }
}
