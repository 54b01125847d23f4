// Loads and evaluates a fused expression, a pack of WIDTH elements at a time along axis PACK_AXIS.
//
// `instance.cuh` defines WIDTH, PACK_AXIS, RANK, DEPTH (the packs that a thread has in flight), the result type Value,
// the function `evaluate`, and FOR_EACH_INPUT, which calls a macro with each input's number, dtype and Access.
#pragma once
#include "layout.cuh"
#include "ops.cuh"
#include "instance.cuh"

using Position = Point<RANK>;
using Values = Pack<Value, WIDTH>;

// Loading and computing are separate steps, so that a thread can have several loads in flight.
struct Loaded {
#define DECLARE(n, T, ACCESS) Pack<T, WIDTH> input##n;
    FOR_EACH_INPUT(DECLARE)
#undef DECLARE
};

template <class T, Access ACCESS>
DEVICE Pack<T, WIDTH> load_input(const StridedArray<RANK>& input, const Position& point, int count) {
    constexpr bool IS_DENSE = ACCESS == Access::Packed || ACCESS == Access::Adjacent;
    const T* first = input.locate<const T, IS_DENSE ? PACK_AXIS : -1>(point);
    return load_pack<ACCESS, WIDTH>(first, IS_DENSE ? 1 : input.strides[PACK_AXIS], count);
}

struct Expression {
    // PACK_AXIS is counted in packs here, and in elements by `length`.
    Divisor shape[RANK];
    i64 length;
    // C++ has no empty arrays, so both lists end in an unused entry.
    StridedArray<RANK> inputs[INPUTS + 1];
    Scalar scalars[SCALARS + 1];

    // Converts `point` from packs to elements along PACK_AXIS, and returns how many elements of that pack exist.
    DEVICE int enter_pack(Position& point) const {
        point.at[PACK_AXIS] *= WIDTH;
        return WIDTH == 1 ? 1 : smaller<i64>(WIDTH, length - point.at[PACK_AXIS]);
    }

    // Loads a pack of each input, except the tiled ones, which the caller fills in.
    DEVICE Loaded load(const Position& point, int count) const {
        Loaded loaded;
#define LOAD(n, T, ACCESS) \
    if constexpr (ACCESS != Access::Tiled) loaded.input##n = load_input<T, ACCESS>(inputs[n], point, count);
        FOR_EACH_INPUT(LOAD)
#undef LOAD
        return loaded;
    }

    DEVICE void prefetch(const Position& point) const {
#define PREFETCH(n, T, ACCESS) asm volatile("prefetch.global.L2 [%0];" ::"l"(inputs[n].locate<const T>(point)));
        FOR_EACH_INPUT(PREFETCH)
#undef PREFETCH
    }

    // The row-major position of `point` among axes FIRST to END - 1.
    template <int FIRST, int END = RANK> DEVICE i64 position_from(const Position& point) const {
        i64 position = 0;
        UNROLLED for (int axis = FIRST; axis < END; ++axis)
            position = position * (axis == PACK_AXIS ? length : shape[axis].value) + point.at[axis];
        return position;
    }

    DEVICE Values compute(const Loaded& loaded, const Position& point) const {
        const i64 position = position_from<0>(point);
        Values values;
#define ARGUMENT(n, T, ACCESS) loaded.input##n.at[i],
        UNROLLED for (int i = 0; i < WIDTH; ++i)
            values.at[i] = evaluate(FOR_EACH_INPUT(ARGUMENT) scalars, position + i);
#undef ARGUMENT
        return values;
    }
};
