//! Files that SciPy wrote, by the script beside them, and our own.

use ndkeel::sparse::{self, dynamic};
use ndkeel::{DType, Error, ErrorKind, npy};

use super::{Bench, Scenario, case};
use crate::model::Tier::Full;
use crate::model::{Verdict, ensure, expect_error};

const DENSE: [[f32; 6]; 4] = [[1., 0., 0., 2., 0., 0.], [0.; 6], [0., 3., 4., 0., 0., 5.], [6., 0., 0., 0., 7., 0.]];

macro_rules! files {
    ($($name:literal),*) => {
        [$(($name, &include_bytes!(concat!("../../../numpy/sparse/", $name, ".npz"))[..])),*]
    };
}

pub fn all() -> Vec<Scenario> {
    vec![case(Full, "npz", DType::F32, npz)]
}

fn npz(bench: &Bench) -> Verdict {
    let folder = tempfile::tempdir().map_err(Error::from)?;
    let path = &folder.path().join("a.npz");
    let load = |bytes: &[u8]| {
        std::fs::write(path, bytes).map_err(Error::from).and_then(|()| sparse::load_npz::<f32>(bench.device, path))
    };
    for (name, bytes) in files!("csr", "csc", "coo", "coords", "bsr", "dia", "unsorted") {
        let a = load(bytes)?;
        ensure!(a.shape() == [4, 6] && a.to_dense()?.to_vec()? == DENSE.concat(), "{name} gives {}", a.to_dense()?);
        ensure!(a.nnz() == if name == "bsr" { 24 } else { 7 }, "{name} gives {a:?}");
        sparse::save_npz(path, &a)?;
        let again = dynamic::load_npz(bench.device, path)?.to_dense()?.to_vec::<f32>()?;
        ensure!(again == DENSE.concat(), "{name}, saved again, gives {again:?}");
    }
    let causes = [(ErrorKind::Unsupported, "shape [6]"), (ErrorKind::Format, "column index 5")];
    for ((name, bytes), (kind, cause)) in files!("vector", "narrow").into_iter().zip(causes) {
        let error = expect_error(load(bytes), kind)?.to_string();
        ensure!(error.contains(cause) && error.contains("a.npz"), "the error for {name} is: {error}");
        expect_error(load(&bytes[..bytes.len() / 2]), ErrorKind::Format)?;
    }
    npy::ArchiveBuilder::new().array("data", &bench.indices([1])?).save(path)?;
    expect_error(sparse::load_npz::<f32>(bench.device, path), ErrorKind::Format).map(drop)
}
