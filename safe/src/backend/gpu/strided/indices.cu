// Looks through the indices of a gather or a scatter. A thread takes one index.
//
// There are no compile-time parameters, and the PTX is committed. `IndexArguments` is defined in mod.rs.
#include "arguments.cuh"

// Sets the flag, which is in host memory, if an index is out of range.
KERNEL void check_indices(IndexArguments arguments) {
    u64 place = thread_index();
    if (place < arguments.count && arguments.indices[place] >= arguments.extent) *arguments.out = 1;
}

// These two leave the last place of each index in `out`, and touch no entry for any other number.
KERNEL void clear_last_places(IndexArguments arguments) {
    u64 place = thread_index();
    if (place >= arguments.count || arguments.indices[place] >= arguments.extent) return;
    arguments.out[arguments.indices[place]] = 0;
}

KERNEL void find_last_places(IndexArguments arguments) {
    u64 place = thread_index();
    if (place >= arguments.count || arguments.indices[place] >= arguments.extent) return;
    atomicMax(&arguments.out[arguments.indices[place]], u32(place));
}
