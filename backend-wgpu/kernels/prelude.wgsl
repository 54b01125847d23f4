// The entry point of every kernel. Workgroups are numbered in one dimension, however the grid had to be folded to fit
// the dispatch limits. The host defines THREADS, `args`, and `run`, which calls the kernel's entry.

var<private> group: u32;
var<private> thread: u32;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) index: u32,
) {
    group = id.y * grid.x + id.x;
    thread = index;
    if group < args.groups {
        run();
    }
}

// This thread's number, in a kernel that gives each thread an item of its own.
fn own_item() -> u32 {
    return group * THREADS + thread;
}

// This thread's item as an index into `[.., middle, inner]`.
fn own_index(middle: u32, inner: u32) -> vec3<u32> {
    let line = own_item() / inner;
    let outer = line / middle;
    return vec3(outer, line - outer * middle, own_item() - line * inner);
}

// The values of `Status` in ndkeel-core.
const OK = 0u;
const SINGULAR = 1u;
const NOT_POSITIVE_DEFINITE = 2u;
const NO_CONVERGENCE = 3u;
const NON_FINITE = 4u;
