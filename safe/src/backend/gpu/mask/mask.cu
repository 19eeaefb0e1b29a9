// Sets, counts and lists the true values of a mask. For counting and listing, a warp takes one chunk.
//
// There are no compile-time parameters, and the PTX is committed. The arguments are defined in mod.rs.
#include "arguments.cuh"
#include "status.cuh"

constexpr int CHUNK = 4096;

// A thread takes one matrix.
KERNEL void mark_failures(MarkArguments arguments) {
    u64 matrix = thread_index();
    if (matrix < arguments.count && arguments.codes[matrix * arguments.step] != Code::Ok)
        arguments.mask[matrix] = true;
}

// A thread takes one matrix.
KERNEL void keep_first_failures(KeepArguments arguments) {
    u64 matrix = thread_index();
    if (matrix >= arguments.count || arguments.first.codes[matrix] != Code::Ok) return;
    if (arguments.running && !arguments.running[matrix * arguments.running_step]) return;
    report(arguments.first, matrix, arguments.later[matrix * arguments.step]);
}

KERNEL void count_chunks(ChunkArguments arguments) {
    u64 chunk = thread_index() / 32;
    int lane = threadIdx.x % 32;
    if (chunk * CHUNK >= arguments.len) return;
    const bool* values = arguments.mask + chunk * CHUNK;
    int len = min(arguments.len - chunk * CHUNK, u64(CHUNK));

    // A true value is a byte with one bit set, and a mask's memory is aligned for 16 of them.
    u32 count = 0;
    UNROLL_BY(8) for (int at = lane; at < len / 16; at += 32) {
        uint4 words = reinterpret_cast<const uint4*>(values)[at];
        count += __popc(words.x) + __popc(words.y) + __popc(words.z) + __popc(words.w);
    }
    if (lane < len % 16) count += values[len / 16 * 16 + lane];
    UNROLL for (int distance = 1; distance < 32; distance *= 2) count +=
        __shfl_xor_sync(WHOLE_WARP, count, distance);
    if (lane == 0) arguments.out[chunk] = count;
}

KERNEL void list_chunks(ChunkArguments arguments) {
    u64 chunk = thread_index() / 32;
    int lane = threadIdx.x % 32;
    if (chunk * CHUNK >= arguments.len) return;
    u32* next = arguments.out + arguments.starts[chunk];

    constexpr int ROUND = 8;
    NO_UNROLL for (u64 first = chunk * CHUNK + lane; first < (chunk + 1) * CHUNK; first += ROUND * 32) {
        bool values[ROUND];
        UNROLL for (int turn = 0; turn < ROUND; turn++) {
            u64 at = first + turn * 32;
            values[turn] = at < arguments.len && arguments.mask[at];
        }
        UNROLL for (int turn = 0; turn < ROUND; turn++) {
            u32 true_lanes = __ballot_sync(WHOLE_WARP, values[turn]);
            u32 earlier_lanes = (1u << lane) - 1;
            if (values[turn]) next[__popc(true_lanes & earlier_lanes)] = first + turn * 32;
            next += __popc(true_lanes);
        }
    }
}
