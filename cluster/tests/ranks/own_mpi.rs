//! Programs that initialize MPI themselves.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::Mutex;

use mpi::traits::{Communicator, Destination, Source};
use mpi::{Threading, ffi};
use ndkeel::ErrorKind;
use ndkeel::ndarray::array;
use ndkeel_cluster::Cluster;

/// The cluster works beside the program's own messages, on two ranks.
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

    // No vote may follow a closure that finalizes MPI.
    let finalize = || {
        drop(universe);
        Ok(())
    };
    assert_eq!(cluster.each(finalize).unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(cluster.each(|| Ok(())).unwrap_err().kind(), ErrorKind::Unavailable);
}

/// The cluster's errors stay fatal under a program that has MPI return its own. An attribute follows the world into the
/// cluster's copy of it, and looks at that copy's handler as it is freed.
#[expect(unsafe_code, reason = "the crate has no wrappers for these calls")]
pub fn keeps_errors_fatal() {
    static WERE_FATAL: Mutex<Vec<bool>> = Mutex::new(Vec::new());
    type Pointer = *mut c_void;
    unsafe extern "C" fn copy(
        _: ffi::MPI_Comm,
        _: c_int,
        _: Pointer,
        _: Pointer,
        _: Pointer,
        flag: *mut c_int,
    ) -> c_int {
        // SAFETY: MPI passes a flag to set.
        unsafe { flag.write(1) };
        0
    }
    unsafe extern "C" fn inspect(communicator: ffi::MPI_Comm, _: c_int, _: Pointer, _: Pointer) -> c_int {
        // SAFETY: the communicator lives until this returns.
        unsafe {
            let mut handler = ffi::RSMPI_ERRORS_RETURN;
            ffi::MPI_Comm_get_errhandler(communicator, &raw mut handler);
            WERE_FATAL.lock().unwrap().push(handler == ffi::RSMPI_ERRORS_ARE_FATAL);
            ffi::MPI_Errhandler_free(&raw mut handler)
        }
    }
    let (_universe, mut key) = (mpi::initialize_with_threading(Threading::Serialized).unwrap(), 0);
    // SAFETY: MPI is initialized, and the callbacks have the types that it expects.
    unsafe {
        ffi::MPI_Comm_set_errhandler(ffi::RSMPI_COMM_WORLD, ffi::RSMPI_ERRORS_RETURN);
        ffi::MPI_Comm_create_keyval(Some(copy), Some(inspect), &raw mut key, null_mut());
        ffi::MPI_Comm_set_attr(ffi::RSMPI_COMM_WORLD, key, null_mut());
    }
    drop(Cluster::join("cpu").unwrap());
    // SAFETY: the key is set on the world.
    unsafe { ffi::MPI_Comm_delete_attr(ffi::RSMPI_COMM_WORLD, key) };
    assert_eq!(*WERE_FATAL.lock().unwrap(), [true, false]);
}

pub fn is_refused() {
    let _universe = mpi::initialize_with_threading(Threading::Single).unwrap();
    let error = Cluster::join("cpu").unwrap_err();
    assert!(error.kind() == ErrorKind::Unavailable && error.to_string().contains("Serialized"), "{error}");
}
