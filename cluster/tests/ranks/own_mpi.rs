//! Programs that initialize MPI themselves.

use mpi::Threading;
use mpi::traits::{Communicator, Destination, Source};
use ndkeel::ErrorKind;
use ndkeel::ndarray::array;
use ndkeel_cluster::Cluster;

/// On two ranks.
pub fn serves() {
    let (universe, _) = mpi::initialize_with_threading(Threading::Serialized).unwrap();
    let (world, rank) = (universe.world(), universe.world().rank());
    let error = Cluster::join(if rank == 1 { "abacus" } else { "cpu" }).unwrap_err();
    assert_eq!((error.rank(), error.kind()), (1, ErrorKind::InvalidArgument));

    // The program's own message is under way throughout a call.
    let (cluster, other) = (Cluster::join("cpu").unwrap(), world.process_at_rank(1 - rank));
    other.send(&rank);
    let mut sorted = Vec::new();
    ndkeel_cluster::sort(&cluster, &cluster.split(array![9 - rank]).unwrap(), &mut sorted, 0).unwrap();
    assert_eq!((sorted, other.receive::<i32>().0), (vec![8 + rank], 1 - rank));

    drop(universe);
    assert_eq!(cluster.each(|| Ok(())).unwrap_err().kind(), ErrorKind::Unavailable);
}

pub fn is_refused() {
    let _universe = mpi::initialize_with_threading(Threading::Single).unwrap();
    let error = Cluster::join("cpu").unwrap_err();
    assert!(error.kind() == ErrorKind::Unavailable && error.to_string().contains("Serialized"), "{error}");
}
