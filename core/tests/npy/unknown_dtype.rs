//! Files whose dtype the program learns at run time.

use std::fs;
use std::sync::Arc;

use ndkeel_core::npy::{self, Archive, ArchiveBuilder};
use ndkeel_core::{Array, DType, DynArray, ErrorKind, Result};
use tempfile::{NamedTempFile, tempdir};

use crate::{cpu, dictionary, file_of, npy_bytes, npy_file};

/// `[[0, 3], [1, 4], [2, 5]]` as a view, in each dtype that NumPy has.
fn of_every_dtype() -> Result<Vec<DynArray>> {
    let numbers = Array::arange(&cpu(), 0, 6, 1)?.reshape(&[2, 3])?.into_dyn();
    let numpys = DType::ALL.iter().filter(|&&dtype| dtype != DType::BF16);
    numpys.map(|&dtype| numbers.cast(dtype).eval()?.matrix_transpose()).collect()
}

#[test]
fn every_dtype_comes_back_as_itself() -> Result<()> {
    let file = NamedTempFile::new()?;
    for array in of_every_dtype()? {
        npy::save(&file, &array)?;
        let header = npy::read_header(&file)?;
        assert_eq!((header.dtype(), header.shape()), (array.dtype(), &[3, 2][..]));
        assert_eq!(format!("{:?}", npy::load_any(&cpu(), &file)?), format!("{array:?}"));
    }
    Ok(())
}

#[test]
fn an_archive_holds_typed_and_untyped_arrays() -> Result<()> {
    let (dev, file, arrays) = (cpu(), NamedTempFile::new()?, of_every_dtype()?);
    let typed = ArchiveBuilder::new().array("typed", &Array::full(&dev, &[], 7u32)?);
    let all = arrays.iter().fold(typed, |builder, array| builder.array(array.dtype().name(), array));
    for compressed in [false, true] {
        all.clone().compressed(compressed).save(&file)?;
        let archive = Archive::open(&file)?;
        assert_eq!(archive.load_any(&dev, "typed")?.into_typed::<u32>()?.item()?, 7);
        for array in &arrays {
            let name = array.dtype().name();
            assert_eq!(archive.read_header(name)?.to_string(), format!("{name} [3, 2]"));
            assert_eq!(format!("{:?}", archive.load_any(&dev, name)?), format!("{array:?}"));
        }
        assert_eq!(archive.read_header("absent").unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
    Ok(())
}

#[test]
fn narrow_types_load_as_they_are_stored() -> Result<()> {
    let cases: [(_, &[u8], _, _); 4] = [
        ("|i1", &[0x80], "i8 [1]", "[-128]"),
        (">i2", &[0x80, 0x01], "i16 [1]", "[-32767]"),
        ("<u2", &[0xff, 0xff], "u16 [1]", "[65535]"),
        ("<f2", &[0xff, 0xfb], "f16 [1]", "[-6.55e+04]"),
    ];
    for (descriptor, data, report, values) in cases {
        let file = npy_file(descriptor, "(1,)", data);
        let (header, array) = (npy::read_header(&file)?, npy::load_any(&cpu(), &file)?);
        assert_eq!(header.to_string(), report);
        assert_eq!((array.dtype(), array.to_string()), (header.dtype(), values.into()));
    }
    Ok(())
}

#[test]
fn bf16_is_refused_with_advice_and_leaves_no_file() -> Result<()> {
    let (array, folder) = (DynArray::ones(&cpu(), &[2], DType::BF16)?, tempdir()?);
    let errors = [
        npy::save(folder.path().join("a.npy"), &array).unwrap_err(),
        ArchiveBuilder::new().array("a", &array).save(folder.path().join("a.npz")).unwrap_err(),
        npy::load_any(&cpu(), npy_file("<V2", "(1,)", &[0; 2])).unwrap_err(),
    ];
    for error in errors {
        assert!(error.kind() == ErrorKind::DType && error.to_string().contains("`bitcast`"), "{error}");
    }
    assert_eq!(fs::read_dir(&folder)?.count(), 0);
    Ok(())
}

#[test]
fn the_header_of_a_fortran_order_file_has_the_shape_of_the_array() -> Result<()> {
    let file = file_of(&npy_bytes(2, &dictionary("|u1", "(2, 3)").replace("False", "True"), &[0, 1, 2, 3, 4, 5]));
    let header = npy::read_header(&file)?;
    assert_eq!((header.shape(), header.is_fortran_order()), (&[2, 3][..], true));
    assert_eq!(npy::load_any(&cpu(), &file)?.to_vec::<u8>()?, [0, 2, 4, 1, 3, 5]);
    Ok(())
}

#[cfg(target_os = "linux")]
#[test]
fn a_header_is_read_without_the_elements() -> Result<()> {
    use std::io::{Read, Write};
    use std::os::fd::AsRawFd;

    let (mut reader, mut writer) = std::io::pipe()?;
    writer.write_all(&npy_bytes(1, &dictionary("<f8", "(1000000, 1000000)"), b"the elements"))?;
    let header = npy::read_header(format!("/proc/self/fd/{}", reader.as_raw_fd()))?;
    drop(writer);
    let mut unread = String::new();
    reader.read_to_string(&mut unread)?;
    assert_eq!((&*header.to_string(), &*unread), ("f64 [1000000, 1000000]", "the elements"));
    Ok(())
}

/// Each of these would compile if the parameter were an `&Array<T>`.
#[test]
fn saving_takes_pointers_to_arrays_and_an_explicit_type() -> Result<()> {
    let (dev, folder) = (cpu(), tempdir()?);
    let (mut array, paths) = (Array::<f32>::ones(&dev, &[2])?, ["a", "b", "c", "d"].map(|it| folder.path().join(it)));
    npy::save::<f32>(&paths[0], &Array::ones(&dev, &[2])?)?;
    npy::save(&paths[1], &Arc::new(array.clone()))?;
    npy::save(&paths[2], &&array)?;
    #[expect(clippy::unnecessary_mut_passed, reason = "the form under test")]
    npy::save(&paths[3], &mut array)?;
    assert!(fs::read(&paths[0])?.ends_with(&1f32.to_le_bytes()));
    for path in &paths[1..] {
        assert_eq!(fs::read(path)?, fs::read(&paths[0])?);
    }
    Ok(())
}

#[test]
fn a_load_that_does_not_fit_names_the_reader() -> Result<()> {
    let (dev, file) = (cpu(), npy_file("|u1", "(4000,)", &[0; 4000]));
    dev.set_memory_budget(1000)?;
    let typed = [npy::load::<u8>(&dev, &file).unwrap_err(), npy::load_as::<u8>(&dev, &file).unwrap_err()];
    for error in typed.into_iter().chain([npy::load_any(&dev, &file).unwrap_err()]) {
        assert!(error.kind() == ErrorKind::OutOfMemory && error.to_string().ends_with("`npy::Reader`"), "{error}");
    }
    Ok(())
}
