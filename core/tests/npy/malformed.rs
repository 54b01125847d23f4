//! Files that must be refused, by name and before anything is allocated.

use ndkeel_core::{ErrorKind, npy};

use crate::{cpu, dictionary, file_of, npy_bytes};

#[track_caller]
fn refused(bytes: &[u8], kind: ErrorKind) -> String {
    let (dev, file) = (cpu(), file_of(bytes));
    let error = npy::load_as::<f64>(&dev, &file).unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert_eq!(npy::load_any(&dev, &file).unwrap_err().kind(), kind);
    assert_eq!(npy::read_header(&file).unwrap_err().kind(), kind);
    assert_eq!(dev.memory().peak, 0);
    assert!(error.to_string().contains(file.path().to_str().unwrap()), "{error}");
    error.to_string()
}

#[test]
fn a_file_cut_anywhere_is_malformed() {
    let whole = npy_bytes(1, &dictionary("<f8", "(2, 2)"), &[0; 32]);
    for len in 0..whole.len() {
        refused(&whole[..len], ErrorKind::Format);
    }
}

#[test]
fn a_shape_that_the_file_cannot_hold_is_malformed() {
    for shape in ["(1000000000,)", "(4294967296, 4294967296)", "(99999999999999999999999,)", "(-1,)", "(1.0,)", "1"] {
        refused(&npy_bytes(1, &dictionary("<f8", shape), &[0; 8]), ErrorKind::Format);
    }
}

#[test]
fn headers_and_ranks_have_limits() {
    refused(b"\x93NUMPY\x02\x00\xff\xff\xff\xff", ErrorKind::Format);
    refused(&npy_bytes(2, &(dictionary("|u1", "()") + &" ".repeat(1 << 20)), &[0]), ErrorKind::Format);
    let of_rank = |rank| npy_bytes(1, &dictionary("|u1", &format!("({})", "1, ".repeat(rank))), &[0]);
    assert_eq!(npy::load::<u8>(&cpu(), file_of(&of_rank(32))).unwrap().ndim(), 32);
    refused(&of_rank(33), ErrorKind::Shape);
}

/// In the parser, shallow nesting would take exponential time, and deep nesting would overflow the stack.
#[test]
fn nesting_never_reaches_the_parser() {
    for (open, close) in [("(", ")"), ("[", "]"), ("{", "}"), ("(", "")] {
        for depth in [60, 400_000] {
            let shape = format!("{}1{}", open.repeat(depth), close.repeat(depth));
            refused(&npy_bytes(2, &dictionary("<f8", &shape), &[]), ErrorKind::Format);
        }
    }
}

#[test]
fn other_files_are_told_apart() {
    assert!(refused(b"PK\x03\x04 and so on", ErrorKind::Format).contains(".npz"));
    assert!(refused(b"1.0,2.0,3.0\n", ErrorKind::Format).contains("not a .npy file"));
    assert!(refused(&npy_bytes(4, &dictionary("<f8", "()"), &[0; 8]), ErrorKind::Format).contains("version 4.0"));
    for text in ["", "[]", "{'descr': '<f8'}", "{'descr': 8, 'fortran_order': False, 'shape': ()}"] {
        refused(&npy_bytes(1, text, &[0; 8]), ErrorKind::Format);
    }
}

#[test]
fn elements_that_are_not_numbers_are_named() {
    assert!(refused(&npy_bytes(1, &dictionary("|O", "(1,)"), b"pickle"), ErrorKind::DType).contains("objects"));
    let structured = "{'descr': [('x', '<f4'), ('é', '<i8', (2,))], 'fortran_order': False, 'shape': (0,), }";
    assert!(refused(&npy_bytes(3, structured, &[]), ErrorKind::DType).contains("structured"));
    for fields in ["[(('title', 'x'), '<f4')]", r#"[("it's", '<f4')]"#] {
        let text = dictionary("", "(0,)").replace("''", fields);
        assert!(refused(&npy_bytes(1, &text, &[]), ErrorKind::DType).contains("structured"));
    }
    for descriptor in ["<U5", "<M8[ns]", "<f16"] {
        let message = refused(&npy_bytes(1, &dictionary(descriptor, "(0,)"), &[]), ErrorKind::DType);
        assert!(message.contains(descriptor), "{message}");
    }
}

#[test]
fn no_change_of_one_byte_panics_or_reads_more_than_is_there() {
    let (dev, whole) = (cpu(), npy_bytes(1, &dictionary("<i2", "(2, 3)"), &[1; 12]));
    for position in 0..whole.len() {
        for &byte in b"\0\n\\'\"(),:-.09ejL\xff" {
            let mut damaged = whole.clone();
            damaged[position] = byte;
            match npy::load_as::<f64>(&dev, file_of(&damaged)) {
                Ok(array) => assert!(array.size() <= 6),
                Err(error) => assert!(matches!(error.kind(), ErrorKind::Format | ErrorKind::DType), "{error:?}"),
            }
        }
    }
}

#[test]
fn a_path_that_is_no_file_is_an_io_error() {
    let folder = tempfile::tempdir().unwrap();
    for path in [folder.path().join("absent.npy"), folder.path().to_owned()] {
        let error = npy::load::<f32>(&cpu(), &path).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Io);
        assert!(error.to_string().starts_with(&format!("npy::load({}): ", path.display())), "{error}");
    }
}
