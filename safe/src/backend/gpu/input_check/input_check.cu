// What surrounds a blocked or a vendor's factorisation in global memory: checking the input for NaN and
// infinity, equilibrating extreme matrices, checking the results, scaling them back, and filling the failed
// ones with NaN. See equilibrate.cuh. The kernels have no compile-time parameters, and their PTX is
// committed.
//
// The arguments and `Purpose` are defined in mod.rs.
#include "arguments.cuh"
#include "equilibrate.cuh"

// Calls `inspect(at, value, is_real)` on four elements for each thread, with zero for those outside the
// triangle. `is_real` holds on the diagonal of a Hermitian matrix. If `is_copied`, the values are also
// copied, with zeros for NaN and infinity, on which some of cuSOLVER's routines hang.
template <class Inspect> INLINE void inspect_elements(const Elements& elements, Inspect inspect) {
    u64 first = u64(blockIdx.x) * 4 * blockDim.x + threadIdx.x;
    Scalar values[4];
    bool is_real[4] = {};
    UNROLL for (int step = 0; step < 4; step++) {
        u64 at = first + step * blockDim.x;
        bool is_read = at < elements.count;
        if (elements.uplo != Uplo::Whole) {
            u32 row = at % elements.n;
            u32 col = at / elements.n % elements.n;
            is_read &= is_in(elements.uplo, row, col);
            is_real[step] = row == col && elements.uplo == Uplo::Hermitian;
        }
        values[step] = is_read ? elements.a[at] : scalar(0);
    }
    UNROLL for (int step = 0; step < 4; step++) {
        u64 at = first + step * blockDim.x;
        if (at >= elements.count) return;
        Scalar value = is_real[step] ? scalar(real_part(values[step])) : values[step];
        inspect(at, value, is_real[step]);
        if (elements.is_copied) elements.copy[at] = is_finite(value) ? value : scalar(0);
    }
}

// Fails the matrices whose triangle is not finite.
KERNEL void fail_non_finite(FailNonFiniteArguments arguments) {
    u64 size = arguments.elements.n * arguments.elements.n;
    inspect_elements(arguments.elements, [&](u64 at, Scalar value, bool) {
        if (!is_finite(value)) fail(arguments.codes + at / size, Code::NotFinite);
    });
}

// Fails the matrices that potrf could not factor, and clears the upper triangles. potrf may report success
// after a pivot that is not positive. Its input was finite, so a zero on the diagonal or a NaN in the factor
// has no other cause.
KERNEL void check_cholesky(CheckCholeskyArguments arguments) {
    u64 size = arguments.elements.n * arguments.elements.n;
    inspect_elements(arguments.elements, [&](u64 at, Scalar value, bool is_root) {
        bool is_bad_root =
            is_root && (equals(value, 0) || (arguments.info && arguments.info[at / size] != 0));
        if (is_bad_root || !is_finite(value)) fail(arguments.codes + at / size, Code::NotPositiveDefinite);
    });
}

// What `check_input` found in a matrix. It overlays `Shifts::flag`, which starts as zero.
struct Findings {
    bool is_extreme;
    bool is_not_finite;

    static INLINE Findings& in(Shifts shifts) { return *reinterpret_cast<Findings*>(shifts.start); }
};

// Copies the matrices, and notes which of them are extreme or not finite.
KERNEL void check_input(CheckInputArguments arguments) {
    u64 n = arguments.elements.n;
    inspect_elements(arguments.elements, [&](u64 at, Scalar value, bool) {
        if (!is_extreme(value)) return;
        Findings& findings = Findings::in(Shifts::of(arguments.shifts, at / (n * n), n));
        bool& finding = is_finite(value) ? findings.is_extreme : findings.is_not_finite;
        // Most threads of an extreme matrix come here, and reading is cheaper than writing.
        if (!finding) finding = true;
    });
}

// A block's share of the batch. Each thread checks one matrix, and then the whole block processes, one at a
// time, the few that need work.
struct BlockShare {
    const RareWorkArguments& all;

    INLINE u64 first() const { return u64(blockIdx.x) * all.per_block; }
    INLINE u64 end() const { return min(first() + all.per_block, all.batch); }
    // The matrix that this thread checks.
    INLINE u64 checked() const { return first() + threadIdx.x; }
    INLINE Square square(u64 matrix) const { return {all.a + matrix * all.n * all.n, u64(all.n), all.n}; }
    INLINE Shifts shifts(u64 matrix) const { return Shifts::of(all.shifts, matrix, all.n); }
};

INLINE void equilibrate_for(Purpose purpose, const Group& group, Square a, Shifts shifts) {
    if (purpose != Purpose::Cholesky) {
        equilibrate(group, a, shifts, purpose != Purpose::Lu);
        return;
    }
    bool has_tiny_diagonal = false;
    for (int k = group.thread(); k < a.n; k += group.size()) {
        has_tiny_diagonal |= is_tiny_diagonal(a(k, k));
    }
    if (group.any(has_tiny_diagonal)) {
        equilibrate_hermitian(group, a, a.start, &shifts.row(0));
    } else if (group.thread() == 0) {
        shifts.flag() = false;
    }
}

// Turns the findings of `check_input` into each matrix's code, and equilibrates the extreme matrices.
KERNEL void __launch_bounds__(1024) equilibrate_flagged(RareWorkArguments arguments) {
    Group group = Group::whole_block();
    BlockShare share = {arguments};
    bool is_extreme = false;
    if (share.checked() < share.end()) {
        Findings findings = Findings::in(share.shifts(share.checked()));
        is_extreme = findings.is_extreme;
        arguments.outcomes.codes[share.checked()] = findings.is_not_finite ? Code::NotFinite : Code::Ok;
        share.shifts(share.checked()).flag() = is_extreme;
    }
    // This vote also lets every thread see all flags.
    if (!group.any(is_extreme)) return;
    for (u64 matrix = share.first(); matrix < share.end(); matrix++) {
        // This is a vote, because all threads must read the flag before any of them changes it.
        if (group.any(share.shifts(matrix).flag()))
            equilibrate_for(arguments.purpose, group, share.square(matrix), share.shifts(matrix));
    }
}

// Turns the result for a scaled matrix into that for the original one, and gives its outcome.
INLINE Code unscale(Purpose purpose, const Group& group, Square x, Shifts shifts) {
    if (purpose == Purpose::Cholesky) {
        unscale_cholesky(group, x, &shifts.row(0));
        return Code::Ok;
    }
    bool has_overflow = false;
    bool has_zero_pivot = false;
    x.for_each(group, [&](int row, int col) {
        int shift_of_lu = row <= col ? -shifts.col(col) : 0;
        int shift_of_inverse = shifts.col(row) + shifts.row(col);
        Scalar value = shifted(x(row, col), purpose == Purpose::Lu ? shift_of_lu : shift_of_inverse);
        has_overflow |= !is_finite(value);
        has_zero_pivot |= purpose == Purpose::Lu && row == col && equals(value, 0);
        x(row, col) = value;
    });
    return group.any(has_zero_pivot) ? Code::Singular : group.any(has_overflow) ? Code::NotFinite : Code::Ok;
}

// Ends a factorisation or an inversion: scales the results back, and fills the failed ones with NaN.
KERNEL void __launch_bounds__(1024) finish_factoring(RareWorkArguments arguments) {
    Group group = Group::whole_block();
    BlockShare share = {arguments};
    Code* codes = arguments.outcomes.codes;
    auto needs_unscaling = [&](u64 matrix) {
        return arguments.purpose != Purpose::ScaledLu && share.shifts(matrix).flag();
    };
    bool needs_work = share.checked() < share.end() &&
                      (codes[share.checked()] != Code::Ok || needs_unscaling(share.checked()));
    if (!group.any(needs_work)) return;
    for (u64 matrix = share.first(); matrix < share.end(); matrix++) {
        Square x = share.square(matrix);
        Code outcome = codes[matrix];
        if (outcome == Code::Ok && needs_unscaling(matrix)) {
            outcome = unscale(arguments.purpose, group, x, share.shifts(matrix));
            // All threads have read the code by now, since a failure is found by a vote.
            if (outcome != Code::Ok && threadIdx.x == 0) {
                codes[matrix] = outcome;
                if (arguments.verdicts) arguments.verdicts[matrix] = outcome;
            }
        }
        if (outcome == Code::Ok) continue;
        x.for_each(group, [&](int row, int col) { x(row, col) = not_a_number(); });
        if (threadIdx.x == 0) *arguments.outcomes.failure_flag = 1;
    }
}
