//! What `save` writes, and what it leaves behind.

use std::fs;

use ndkeel_core::{Array, Complex32, Complex64, Element, ErrorKind, npy, s};
use tempfile::{NamedTempFile, tempdir};

use crate::cpu;

fn round_trip<T: Element>(descriptor: &str, values: [T; 2]) {
    let (dev, path) = (cpu(), NamedTempFile::new().unwrap().into_temp_path());
    for (shape, len, tuple) in [(&[2][..], 2, "(2,)"), (&[], 1, "()"), (&[3, 0], 0, "(3, 0)")] {
        npy::save(&path, &Array::from_slice(&dev, &values[..len], shape).unwrap()).unwrap();
        let bytes = fs::read(&path).unwrap();
        let header = &bytes[..bytes.len() - len * size_of::<T>()];
        assert!(header.starts_with(b"\x93NUMPY\x01\x00") && header.len().is_multiple_of(64));
        let expected = format!("{{'descr': '{descriptor}', 'fortran_order': False, 'shape': {tuple}}}");
        assert_eq!(str::from_utf8(&header[10..]).unwrap().trim_end(), expected);

        let loaded = npy::load::<T>(&dev, &path).unwrap();
        assert_eq!((loaded.shape(), &loaded.to_vec().unwrap()[..]), (shape, &values[..len]));
    }
}

#[test]
fn every_type_comes_back_under_numpys_name_for_it() {
    round_trip("|b1", [true, false]);
    round_trip("|u1", [u8::MAX, 1]);
    round_trip("|i1", [i8::MIN, 1]);
    round_trip("<i2", [i16::MIN, 1]);
    round_trip("<u2", [u16::MAX, 1]);
    round_trip("<f2", [ndkeel_core::f16::MIN, ndkeel_core::f16::MIN_POSITIVE_SUBNORMAL]);
    round_trip("<i4", [i32::MIN, 1]);
    round_trip("<u4", [u32::MAX, 1]);
    round_trip("<i8", [i64::MIN, 1]);
    round_trip("<u8", [u64::MAX, 1]);
    round_trip("<f4", [0.1f32, f32::INFINITY]);
    round_trip("<f8", [0.1f64, f64::MIN_POSITIVE]);
    round_trip("<c8", [Complex32::new(1.0, -2.0), Complex32::I]);
    round_trip("<c16", [Complex64::new(1.0, -2.0), Complex64::I]);
}

#[test]
fn a_view_of_many_chunks_is_saved_in_row_major_order() {
    let (dev, path) = (cpu(), NamedTempFile::new().unwrap().into_temp_path());
    let len: i64 = 9_000_001;
    npy::save(&path, &Array::arange(&dev, 0, len, 1).unwrap().slice(s![..;-1]).unwrap()).unwrap();
    assert!(npy::load::<i64>(&dev, &path).unwrap().to_vec().unwrap().into_iter().eq((0..len).rev()));
}

#[test]
fn a_save_that_fails_midway_leaves_the_old_file_and_nothing_else() {
    let (dev, folder) = (cpu(), tempdir().unwrap());
    let path = folder.path().join("kept.npy");
    fs::write(&path, "old").unwrap();
    // The header is out by the time that the dense copy of this view finds no room.
    let view = Array::<f32>::ones(&dev, &[1000, 1000]).unwrap().matrix_transpose().unwrap();
    dev.set_memory_budget(5_000_000).unwrap();
    assert_eq!(npy::save(&path, &view).unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_path_that_cannot_be_written_is_an_io_error() {
    let (array, folder) = (Array::<u8>::ones(&cpu(), &[1]).unwrap(), tempdir().unwrap());
    for path in [folder.path().join("absent/x.npy"), folder.path().to_owned()] {
        let error = npy::save(&path, &array).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Io);
        assert!(error.to_string().contains(path.to_str().unwrap()), "{error}");
    }
}

#[cfg(unix)]
#[test]
fn permissions_and_links_end_up_as_after_a_plain_write() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let (dev, folder) = (cpu(), tempdir().unwrap());
    let [plain, saved, link] = ["plain", "saved.npy", "link.npy"].map(|name| folder.path().join(name));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    fs::write(&plain, "").unwrap();
    npy::save(&saved, &Array::<u8>::zeros(&dev, &[]).unwrap()).unwrap();
    assert_eq!(mode(&saved), mode(&plain));

    fs::set_permissions(&saved, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&saved, &link).unwrap();
    npy::save(&link, &Array::<u8>::ones(&dev, &[]).unwrap()).unwrap();
    assert!(link.is_symlink());
    assert_eq!((mode(&saved), npy::load::<u8>(&dev, &saved).unwrap().item().unwrap()), (0o640, 1));
}

#[cfg(unix)]
#[test]
fn a_chain_of_links_to_an_absent_file_stays_and_leads_to_it() -> ndkeel_core::Result<()> {
    use std::os::unix::fs::symlink;

    use ndkeel_core::{ndarray::array, tiled};

    let (dev, folder) = (cpu(), tempdir()?);
    let [first, second, target] = ["first", "inner/second", "target"].map(|name| folder.path().join(name));
    fs::create_dir(folder.path().join("inner"))?;
    symlink("inner/second", &first)?;
    symlink("../target", &second)?;
    let array = Array::<u8>::ones(&dev, &[1])?;
    let saves: [&dyn Fn() -> ndkeel_core::Result<()>; 3] =
        [&|| npy::save(&first, &array), &|| npy::ArchiveBuilder::new().array("x", &array).save(&first), &|| {
            tiled::sort(&dev, &array![1u8], &mut npy::Writer::new(&first), 0)
        }];
    for save in saves {
        save()?;
        assert!(first.is_symlink() && second.is_symlink() && fs::metadata(&target)?.len() > 64);
        fs::remove_file(&target)?;
    }
    for nowhere in ["first", "absent/x"] {
        symlink(nowhere, &target)?;
        assert_eq!(npy::save(&first, &array).unwrap_err().kind(), ErrorKind::Io);
        assert!(target.is_symlink());
        fs::remove_file(&target)?;
    }
    Ok(())
}
