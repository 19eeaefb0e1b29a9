// One pass of a tree that finds the least or the greatest value of each run, or its index. `teams.cuh`
// describes the input, and how the threads share it.
//
// There are no compile-time parameters, and the PTX is committed. `SearchPass` is defined in extremes.rs.
#include "extremum.cuh"
#include "segments.cuh"
#include "teams.cuh"

template <class T, Extreme EXTREME>
INLINE void search(const ReductionPass& pass, Wanted wanted, void* shared) {
    typedef Extremum<T, EXTREME> Accumulator;
    ThreadShare share(pass);
    Accumulator best;
    if (pass.is_first) {
        const T* values = static_cast<const T*>(pass.input) + share.start;
        // Only a search for values can be too long for its indices, and it does not need them.
        bool has_indices = pass.len <= Accumulator::NOWHERE;
        constexpr int ROUND = 8;
        NO_UNROLL for (int done = 0; done < share.count; done += ROUND) {
            // All reads of a round are in flight together. The last value repeats, which changes nothing.
            T round[ROUND];
            UNROLL for (int turn = 0; turn < ROUND; turn++) {
                round[turn] = values[min(done + turn, share.count - 1) * share.step];
            }
            UNROLL for (int turn = 0; turn < ROUND; turn++) {
                u32 index = u32(share.first) + min(done + turn, share.count - 1) * pass.along;
                best.add(round[turn], has_indices ? index : 0);
            }
        }
    } else {
        const Accumulator* parts = static_cast<const Accumulator*>(pass.input) + share.start;
        UNROLL_BY(4) for (int turn = 0; turn < share.count; turn++) best.add(parts[turn * share.step]);
    }

    if (!share.merge(pass, best, static_cast<Accumulator*>(shared))) return;
    if (pass.parts > 1) {
        share.pass_on(pass, best);
    } else if (wanted == Wanted::Indices) {
        static_cast<u32*>(pass.out)[share.run] = best.index;
    } else {
        static_cast<T*>(pass.out)[share.run] = best.value;
    }
}

#define DEFINE_KERNEL(name, T)                                                                               \
    KERNEL void __launch_bounds__(THREADS) name(SearchPass arguments) {                                      \
        __shared__ alignas(8) char shared[THREADS * sizeof(Extremum<T, Extreme::Least>)];                    \
        if (arguments.extreme == Extreme::Least) {                                                           \
            search<T, Extreme::Least>(arguments.pass, arguments.wanted, shared);                             \
        } else {                                                                                             \
            search<T, Extreme::Greatest>(arguments.pass, arguments.wanted, shared);                          \
        }                                                                                                    \
    }

DEFINE_KERNEL(search_f32, float)
DEFINE_KERNEL(search_f64, double)
DEFINE_KERNEL(search_bool, bool)
DEFINE_KERNEL(search_u32, u32)
