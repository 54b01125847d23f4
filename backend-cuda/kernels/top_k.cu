// Top-k by radix selection: finds the positions of the `wanted` keys that a sort would put first, in the row's order.
//
// A block owns one part of a row, and a further launch selects among the parts' survivors. Where few keys are wanted, a
// sample from the start of the part gives a bound that leaves few enough candidates for shared memory, so that the rest
// is read only once. If too many pass that bound, selection runs on the whole part.
#include "select.cuh"

// The candidates that fit shared memory beside the selection's counters.
constexpr int CAPACITY = sizeof(Key) == sizeof(u64) ? 2560 : 4096;

// `positions`, if given, maps each key to its position in the original row. `survivors`, if given, gets the keys
// chosen.
KERNEL(THREADS) top_k(const T* input, const i64* positions, const i64 length, const i64 parts, const i64 wanted,
                      const i64 descending, T* survivors, i64* indices) {
    __shared__ alignas(16) T listed_values[CAPACITY];
    __shared__ u32 listed_positions[CAPACITY];
    const i64 part = blockIdx.x % parts, start = part * (length / parts), offset = blockIdx.x / parts * length + start;
    const Row whole = {input + offset, int(part == parts - 1 ? length - start : length / parts), bool(descending)};

    Row row = whole;
    // A sample that should leave the list half full.
    const i64 sample = max(i64(CHUNK), 2 * wanted * whole.length / CAPACITY);
    if (wanted <= CAPACITY / 4 && sample <= whole.length / 2) {
        Cut bound = Row{whole.values, int(sample), whole.descending}.find_cut(wanted);
        // Later keys win no tie, but may be smaller than others in a range.
        if (bound.low != bound.high) bound.ties = ~0u;
        const u32 count = whole.collect(bound, CAPACITY, [&](u32 number, int position) {
            listed_values[number] = whole.values[position];
            listed_positions[number] = position;
        });
        if (count <= CAPACITY) row = {listed_values, int(count), whole.descending};
    }
    row.collect(row.find_cut(wanted), wanted, [&](u32 number, int place) {
        const i64 position = row.values == whole.values ? place : listed_positions[place];
        indices[blockIdx.x * wanted + number] = positions ? positions[offset + position] : start + position;
        if (survivors) survivors[blockIdx.x * wanted + number] = row.values[place];
    });
}
