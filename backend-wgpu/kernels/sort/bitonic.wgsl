// Sorts short rows in workgroup memory. A workgroup owns TILE slots, in which each of its rows has `args.padded`, a
// power of two. A bitonic network orders pairs of key and position, so the result is stable and the padding goes last.

const THREADS = 256u;

var<workgroup> slot_keys: array<Wide, TILE>;
var<workgroup> slot_origins: array<u32, TILE>;

fn row_of(slot: u32) -> u32 { return group * (TILE / args.padded) + slot / args.padded; }
fn is_filled(slot: u32) -> bool { return row_of(slot) < args.rows && slot % args.padded < args.len; }

fn order_slots(low: u32, high: u32) {
    let keys = array(slot_keys[low], slot_keys[high]);
    let positions = vec2(slot_origins[low], slot_origins[high]);
    if select(less_u64(keys[1], keys[0]), positions.y < positions.x, equal_u64(keys[0], keys[1])) {
        slot_keys[low] = keys[1];
        slot_keys[high] = keys[0];
        slot_origins[low] = positions.y;
        slot_origins[high] = positions.x;
    }
}

fn sort_rows() {
    for (var slot = thread; slot < TILE; slot += THREADS) {
        var key = Wide(~0u);
        if is_filled(slot) {
            key = key_#(source(row_of(slot), slot % args.padded, 0u));
        }
        slot_keys[slot] = key;
        slot_origins[slot] = slot % args.padded;
    }
    for (var run = 1u; run < args.padded; run *= 2u) {
        for (var gap = run; gap > 0u; gap /= 2u) {
            workgroupBarrier();
            for (var pair = thread; pair < TILE / 2u; pair += THREADS) {
                // A merge starts by comparing each run with its neighbour's mirror image, so that all runs ascend.
                let low = 2u * pair - (pair & (gap - 1u));
                order_slots(low, low ^ select(gap, 2u * run - 1u, gap == run));
            }
        }
    }
    workgroupBarrier();
    for (var slot = thread; slot < TILE; slot += THREADS) {
        if is_filled(slot) {
            let row = row_of(slot);
            if args.wants_values != 0u {
                set_values(row, slot % args.padded, 0u, source(row, slot_origins[slot], 0u));
            }
            if args.wants_indices != 0u {
                set_indices(row, slot % args.padded, 0u, Wide(slot_origins[slot], 0u));
            }
        }
    }
}
