// Messages between the blocks of a cluster, from sm_90 and CUDA 12.1 on.
// A cluster barrier would wait for each thread's earlier stores to global memory; these do not.
#pragma once
#include "scalar.cuh"

INLINE u32 shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

INLINE void sync_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

// Counts the bytes that arrive in a block's shared memory, one round after another.
struct Mailbox {
    u64 barrier;

    // The cluster must synchronise between this and the first message.
    INLINE void open() {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.mbarrier_init.release.cluster;" ::"r"(shared_address(this)) : "memory");
    }

    // By one thread, once a round.
    INLINE void expect(u32 bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes) : "memory");
    }

    // Writes to block `to`, at the place that `target` has in this block.
    INLINE void send(u32 to, void* target, uint4 data) {
        asm volatile(
            "{ .reg .b32 target, barrier;"
            "mapa.shared::cluster.u32 target, %0, %2; mapa.shared::cluster.u32 barrier, %1, %2;"
            "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [target], {%3, %4, %5, %6}, [barrier]; }"
            ::"r"(shared_address(target)), "r"(shared_address(this)), "r"(to), "r"(data.x), "r"(data.y), "r"(data.z), "r"(data.w) : "memory");
    }

    // The senders release their data at the scope of the cluster, so this must acquire at that scope.
    INLINE void wait(u32 round) {
        u32 is_done;
        do {
            asm volatile("{ .reg .pred done; mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [%1], %2; selp.u32 %0, 1, 0, done; }"
                         : "=r"(is_done) : "r"(shared_address(this)), "r"(round % 2) : "memory");
        } while (!is_done);
    }
};
