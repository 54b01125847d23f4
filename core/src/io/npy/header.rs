//! The header: a magic string, a version, a length, and a Python dictionary.
//!
//! ndarray-npy parses it. That crate allocates whatever length a file claims, and its parser recurses and backtracks at
//! every bracket, so it gets to see only a header that is short and flat.

use std::fs::File;
use std::io::{self, Read};

use ndarray_npy::npy::header::{Header as Dictionary, Layout};

use super::encoding::Encoding;
use crate::base::{DType, Error, ErrorKind, Result, fail};

const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: usize = 1 << 20;
/// Without its padding, the dictionary of a numeric array is shorter than this at any rank that NumPy allows.
const MAX_DICTIONARY_BYTES: usize = 2048;

pub(super) struct Header {
    pub encoding: Encoding,
    pub shape: Vec<usize>,
    pub fortran_order: bool,
    /// Where in the file the elements start.
    pub data_offset: u64,
}

impl Header {
    pub fn read(file: &mut impl Read) -> Result<Self> {
        let mut bytes = Vec::new();
        let start = read_more(file, &mut bytes, MAGIC.len() + 2)?;
        let length_size = match start.strip_prefix(MAGIC) {
            Some([1, 0]) => 2,
            Some([2 | 3, 0]) => 4,
            Some(version) => fail!(Format, "format version {}.{} is unknown", version[0], version[1]),
            None if start.starts_with(b"PK") => {
                fail!(Format, "it is a zip archive, such as .npz; `npy::Archive` opens those")
            }
            None => fail!(Format, "it is not a .npy file: the magic string is missing"),
        };
        let length = read_more(file, &mut bytes, length_size)?;
        let length = length.iter().rfold(0, |high, &byte| (high << 8) | usize::from(byte));
        if length > MAX_HEADER_BYTES {
            fail!(Format, "its header claims {length} bytes, and the limit is {MAX_HEADER_BYTES}");
        }
        let text = read_more(file, &mut bytes, length)?;
        screen(text)?;
        blank_long_suffixes(text);

        let dictionary = Dictionary::from_reader(&mut &bytes[..]).or_else(|error| fail!(Format, "{error}"))?;
        let Some(descriptor) = dictionary.type_descriptor.as_string() else {
            fail!(Format, "its dtype is {}, and not a string", dictionary.type_descriptor);
        };
        Ok(Self {
            encoding: Encoding::parse(descriptor)?,
            fortran_order: dictionary.layout.is_fortran(),
            shape: dictionary.shape,
            data_offset: bytes.len() as u64,
        })
    }

    /// Reads the header of a file on disk or of a pipe, which has no length to check it against.
    pub fn of_file(file: &mut File) -> Result<Self> {
        let (header, metadata) = (Self::read(file)?, file.metadata()?);
        if metadata.is_file() { header.within(metadata.len()) } else { Ok(header) }
    }

    /// The index of the element at this position in the file.
    pub fn index_of(&self, mut position: usize) -> Vec<usize> {
        let mut index = self.shape.clone();
        let next_digit = |len: &mut usize| (position, *len) = (position / *len, position % *len);
        if self.fortran_order {
            index.iter_mut().for_each(next_digit);
        } else {
            index.iter_mut().rev().for_each(next_digit);
        }
        index
    }

    /// Accepts it if `length` bytes hold both it and its elements.
    pub fn within(self, length: u64) -> Result<Self> {
        let Self { encoding, shape, data_offset, .. } = &self;
        let needed = shape.iter().fold(encoding.size() as u64, |bytes, &len| bytes.saturating_mul(len as u64));
        let (present, stored) = (length.saturating_sub(*data_offset), encoding.name());
        if needed > present {
            fail!(Format, "it is truncated: {present} bytes of data are too few for shape {shape:?} of {stored}");
        }
        Ok(self)
    }
}

/// The header of a little-endian array in C order.
pub(super) fn format(dtype: DType, shape: &[usize]) -> Result<Vec<u8>> {
    let type_descriptor = py_literal::Value::String(Encoding::descriptor(dtype));
    let dictionary = Dictionary { type_descriptor, layout: Layout::Standard, shape: shape.to_vec() };
    dictionary.to_bytes().or_else(|error| fail!(Format, "{error}"))
}

/// Appends `count` bytes of the file to `bytes`, and returns them.
fn read_more<'a>(file: &mut impl Read, bytes: &'a mut Vec<u8>, count: usize) -> Result<&'a mut [u8]> {
    let start = bytes.len();
    bytes.resize(start + count, 0);
    fill(file, &mut bytes[start..], "header")?;
    Ok(&mut bytes[start..])
}

/// `read_exact`, for which a file that ends early is malformed, and not unreadable.
pub(super) fn fill(file: &mut impl Read, bytes: &mut [u8], part: &str) -> Result<()> {
    match file.read_exact(bytes) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => fail!(Format, "it ends within its {part}"),
        outcome => outcome.map_err(read_failure),
    }
}

/// Complaints that are not the system's come from a decompressor or a checksum, and are about the content.
pub(super) fn read_failure(error: io::Error) -> Error {
    match error.raw_os_error() {
        Some(_) => error.into(),
        None => Error::new(ErrorKind::Format, format!("it is damaged ({error}); get a fresh copy")),
    }
}

/// Refuses what cannot describe a numeric array, which has one dictionary with one tuple in it and no escapes.
fn screen(text: &[u8]) -> Result<()> {
    let text = text.trim_ascii_end();
    if text.windows(2).any(|window| window == b"[(") {
        fail!(DType, "it holds a structured array; save each field as an array of its own");
    }
    // One more bracket lets a dtype such as `<M8[ns]` through, to be refused by name.
    let brackets = text.iter().filter(|byte| b"{([".contains(byte)).count();
    if text.len() > MAX_DICTIONARY_BYTES || brackets > 3 || text.contains(&b'\\') {
        fail!(Format, "its header is too long or too intricate to describe a numeric array");
    }
    Ok(())
}

/// Python 2 wrote shapes such as `(3L, 4L)`.
fn blank_long_suffixes(text: &mut [u8]) {
    for at in 1..text.len() {
        if text[at] == b'L' && text[at - 1].is_ascii_digit() {
            text[at] = b' ';
        }
    }
}
