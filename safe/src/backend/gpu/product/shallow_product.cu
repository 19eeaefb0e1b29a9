// Wide products with few rows and a few terms, whose time is dominated by the stores:
// C = alpha op(A) op(B) + beta C.
//
// A block takes a strip of columns of one result. Thread t keeps row t % rows of op(A) in registers, and
// starts at column t / rows of the strip. So the block's stores are contiguous, and it moves along the strip
// as one.
//
//   MOST_TERMS  The most terms of a sum.
//   TURNS       The columns whose reads a thread has in flight together.
//
// `ShallowArguments` is defined in shallow.rs, and `Lines` in direct.rs.
#include "arguments.cuh"

KERNEL void __launch_bounds__(256) product(ShallowArguments arguments) {
    const Lines& left = arguments.left;
    const Lines& right = arguments.right;

    // Phase 1: find this thread's row, and its first column.
    u32 rows = left.count;
    u32 row = threadIdx.x % rows;
    u32 abreast = blockDim.x / rows;
    u64 matrix = blockIdx.x / arguments.strips;
    u64 first_col = u64(blockIdx.x % arguments.strips) * arguments.cols_in_strip + threadIdx.x / rows;
    if (first_col >= right.count) return;
    // The block's last threads start further into the strip, and so have fewer of its columns ahead of them.
    int cols_ahead = min(right.count - first_col, u64(arguments.cols_in_strip - threadIdx.x / rows));

    // Phase 2: load the row. The right operand needs no conjugating, since a conj(b) = conj(conj(a) b).
    Scalar factors[MOST_TERMS];
    const Scalar* terms[MOST_TERMS];
    UNROLL for (int term = 0; term < MOST_TERMS; term++) {
        u64 at = matrix * left.matrix_stride + row * left.line_stride + term * left.term_stride;
        Scalar factor = term < arguments.depth ? left.elements[at] : scalar(0);
        factors[term] = left.conjugates != right.conjugates ? conjugated(factor) : factor;
        terms[term] = right.elements + matrix * right.matrix_stride + first_col * right.line_stride +
                      term * right.term_stride;
    }
    Scalar* c = arguments.c + (matrix * right.count + first_col) * rows + row;
    Scalar alpha = arguments.alpha.value;
    Scalar beta = arguments.beta.value;

    NO_UNROLL for (int done = 0; done < cols_ahead; done += TURNS * abreast) {
        // Phase 3: read the columns. With a beta of zero, the old values are not read.
        Scalar values[TURNS][MOST_TERMS];
        Scalar olds[TURNS];
        UNROLL for (int turn = 0; turn < TURNS; turn++) {
            // A column past the end repeats this round's first.
            u32 col = done + turn * abreast < cols_ahead ? done + turn * abreast : done;
            UNROLL for (int term = 0; term < MOST_TERMS; term++) {
                values[turn][term] =
                    term < arguments.depth ? terms[term][col * u32(right.line_stride)] : scalar(0);
            }
            olds[turn] = equals(beta, 0) ? scalar(0) : c[col * rows];
        }

        // Phase 4: form, scale and store the sums.
        UNROLL for (int turn = 0; turn < TURNS; turn++) {
            Scalar sum = scalar(0);
            UNROLL for (int term = 0; term < MOST_TERMS; term++) {
                sum = plus_product(sum, factors[term], values[turn][term]);
            }
            if (right.conjugates) sum = conjugated(sum);
            if (!COMPLEX || !equals(alpha, 1)) sum = alpha * sum;
            u32 col = done + turn * abreast;
            if (col < cols_ahead) c[col * rows] = plus_product(sum, beta, olds[turn]);
        }
    }
}
