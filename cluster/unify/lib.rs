//! No code. `mpi` turns on further features of `once_cell` and `syn`, on which nearly all of ndkeel depends. This
//! default member turns them on without MPI, so that `cargo test --all-features` in `cluster/` can reuse what the same
//! command has built at the root.
