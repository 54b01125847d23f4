//! One `.npy` file that all ranks read or write.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use ndkeel::{Complex64, ErrorKind, fft, npy};
use ndkeel_cluster::{self as cluster, SharedWriter};

use crate::world::{Shares, World, assert_close, assert_same};

pub fn check(world: &World) {
    let (on, path) = (&world.cluster, world.folder.join("x.npy"));
    for shape in [&[0, 3][..], &[2], &[31, 7]] {
        let x = world.normal::<f64>(shape);
        for &shares in world.all_shares() {
            cluster::copy(on, &world.split(&x, shares), &mut SharedWriter::new(&path)).unwrap();
            let saved = npy::load::<f64>(&world.single, &path).unwrap();
            assert_eq!(saved.shape(), shape);
            assert_same(&saved.to_vec().unwrap(), &x);
        }
        let mut own = Vec::new();
        cluster::copy(on, &on.open::<f64>(&path).unwrap(), &mut own).unwrap();
        assert_same(&own, &world.own(&x, Shares::Even));
    }

    // The output replaces its input, through a link, and keeps its permissions.
    let link = world.folder.join("link.npy");
    world.once(|| symlink(&path, &link).and_then(|()| fs::set_permissions(&path, PermissionsExt::from_mode(0o640))));
    cluster::rfftn(on, &on.open::<f64>(&path).unwrap(), &mut SharedWriter::new(&link), [1, 0]).unwrap();
    let spectrum = npy::load::<Complex64>(&world.single, &path).unwrap();
    assert_eq!(spectrum.shape(), [16, 7]);
    assert_close(&spectrum.to_vec().unwrap(), &fft::rfftn(&world.normal::<f64>(&[31, 7]), [1, 0]).unwrap(), 200.0);
    assert!(link.is_symlink());
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);

    assert_eq!(on.open::<f32>(&path).unwrap_err().kind(), ErrorKind::DType);
    let error = on.open::<Complex64>(if world.is_last() { &world.folder } else { &path }).unwrap_err();
    assert_eq!((error.rank(), error.kind()), (on.size() - 1, ErrorKind::Io));
    let x = on.open::<Complex64>(&path).unwrap();
    let error = cluster::copy(on, &x, &mut SharedWriter::new(world.folder.join("missing/x.npy"))).unwrap_err();
    assert_eq!((error.rank(), error.kind()), (0, ErrorKind::Io));
    assert_no_drafts(world);
}

#[track_caller]
pub fn assert_no_drafts(world: &World) {
    let names = world.cluster.each(|| Ok(fs::read_dir(&world.folder)?.map(|it| it.unwrap().file_name()).collect()));
    let names: Vec<_> = names.unwrap();
    assert!(names.iter().all(|name| !name.to_string_lossy().starts_with('.')), "{names:?}");
}
