// Runs the slow path of careful.cuh on the suspects of a batch. It is launched whether or not there are any,
// since the host does not wait to find out. A group looks after some neighbouring items, which are matrices
// or columns. The kernel has no compile-time parameters, and its PTX is committed.
//
// `CarefulArguments` and `Task` are defined in careful.rs.
#include "arguments.cuh"
// The card is otherwise idle while a suspect is processed, so load latency dominates.
#define CAREFUL_READS_AHEAD
#include "careful.cuh"
#include "early_launch.cuh"

constexpr int THREADS = 256;

// What `Task::Factor` leaves for `Task::SolveColumn`, behind the origins of each matrix.
struct Settlement {
    int outcome;
    int is_quick;
};

INLINE bool needs_care(const CarefulArguments& arguments, Code verdict) {
    if (arguments.task == Task::Determinant) return verdict == Code::Ruined || verdict == Code::NotFinite;
    return arguments.is_kept ? verdict != Code::Ok : verdict == Code::Suspect;
}

// The memory of one group, in which it works on one matrix after another.
struct GroupMemory {
    Offer* offers;
    Scalar* matrix;
    void* vectors;

    INLINE GroupMemory(const CarefulArguments& arguments, u64 group) {
        u8* start = static_cast<u8*>(arguments.memory) + group * arguments.group_bytes;
        offers = reinterpret_cast<Offer*>(start);
        matrix = reinterpret_cast<Scalar*>(start + arguments.matrix_offset);
        vectors = start + arguments.vectors_offset;
    }
};

INLINE void take_care(const CarefulArguments& arguments, CooperativeGroup& group, const GroupMemory& own,
                      u64 item) {
    const Task task = arguments.task;
    const Systems& systems = arguments.systems;
    const u64 n = arguments.n;
    const u64 matrix = item / arguments.items_per_matrix;
    const bool leads = group.thread == 0;
    FirstTry first = {arguments.verdicts[matrix], arguments.is_kept, nullptr};

    // Phase 1: find the memory. Results that were not kept are recomputed in the group's own memory.
    Square a = {const_cast<Scalar*>(arguments.a) + matrix * n * n, n, int(n)};
    Square work = {arguments.work ? arguments.work + matrix * n * n : own.matrix, n, int(n)};
    CarefulMemory memory(own.vectors, n);
    if (arguments.is_kept) memory.shifts = Shifts::of(arguments.shifts, matrix, n).start;
    if (arguments.pivots) first.pivots = arguments.pivots + matrix * n;
    if (arguments.origins) memory.origins = arguments.origins + matrix * (2 * n + 2);
    Settlement& settlement = *reinterpret_cast<Settlement*>(memory.origins + 2 * n);
    if (a.start == work.start) {
        NO_UNROLL for (u64 at = group.thread; at < n * n; at += group.size) own.matrix[at] = a.start[at];
        a.start = own.matrix;
    }
    CarefulSolver solver(group, a, work, memory);
    // The copy is complete, and every thread has read the verdict.
    solver.sync();

    // Phase 2: do the task.
    if (task == Task::Invert) {
        Code outcome = solver.invert(first);
        if (leads) report(arguments.outcomes, matrix, outcome);
    } else if (task == Task::Determinant) {
        Code outcome = solver.factor_for_determinant(true);
        solver.for_each_index([&](int k) { arguments.pivots[matrix * n + k] = k + 1; });
        if (leads) arguments.verdicts[matrix] = outcome;
        if (leads) solver.shifts().flag() = true;
    } else if (task == Task::SolveColumn) {
        u64 system = item / systems.cols;
        const Scalar* b = systems.b + system * systems.b_stride + item % systems.cols * n;
        Code outcome = Code(settlement.outcome);
        if (outcome == Code::Ok) outcome = solver.solve_column(systems.x + item * n, b, settlement.is_quick);
        if (leads && outcome != Code::Ok) arguments.outcomes.codes[system] = outcome;
    } else {
        Code outcome = solver.settle(Content::Factors, first);
        if (task == Task::Solve) {
            Columns x = {systems.x + matrix * systems.cols * n, n, systems.cols};
            Columns b = {const_cast<Scalar*>(systems.b) + matrix * systems.b_stride, n, systems.cols};
            outcome = solver.solve(x, b, outcome);
            if (leads) report(arguments.outcomes, matrix, outcome);
        } else if (outcome == Code::Ok && solver.is_refinement_needless()) {
            if (leads) arguments.verdicts[matrix] = Code::Ok;
        } else {
            if (leads) settlement = {int(outcome), solver.convergence.is_quick};
            Code* codes = arguments.outcomes.codes + matrix * arguments.systems_per_matrix;
            NO_UNROLL for (u64 at = group.thread; at < arguments.systems_per_matrix; at += group.size) {
                codes[at] = Code::Ok;
            }
        }
    }
    // The next item overwrites the group's memory.
    solver.sync();
}

// Whether any of the items from `first` up to `end` needs care. The threads of a block share the search.
INLINE bool has_any_suspect(const CarefulArguments& arguments, u64 first, u64 end) {
    static_assert(u8(Code::Ok) == 0, "a packet of zeros has no suspect");
    constexpr u64 PACKET = sizeof(uint4);
    const Code* start = arguments.verdicts + first / arguments.items_per_matrix;
    const Code* stop = arguments.verdicts + (end - 1) / arguments.items_per_matrix + 1;
    const Code* aligned = start + (PACKET - u64(start) % PACKET) % PACKET;
    const u64 packets = aligned < stop ? (stop - aligned) / PACKET : 0;

    // Phase 1: pass over the whole packets in which all went well.
    u32 failures = 0;
    UNROLL_BY(8) for (u64 at = threadIdx.x; at < packets; at += THREADS) {
        uint4 packet = reinterpret_cast<const uint4*>(aligned)[at];
        failures |= packet.x | packet.y | packet.z | packet.w;
    }

    // Phase 2: look at each verdict at the ends, and in the packets of a thread that has met a failure.
    bool has_suspect = false;
    auto look_at = [&](const Code* verdict) {
        if (verdict < stop) has_suspect |= needs_care(arguments, *verdict);
    };
    if (threadIdx.x < PACKET) {
        look_at(start + threadIdx.x);
        look_at(aligned + packets * PACKET + threadIdx.x);
    }
    NO_UNROLL for (u64 at = threadIdx.x; at < packets && failures != 0; at += THREADS) {
        UNROLL for (int byte = 0; byte < PACKET; byte++) look_at(aligned + at * PACKET + byte);
    }
    return __syncthreads_or(has_suspect);
}

KERNEL void __launch_bounds__(THREADS) take_care_of_suspects(CarefulArguments arguments) {
    auto start_of = [&](u64 group) { return min(group * arguments.items_per_group, arguments.items); };
    u64 first_thread = u64(blockIdx.x) * THREADS;
    u64 first_group = first_thread / arguments.group_size;
    u64 last_group = (first_thread + THREADS - 1) / arguments.group_size;
    await_earlier_kernel();
    if (!has_any_suspect(arguments, start_of(first_group), start_of(last_group + 1))) return;

    u64 index = thread_index() / arguments.group_size;
    GroupMemory own(arguments, index);
    CooperativeGroup group(arguments.group_size, own.offers, nullptr, arguments.arrivals);
    // The verdicts are read in runs, since most of them are passed over.
    constexpr int RUN = 16;
    NO_UNROLL for (u64 first = start_of(index), end = start_of(index + 1); first < end; first += RUN) {
        u32 suspects = 0;
        UNROLL for (int at = 0; at < RUN; at++) {
            u64 item = min(first + at, end - 1);
            u64 matrix = arguments.items_per_matrix == 1 ? item : item / arguments.items_per_matrix;
            suspects |= u32(first + at < end && needs_care(arguments, arguments.verdicts[matrix])) << at;
        }
        for (; suspects != 0; suspects &= suspects - 1) {
            take_care(arguments, group, own, first + __ffs(suspects) - 1);
        }
    }
}
