// The eigenvalues and eigenvectors of real tridiagonal matrices, by Cuppen's divide and conquer.
//
// A matrix is padded to 2ᵏ leaves of one order, and torn between them. leaves.cu solves those. Each
// level then merges pairs of halves, whose vectors are Q₁ and Q₂: `deflate`, `find_roots`, `correct_weights`
// and `form_vectors` find the eigenvectors S of D + ρ z zᵀ, and a product gives diag(Q₁, Q₂) S. All that is
// not a matrix is in double precision.
//
// The padding lies above all eigenvalues and is not coupled to them, so it deflates and ends up last.
//
//   THREADS  The threads of a block.
//
// The arguments are defined in divide_and_conquer.rs.
#include "arguments.cuh"
#include "secular.cuh"
#include "spectral.cuh"

// What is known of each row of S.
struct Row {
    // Its entry of z, before any rotation.
    double z;
    // The pole that it has become part of, or -1 if its z is negligible.
    int pole;
    // Its place in the order of D.
    int place;
};

// A deflated eigenvector of D + ρ z zᵀ. Rotations gather the z of close entries of D into one pole, and each
// leaves a vector in the rows gathered so far that is orthogonal to z.
struct Deflated {
    // It is `own` in the row at `place`, and z times `earlier` in the pole's earlier rows.
    double own;
    double earlier;
    int pole;
    int place;
};

// The state of one merge. Its first `count` roots are those of the secular equation, and the others deflated.
struct Merge {
    int order;
    int& count;
    double* values;
    Pole* poles;
    Root* roots;
    Row* rows;
    Deflated* deflated;
    // Its first row, counted through the whole batch.
    u32 first;
    u32 matrix;
    // The entry between the halves.
    double coupling = 0;

    INLINE Merge(const MergeArguments& arguments, u32 number)
        : order(arguments.order), count(arguments.counts[number]), first(number * order) {
        u64 all = arguments.batch * arguments.padded;
        double* state = static_cast<double*>(arguments.state);
        static_assert(8 + sizeof(Pole) + sizeof(Root) + sizeof(Row) + sizeof(Deflated) == 88,
                      "the host's size");
        values = state + first;
        poles = reinterpret_cast<Pole*>(state + all) + first;
        roots = reinterpret_cast<Root*>(state + 4 * all) + first;
        rows = reinterpret_cast<Row*>(state + 6 * all) + first;
        deflated = reinterpret_cast<Deflated*>(state + 8 * all) + first;
        matrix = first / arguments.padded;
        u32 middle = first % arguments.padded + order / 2;
        if (middle < arguments.n)
            coupling = arguments.tridiagonal[2 * (u64(matrix) * arguments.n + middle - 1) + 1];
    }

    INLINE double rho() const { return 2 * fabs(coupling); }
};

// A change of the matrix up to this is negligible.
INLINE Real tolerance_of(const MergeArguments& arguments, u32 matrix) {
    return ULP / 2 * arguments.bounds[matrix];
}

struct Entry {
    double d;
    double z;
    int row;
};

// Goes through the sorted entries, as LAPACK's laed2 does, and makes each a pole, a part of the last pole, or
// deflated. A warp takes 32 at a time, up to the first that joins the pole before it. It leaves squares as
// weights.
INLINE void find_poles(const Merge& merge, const Entry* entries, double tolerance) {
    int lane = threadIdx.x, count = 0;
    u32 earlier_lanes = (1u << lane) - 1;
    double last_pole = 0, last_squares = 0;
    NO_UNROLL for (int first = 0; first < merge.order;) {
        int place = first + lane;
        auto [d, z, row] = entries[min(place, merge.order - 1)];
        bool is_kept = place < merge.order && merge.rho() * fabs(z) > tolerance;
        u32 kept = __ballot_sync(WHOLE_WARP, is_kept), kept_before = kept & earlier_lanes;
        int poles_before = count + __popc(kept_before);
        double pole = __shfl_sync(WHOLE_WARP, d, 31 - __clz(kept_before));
        double squares = __shfl_sync(WHOLE_WARP, z * z, 31 - __clz(kept_before));
        if (kept_before == 0) pole = last_pole, squares = last_squares;

        // A rotation would leave (d − pole) times its sine and cosine beside the diagonal.
        double together = fma(z, z, squares), left_over = (d - pole) * z;
        bool joins = is_kept && poles_before > 0 &&
                     left_over * left_over * squares <= tolerance * tolerance * together * together;
        u32 joining = __ballot_sync(WHOLE_WARP, joins);
        int taken = min(joining ? __ffs(joining) : 32, merge.order - first);
        Pole own = {d, z * z};
        if (lane < taken) {
            // The deflated vectors are numbered from the end.
            int number = merge.order - 1 - (place - poles_before),
                own_pole = is_kept ? poles_before - joins : -1;
            merge.rows[row] = {z, own_pole, place};
            if (joins) {
                double scale = rsqrt(squares * together), moved = (d - pole) * (z * z / together);
                merge.roots[number] = {d - moved, 0};
                merge.deflated[number] = {-squares * scale, z * scale, own_pole, place};
                own = {fmin(pole + moved, d), together};
            } else if (is_kept) {
                merge.poles[own_pole] = own;
            } else {
                merge.roots[number] = {d, 0};
                merge.deflated[number] = {1, 0, -1, place};
            }
        }
        kept &= WHOLE_WARP >> (32 - taken);
        count += __popc(kept) - (joining != 0);
        if (kept != 0) {
            last_pole = __shfl_sync(WHOLE_WARP, own.value, 31 - __clz(kept));
            last_squares = __shfl_sync(WHOLE_WARP, own.weight, 31 - __clz(kept));
        }
        // The joined pole replaces one that another lane may have written.
        __syncwarp();
        if (joining != 0 && lane == taken - 1) merge.poles[count - 1] = own;
        __syncwarp();
        first += taken;
    }
    if (lane == 0) merge.count = count;
}

// A block takes each merge.
KERNEL void __launch_bounds__(THREADS) deflate(MergeArguments arguments) {
    extern __shared__ Entry entries[];
    Merge merge(arguments, blockIdx.x);
    int half = merge.order / 2;
    const Real* halves = arguments.vectors + u64(blockIdx.x) * 2 * half * half;
    for (int row = threadIdx.x; row < merge.order; row += THREADS) {
        // Each half is sorted, and of equal values that of the first half goes first.
        bool is_first = row < half;
        const double* others = merge.values + (is_first ? half : 0);
        double d = merge.values[row];
        int low = 0;
        for (int high = half; low < high;) {
            int middle = (low + high) / 2;
            bool is_before = is_first ? others[middle] < d : others[middle] <= d;
            (is_before ? low : high) = middle + is_before;
        }
        // z is the last row of Q₁ and the first of Q₂, with length 1.
        double z =
            halves[u64(row) * half + (is_first ? half - 1 : 0)] * (is_first || merge.coupling > 0 ? 1 : -1);
        entries[row % half + low] = {d, z * sqrt(0.5), row};
    }
    // One warp reads all entries.
    __syncthreads();
    if (threadIdx.x < 32) find_poles(merge, entries, tolerance_of(arguments, merge.matrix));
    // Every thread reads the count and some poles.
    __syncthreads();
    for (int i = threadIdx.x; i < merge.count; i += THREADS)
        merge.poles[i].weight = sqrt(merge.poles[i].weight);
}

// A few lanes take each number below the order of each merge.
template <class Work> INLINE void for_own_number(const MergeArguments& arguments, Work work) {
    Lanes lanes(arguments.lanes);
    u32 at = thread_index() >> (__ffs(lanes.count) - 1), number = at / arguments.order;
    if (at < arguments.batch * arguments.padded)
        work(lanes, Merge(arguments, number), at - number * arguments.order);
}

KERNEL void __launch_bounds__(THREADS) find_roots(MergeArguments arguments) {
    for_own_number(arguments, [&](const Lanes& lanes, const Merge& merge, int j) {
        if (j >= merge.count) return;
        Root root;
        bool has_converged = SecularEquation{lanes, merge.poles, merge.count, merge.rho()}.solve(j, root);
        if (lanes.lane == 0) merge.roots[j] = root;
        if (!has_converged) arguments.rejections[merge.matrix] = 1;
    });
}

// With these weights the vectors are orthogonal, however close the roots are.
KERNEL void __launch_bounds__(THREADS) correct_weights(MergeArguments arguments) {
    for_own_number(arguments, [&](const Lanes& lanes, const Merge& merge, int i) {
        int count = merge.count;
        if (i >= count) return;
        // Each root is paired with the pole beyond it, so that each factor lies between 0 and 1.
        double own = merge.poles[i].value, product = 1;
        UNROLL_BY(4) for (int j = lanes.lane; j < count; j += lanes.count) {
            double beyond = j == count - 1 ? -merge.rho() : own - merge.poles[j + (j >= i)].value;
            product *= merge.roots[j].distance_to(own) * quick_reciprocal(beyond);
        }
        for (int distance = 1; distance < lanes.count; distance *= 2)
            product *= lanes.across(product, distance);
        if (lanes.lane == 0) merge.poles[i].exact_weight = sqrt(product);
    });
}

// Writes each eigenvalue and its column of S to their place in rising order.
KERNEL void __launch_bounds__(THREADS) form_vectors(MergeArguments arguments) {
    for_own_number(arguments, [&](const Lanes& lanes, const Merge& merge, int j) {
        Root root = merge.roots[j];
        int count = merge.count;
        double earlier_roots = 0, squares = 0;
        UNROLL_BY(4) for (int i = lanes.lane; i < merge.order; i += lanes.count) {
            double other = merge.roots[i].value();
            earlier_roots += other < root.value() || (other == root.value() && i < j);
            if (i >= count || j >= count) continue;
            double entry =
                merge.poles[i].exact_weight * quick_reciprocal(root.distance_to(merge.poles[i].value));
            squares = fma(entry, entry, squares);
        }
        int place = lanes.sum(earlier_roots);
        double scale = rsqrt(lanes.sum(squares));
        if (lanes.lane == 0) merge.values[place] = root.value();

        Real* column = arguments.out + u64(merge.first + place) * merge.order;
        UNROLL_BY(4) for (int at = lanes.lane; at < merge.order; at += lanes.count) {
            Row row = merge.rows[at];
            double entry = 0;
            if (j >= count) {
                Deflated vector = merge.deflated[j];
                if (row.pole == vector.pole && row.place < vector.place) entry = row.z * vector.earlier;
                if (row.place == vector.place) entry = vector.own;
            } else if (row.pole >= 0) {
                Pole pole = merge.poles[row.pole];
                entry = row.z * scale * pole.exact_weight *
                        quick_reciprocal(pole.weight * root.distance_to(pole.value));
            }
            column[at] = entry;
        }
    });
}

// Drops the padding. A few lanes take each eigenvalue and its vector.
KERNEL void __launch_bounds__(THREADS) collect(CollectArguments arguments) {
    Lanes lanes(arguments.lanes);
    u32 number = thread_index() >> (__ffs(lanes.count) - 1), n = arguments.n, padded = arguments.padded;
    if (number >= arguments.batch * n) return;
    u64 source = number / n * padded + number % n;
    if (lanes.lane == 0) arguments.values[number] = static_cast<const double*>(arguments.state)[source];
    UNROLL_BY(4) for (u32 row = lanes.lane; row < n; row += lanes.count) {
        arguments.out[u64(number) * n + row] = scalar(__ldg(arguments.vectors + source * padded + row));
    }
}
