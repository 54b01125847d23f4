// A running sum or product along short dense rows.
//
// A team of 2^log_lanes lanes owns a row, and walks along it a segment at a time with a compensated carry.
#include "scan_rows.cuh"

KERNEL(THREADS) scan_short_rows(const Expression expression, const i64 length, const i64 rows, const i64 log_lanes,
                                Value* out) {
    const i64 row = (i64(blockIdx.x) * THREADS + threadIdx.x) >> log_lanes;
    const int lanes = 1 << log_lanes, offset = (threadIdx.x & (lanes - 1)) * WIDTH;
    Carry<Fold> carry;
    _Pragma("unroll 1") for (int start = 0; start < length; start += lanes * DEPTH * WIDTH) {
        Segment segment = {row * length + start + offset, row < rows ? int(length) - start - offset : 0, lanes};
        carry.pass(segment, segment.scan(expression));
        segment.store(out);
    }
}
