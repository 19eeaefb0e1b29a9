// Looks through the indices of a gather or a scatter. A thread takes one index.
//
// There are no compile-time parameters, and the PTX is committed. `IndexArguments` is defined in mod.rs.
#include "arguments.cuh"

// Sets the flag, which is in host memory, if an index is out of range.
KERNEL void check_indices(IndexArguments arguments) {
    u64 position = thread_index();
    if (position < arguments.count && arguments.indices[position] >= arguments.extent) *arguments.out = 1;
}

// Together, the next two kernels set `out[index]` to the last position at which that index occurs. They touch
// no other entry.
KERNEL void clear_last_positions(IndexArguments arguments) {
    u64 position = thread_index();
    if (position >= arguments.count || arguments.indices[position] >= arguments.extent) return;
    arguments.out[arguments.indices[position]] = 0;
}

KERNEL void find_last_positions(IndexArguments arguments) {
    u64 position = thread_index();
    if (position >= arguments.count || arguments.indices[position] >= arguments.extent) return;
    atomicMax(&arguments.out[arguments.indices[position]], u32(position));
}
