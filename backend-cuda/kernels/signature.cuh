// Lets the compiler prove that the host's description of a kernel's parameters is right.
//
// The host appends `static_assert(sizeof(signature::of(kernel).call(...)) == bytes)` to a template, with a stand-in for
// each 8-byte field that it will pass. A stand-in converts only to its own class of type, so the call compiles only if
// pointers, integers and floats come in the kernel's order. The size catches a struct that has further fields.
#pragma once
#include "prelude.cuh"

namespace signature {

template <bool CONDITION> struct Require {};
template <> struct Require<true> { using Met = void; };

using Pointer = decltype(nullptr);
struct Integer {
    template <class I, class = typename Require<is_same<I, i64> || is_same<I, u64>>::Met> __device__ operator I() const;
};
struct Float {
    template <class F, class = typename Require<is_same<F, f64>>::Met> __device__ operator F() const;
};

template <class... Parameters> struct Kernel {
    struct AllBytes { char bytes[(sizeof(Parameters) + ...)]; };
    __device__ AllBytes call(Parameters...) const;
};
template <class... Parameters> __device__ Kernel<Parameters...> of(void (*)(Parameters...));

}  // namespace signature
