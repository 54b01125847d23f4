// Hopper's barriers in shared memory, and the bulk copies that complete on them.
#pragma once
#include "prelude.cuh"

DEVICE u32 shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

struct Barrier {
    u64 state;

    DEVICE void start(int arrivals) {
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals));
    }

    DEVICE void arrive() { asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(this)) : "memory"); }

    DEVICE void arrive_expecting(u32 bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                     : "memory");
    }

    // Starts a bulk copy whose bytes count towards this barrier.
    template <class Array> DEVICE void fetch(Array& to, const void* from) {
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                     ::"r"(shared_address(to)), "l"(from), "r"(u32(sizeof to)), "r"(shared_address(this))
                     : "memory");
    }

    // Waits until the barrier's phase with this number is complete.
    DEVICE void wait(u32 number) {
        asm volatile("{ .reg .pred done;"
                     "  again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;"
                     "  @!done bra again; }" ::"r"(shared_address(this)), "r"(number % 2)
                     : "memory");
    }
};
