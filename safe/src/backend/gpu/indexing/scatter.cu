// Combines the terms that have one index. A thread takes one term, or in the last kernel one result.
//
// Atomic operations come in any order, so they are all on integers, whose sums are exact. The first kernel
// finds each result's greatest exponent. The second cuts each term into LIMBS integers of `limb_bits` below
// that exponent, and adds those. What is cut off is far below one rounding of the largest term.
//
// Where many terms meet in few results, the blocks spread over several replicas of them.
//
//   IS_INDEX  Whether the terms are of type u32, and not `Real`. They need only one of the first two kernels.
//   IS_WIDE   Whether a term's number needs more than 32 bits.
//   LIMBS     The 64-bit integers of one sum.
//
// `ScatterArguments` is defined in scatter.rs.
#include "arguments.cuh"
#include "coordinates.cuh"

#if IS_INDEX
typedef u32 Term;
#else
typedef Real Term;
#endif

#if IS_WIDE
typedef u64 Offset;
#else
typedef u32 Offset;
#endif

// What is known of a result before its terms are added.
struct Summary {
    // The greatest index, or the greatest biased exponent of a finite number.
    u32 greatest;
    // One bit says that a term is +∞ and one that a term is −∞. NaN sets both.
    u32 infinities;
};

constexpr int BIAS = DOUBLE ? 1023 : 127;

INLINE u32 biased_exponent(Real term) {
    return DOUBLE ? __double2hiint(term) >> 20 & 0x7ff : __float_as_uint(term) >> 23 & 0xff;
}

// Every finite term is below 2 to this power.
INLINE int bound_of(Summary summary) { return int(summary.greatest) - BIAS + 1; }

// Calls `visit(term, result)` with this thread's term, if it has one whose index is in range.
template <class Visit> INLINE void with_own_term(const ScatterArguments& arguments, Visit visit) {
    u64 at = thread_index();
    if (at >= arguments.terms_shape.count) return;
    // As a matrix, each group has a column for each index, and a row for each element of a slice.
    Coordinates<Offset> place(at, arguments.terms_shape);
    u64 first_index =
        arguments.groups_per_list ? place.matrix / arguments.groups_per_list * arguments.len : 0;
    u32 index = arguments.indices[first_index + place.col];
    if (index >= arguments.extent) return;
    visit(static_cast<const Term*>(arguments.terms)[at],
          (u64(place.matrix) * arguments.extent + index) * arguments.width + place.row);
}

KERNEL void summarise(ScatterArguments arguments) {
    with_own_term(arguments, [&](Term term, u64 result) {
        Summary* summary = static_cast<Summary*>(arguments.summaries) + result;
        if (!IS_INDEX && !is_finite(Real(term))) {
            atomicOr(&summary->infinities, term > 0 ? 1 : term < 0 ? 2 : 3);
            return;
        }
        // Most terms are not the greatest so far, and a stale value only costs an atomic operation.
        u32 own = IS_INDEX ? u32(term) : biased_exponent(term);
        u32* seen = arguments.greatest_seen + blockIdx.x % arguments.replicas * arguments.results + result;
        if (own <= __ldcg(seen)) return;
        atomicMax(seen, own);
        atomicMax(&summary->greatest, own);
    });
}

KERNEL void add_limbs(ScatterArguments arguments) {
    with_own_term(arguments, [&](Term term, u64 result) {
        u64* limbs = arguments.limbs + (blockIdx.x % arguments.replicas * arguments.results + result) * LIMBS;
        if (IS_INDEX) {
            atomicAdd(limbs, u64(term));
            return;
        }
        if (!is_finite(Real(term))) return;
        Summary summary = static_cast<const Summary*>(arguments.summaries)[result];
        double rest = ldexp(double(term), int(arguments.limb_bits) - bound_of(summary));
        UNROLL for (int limb = 0; limb < LIMBS; limb++) {
            double whole = trunc(rest);
            if (whole != 0) atomicAdd(limbs + limb, u64(static_cast<long long>(whole)));
            rest = (rest - whole) * double(u64(1) << arguments.limb_bits);
        }
    });
}

KERNEL void conclude(ScatterArguments arguments) {
    u64 result = thread_index();
    if (result >= arguments.results) return;
    Summary summary = static_cast<const Summary*>(arguments.summaries)[result];
    u64 limbs[LIMBS] = {};
    UNROLL_BY(8) for (u32 replica = 0; replica < arguments.replicas; replica++) {
        UNROLL for (int limb = 0; limb < LIMBS; limb++) limbs[limb] +=
            arguments.limbs[(replica * arguments.results + result) * LIMBS + limb];
    }
    Term* out = static_cast<Term*>(arguments.out) + result;
    if (IS_INDEX) {
        // Only one of the two kernels has run.
        *out = summary.greatest + u32(limbs[0]);
        return;
    }
    double sum = 0;
    UNROLL for (int limb = LIMBS - 1; limb >= 0; limb--) {
        sum = (sum + double(static_cast<long long>(limbs[limb]))) / double(u64(1) << arguments.limb_bits);
    }
    sum = ldexp(sum, bound_of(summary));
    if (summary.infinities)
        sum = summary.infinities == 3   ? real_nan()
              : summary.infinities == 1 ? real_infinity()
                                        : -real_infinity();
    *out = sum;
}
