//! Files as the sources and sinks of tiled calls.

use ndkeel_core::ErrorKind;
use ndkeel_core::npy::{self, Reader, Writer};
use ndkeel_core::tiled::{Sink, Source};

use crate::{cpu, dictionary, file_of, npy_bytes, npy_file};

#[test]
fn every_run_is_what_load_gives_in_either_order() {
    let data: Vec<_> = (-12..12).flat_map(i16::to_be_bytes).collect();
    for fortran_order in ["False", "True"] {
        let file = file_of(&npy_bytes(1, &dictionary(">i2", "(4, 3, 2)").replace("False", fortran_order), &data));
        let whole = npy::load::<i16>(&cpu(), &file).unwrap().to_vec().unwrap();
        let reader = Reader::<i16>::open(&file).unwrap();
        for (first, end) in (0..=24).flat_map(|first| (first..=24).map(move |end| (first, end))) {
            let mut run = vec![0; end - first];
            reader.read_at(first, &mut run).unwrap();
            assert_eq!(run, whole[first..end]);
        }
        assert_eq!(reader.read_at(23, &mut [0; 2]).unwrap_err().kind(), ErrorKind::Index);
    }
}

#[test]
fn any_byte_but_zero_is_true() {
    let mut values = [false; 3];
    Reader::open(npy_file("|b1", "(3,)", &[0, 1, 7])).unwrap().read_at(0, &mut values).unwrap();
    assert_eq!(values, [false, true, true]);
}

#[test]
fn other_types_and_short_files_are_refused() {
    let file = npy_file("|u1", "(3,)", &[1, 2, 3]);
    assert_eq!(Reader::<f32>::open(&file).unwrap_err().kind(), ErrorKind::DType);
    assert_eq!(Reader::<u8>::open(npy_file("|u1", "(4,)", &[1, 2, 3])).unwrap_err().kind(), ErrorKind::Format);

    let reader = Reader::<u8>::open(&file).unwrap();
    file.as_file().set_len(0).unwrap();
    let error = reader.read_at(0, &mut [0; 3]).unwrap_err();
    assert!(error.kind() == ErrorKind::Format && error.to_string().contains(file.path().to_str().unwrap()), "{error}");
}

#[test]
fn a_file_written_out_of_order_appears_on_commit() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.npy");
    let mut writer = Writer::<u32>::new(&path);
    assert_eq!(writer.write_at(0, &[1]).unwrap_err().kind(), ErrorKind::InvalidArgument);
    writer.begin(&[2, 2]).unwrap();
    assert_eq!(writer.write_at(3, &[4, 5]).unwrap_err().kind(), ErrorKind::Index);
    writer.write_at(1, &[2, 3, 4]).and_then(|()| writer.write_at(0, &[1])).and_then(|()| writer.prepare()).unwrap();
    assert!(!path.exists());
    writer.commit().unwrap();
    let array = npy::load::<u32>(&cpu(), &path).unwrap();
    assert_eq!((array.shape(), array.to_vec().unwrap()), (&[2, 2][..], vec![1, 2, 3, 4]));
}
