// Solves, determinants and Cholesky factors of small matrices in shared or local memory, for expressions.
// They have the pivoting, the range and the screen of the ordinary operations, and leave NaN in a result that
// fails.
//
// A group of threads takes one matrix, and all its threads get the same code. The operands must be visible to
// the whole group before a call, and the results are visible to it after the next barrier.
#pragma once
#include "careful.cuh"
#include "wide_substitution.cuh"

// Whether `holds` in any of the threads that must take the same branch as this group. It is a barrier for
// them.
INLINE bool any_in_step(const Group& group, bool holds) {
    if (group.warps > 1) return __syncthreads_or(holds);
    group.sync();
    return __any_sync(group.lanes.callers, holds);
}

// The first bad pivot decides, since a zero after an overflow says nothing about the matrix.
INLINE void judge_pivot(Code& code, Scalar pivot) {
    if (equals(pivot, 0)) fail(&code, Code::Singular);
    if (!is_finite(pivot)) fail(&code, Code::NotFinite);
}

// The value of a determinant whose elimination ended with `code`. A singular matrix is no failure here.
INLINE Code settle_determinant(Wide& determinant, Code code) {
    if (code != Code::Ok) determinant = Wide(code == Code::Singular ? scalar(0) : not_a_number());
    return code == Code::Singular ? Code::Ok : code;
}

INLINE Scalar sign_of(Wide determinant) {
    Scalar fraction = determinant.fraction;
    return equals(fraction, 0) ? fraction : fraction / magnitude(fraction);
}

INLINE Real logarithm_of(Wide determinant) {
    constexpr Real LN_2 = 0.6931471805599453;
    return fma(Real(determinant.exponent), LN_2, log(magnitude(determinant.fraction)));
}

// Fails the matrix if any thread has met a value that is not finite, and fills the result of a failed one
// with NaN.
INLINE Code conclude(const Group& group, Columns result, int n, Code code, bool has_non_finite) {
    if (group.any(has_non_finite)) fail(&code, Code::NotFinite);
    if (code == Code::Ok) return code;
    NO_UNROLL for (int at = group.thread(); at < n * int(result.count); at += group.size())
        result[at / n][at % n] = not_a_number();
    return code;
}

// The same threads, as the slow path takes them.
INLINE CooperativeGroup cooperative_group_of(const Group& group) {
    if (group.warps == 1) return CooperativeGroup(group.size());
    // A block has at most 256 threads.
    __shared__ Offer offers[2 * 256 / 32];
    return CooperativeGroup(group.size(), offers);
}

// The slow path overwrites `work`. Its `memory` has `CarefulMemory::bytes`.
RARE Code solve_carefully(CooperativeGroup group, Square a, Square work, Columns x, Columns b, void* memory) {
    CarefulSolver solver(group, a, work, {memory, a.n});
    return solver.solve(x, b, solver.settle(Content::Factors, {}));
}

RARE Code invert_carefully(CooperativeGroup group, Square a, Square x, void* memory) {
    return CarefulSolver(group, a, x, {memory, a.n}).invert({});
}

RARE Code find_determinant_carefully(CooperativeGroup group, Square a, Square work, void* memory,
                                     Wide* determinant) {
    CarefulSolver solver(group, a, work, {memory, a.n});
    Code code = solver.factor_for_determinant(false);
    Wide product(scalar(1));
    NO_UNROLL for (int k = 0; k < a.n && code == Code::Ok; k++) {
        product = product * Wide(work(k, k), -solver.shifts().row(k) - solver.shifts().col(k));
    }
    *determinant = product;
    return code;
}

// The matrix that is eliminated, and the memory for doing so.
struct EliminationInMemory {
    // It is only read.
    Square a;
    Square work;
    // It has `CarefulMemory::bytes`.
    void* memory;

    INLINE Scalar* probe() const { return CarefulMemory(memory, a.n).solution; }
    INLINE Real* column_sizes() const { return CarefulMemory(memory, a.n).sizes; }

    // Copies the matrix, and gives whether this thread has met a column whose size is extreme. NaN is passed
    // over.
    INLINE bool start(const Group& group) const {
        bool has_extreme = false;
        NO_UNROLL for (int col = group.thread(); col < a.n; col += group.size()) {
            Real size = 0;
            UNROLL_BY(4) for (int row = 0; row < a.n; row++) {
                work(row, col) = a(row, col);
                size = fmax(size, abs1(a(row, col)));
            }
            column_sizes()[col] = size;
            probe()[col] = scalar(0);
            has_extreme |= is_extreme(scalar(size));
        }
        // Other threads read these columns.
        group.sync();
        return has_extreme;
    }

    // Gaussian elimination with partial pivoting, which also treats the columns of `x`, and the probe if
    // there are any. A thread takes a column at a time. `see(k, pivot, is_swapped)` gets each pivot, and the
    // diagonal ends up with their reciprocals.
    template <class See> INLINE void run(const Group& group, Columns x, See see) const {
        int n = a.n;
        int probe_col = n + x.count;
        int cols = x.count > 0 ? probe_col + 1 : n;
        NO_UNROLL for (int k = 0; k < n; k++) {
            // Each thread searches the pivot's column for itself, and no one writes to that column.
            Scalar displaced = work(k, k);
            Scalar pivot = displaced;
            int pivot_row = k;
            UNROLL_BY(4) for (int row = k + 1; row < n; row++) {
                Scalar candidate = work(row, k);
                if (abs1(candidate) > abs1(pivot)) {
                    pivot = candidate;
                    pivot_row = row;
                }
            }
            see(k, pivot, pivot_row != k);
            Scalar scale = reciprocal(pivot);
            NO_UNROLL for (int col = k + 1 + group.thread(); col < cols; col += group.size()) {
                Scalar* column = col < n ? &work(0, col) : col < probe_col ? x[col - n] : probe();
                Scalar top = col == probe_col ? pushed(column[pivot_row], probe_entry(k)) : column[pivot_row];
                column[pivot_row] = column[k];
                column[k] = top;
                UNROLL_BY(4) for (int row = k + 1; row < n; row++) {
                    Scalar multiplier = (row == pivot_row ? displaced : work(row, k)) * scale;
                    column[row] = minus_product(column[row], multiplier, top);
                }
            }
            // The next column is complete, and no thread still reads this one.
            group.sync();
            if (group.thread() == 0) work(k, k) = scale;
        }
        // The diagonal is complete too.
        group.sync();
    }

    // Turns the right-hand sides in `x` into the solutions, and gives whether those are suspect.
    INLINE bool solve_and_screen(const Group& group, Columns x) const {
        int n = a.n;
        bool is_in_doubt = start(group);
        NO_UNROLL for (int col = group.thread(); col < x.count; col += group.size()) {
            Real size = 0;
            UNROLL_BY(4) for (int row = 0; row < n; row++) size = fmax(size, abs1(x[col][row]));
            is_in_doubt |= is_extreme(scalar(size));
        }
        // The elimination changes those columns.
        group.sync();

        Real rounding = 0;
        run(group, x, [&](int k, Scalar pivot, bool) {
            is_in_doubt |= has_grown(abs1(pivot), column_sizes()[k], n);
            rounding = fmax(rounding, rounding_of(abs1(pivot), column_sizes()[k], n));
        });

        NO_UNROLL for (int col = group.thread(); col <= x.count; col += group.size()) {
            bool is_probe = col == x.count;
            Scalar* column = is_probe ? probe() : x[col];
            Real taint = 0;
            Real squares = 0;
            NO_UNROLL for (int k = n - 1; k >= 0; k--) {
                Scalar sum = is_probe ? scalar(0) : column[k];
                UNROLL_BY(4)
                for (int known = k + 1; known < n; known++)
                    sum = minus_product(sum, work(k, known), column[known]);
                column[k] = (is_probe ? pushed(sum, abs1(column[k])) : sum) * work(k, k);
                taint = tainted(taint, column[k]);
                squares = plus_square(squares, column[k] * rounding);
            }
            is_in_doubt |= is_probe ? is_suspect(1, squares) : taint != 0;
        }
        return group.any(is_in_doubt);
    }
};

// `x` starts as a copy of `b`.
INLINE Code solve_in_memory(const Group& group, EliminationInMemory matrix, Columns x, Columns b) {
    if (__builtin_expect(!matrix.solve_and_screen(group, x), 1)) return Code::Ok;
    return solve_carefully(cooperative_group_of(group), matrix.a, matrix.work, x, b, matrix.memory);
}

// `x` starts as the identity.
INLINE Code invert_in_memory(const Group& group, EliminationInMemory matrix, Columns x) {
    if (__builtin_expect(!matrix.solve_and_screen(group, x), 1)) return Code::Ok;
    return invert_carefully(cooperative_group_of(group), matrix.a, {x.start, x.pitch, matrix.a.n},
                            matrix.memory);
}

INLINE Code find_determinant_in_memory(const Group& group, EliminationInMemory matrix, Wide& determinant) {
    int n = matrix.a.n;
    // A row that is negligible in every column would lose its multipliers to underflow.
    RangeCheck check;
    NO_UNROLL for (int col = group.thread(); col < n; col += group.size()) {
        UNROLL_BY(4) for (int row = 0; row < n; row++) check.see(matrix.a(row, col));
    }
    matrix.start(group);
    Code code = Code::Ok;
    bool is_ruined = false;
    matrix.run(group, {}, [&](int k, Scalar pivot, bool is_swapped) {
        judge_pivot(code, pivot);
        is_ruined |= k < n - 1 && has_grown(abs1(pivot), matrix.column_sizes()[k], n);
        determinant = determinant * Wide(is_swapped ? -pivot : pivot);
    });
    if (__builtin_expect(group.any(check.has_extreme() || is_ruined || code == Code::NotFinite), 0)) {
        Wide found(scalar(1));
        code = find_determinant_carefully(cooperative_group_of(group), matrix.a, matrix.work, matrix.memory,
                                          &found);
        determinant = found;
    }
    return settle_determinant(determinant, code);
}

__device__ __noinline__ void scale_tiny_diagonal(Group group, Square a, short* row_shifts) {
    equilibrate_hermitian(group, a, a.start, row_shifts);
}

// Overwrites the lower triangle of `a` with its Cholesky factor, and the rest with zeros. A thread takes a
// row at a time. `row_shifts` has room for n numbers.
INLINE Code cholesky_in_memory(const Group& group, Square a, short* row_shifts) {
    int n = a.n;

    // Phase 1: screen the triangle, and scale it if its diagonal has a tiny entry.
    bool has_non_finite = false;
    bool has_tiny_diagonal = false;
    NO_UNROLL for (int row = group.thread(); row < n; row += group.size()) {
        a(row, row) = scalar(real_part(a(row, row)));
        has_tiny_diagonal |= is_tiny_diagonal(a(row, row));
        UNROLL_BY(4) for (int col = 0; col < n; col++) {
            if (col > row) a(row, col) = scalar(0);
            has_non_finite |= !is_finite(a(row, col));
        }
    }
    Code code = group.any(has_non_finite) ? Code::NotFinite : Code::Ok;
    bool is_scaled = any_in_step(group, has_tiny_diagonal);
    if (is_scaled) scale_tiny_diagonal(group, a, row_shifts);

    // Phase 2: compute one column after another from those on its left. Each thread finds the pivot for
    // itself.
    NO_UNROLL for (int k = 0; k < n; k++) {
        Real pivot = real_part(a(k, k));
        UNROLL_BY(4)
        for (int col = 0; col < k; col++)
            pivot = real_part(minus_product(scalar(pivot), a(k, col), conjugated(a(k, col))));
        if (!(pivot > 0)) fail(&code, Code::NotPositiveDefinite);
        Real root = sqrt(pivot);
        Real scale = 1 / root;
        NO_UNROLL for (int row = k + 1 + group.thread(); row < n; row += group.size()) {
            Scalar sum = a(row, k);
            UNROLL_BY(4)
            for (int col = 0; col < k; col++)
                sum = minus_product(sum, a(row, col), conjugated(a(k, col)));
            a(row, k) = sum * scale;
        }
        // The column is complete, and no thread still reads its diagonal entry.
        group.sync();
        if (group.thread() == 0) a(k, k) = scalar(root);
    }
    // The diagonal is complete too.
    group.sync();
    if (is_scaled) unscale_cholesky(group, a, row_shifts);
    return conclude(group, {a.start, a.pitch, u64(n)}, n, code, false);
}

__device__ __noinline__ bool solve_column_wide(Factors factors, Scalar* x, const Scalar* b) {
    return solve_wide(Lanes(1), factors, x, {false, b, 0});
}

INLINE void substitute_column(const Factors& factors, Uplo uplo, Op op, Scalar* x) {
    int n = factors.n;
    bool is_forward = has_below(uplo) == (op == Op::Plain);
    NO_UNROLL for (int step = 0; step < n; step++) {
        int row = is_forward ? step : n - 1 - step;
        Scalar sum = x[row];
        UNROLL_BY(4) for (int earlier = 0; earlier < step; earlier++) {
            int col = is_forward ? earlier : n - 1 - earlier;
            sum = minus_product(sum, factors.entry(row, col, op), x[col]);
        }
        x[row] = has_diagonal(uplo) ? quotient(sum, factors.entry(row, row, op)) : sum;
    }
}

// Solves with a triangle or a Cholesky factor for `b` into `x`. A thread takes a column at a time. A column
// with extreme entries or pivots, or one that overflows, is solved with unbounded exponents.
INLINE Code substitute_in_memory(const Group& group, const Factors& factors, Columns x, Columns b) {
    int n = factors.n;
    Code code = Code::Ok;
    RangeCheck pivots;
    NO_UNROLL for (int k = 0; k < n && has_diagonal(factors.uplo); k++) {
        judge_pivot(code, factors.entry(k, k, Op::Plain));
        pivots.see(factors.entry(k, k, Op::Plain));
    }

    bool has_non_finite = false;
    NO_UNROLL for (int col = group.thread(); col < x.count && code == Code::Ok; col += group.size()) {
        RangeCheck check = pivots;
        UNROLL_BY(4) for (int row = 0; row < n; row++) {
            x[col][row] = b[col][row];
            check.see(b[col][row]);
        }
        substitute_column(factors, factors.uplo, factors.op, x[col]);
        if (factors.form == Form::Cholesky) substitute_column(factors, Uplo::Lower, Op::Adjoint, x[col]);
        bool is_in_doubt = check.has_extreme();
        UNROLL_BY(4) for (int row = 0; row < n; row++) is_in_doubt |= !is_finite(x[col][row]);
        if (is_in_doubt) has_non_finite |= !solve_column_wide(factors, x[col], b[col]);
    }
    return conclude(group, x, n, code, has_non_finite);
}
