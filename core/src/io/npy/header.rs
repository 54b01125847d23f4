//! The header: a magic string, a version, a length, and a Python dictionary.
//!
//! ndarray-npy parses the dictionary. That crate allocates whatever length a file claims, and its parser recurses and
//! backtracks at every bracket, so it is given only a dictionary that is short and flat.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};

use ndarray_npy::npy::header::{Header as Dictionary, Layout};

use super::encoding::Encoding;
use crate::base::{DType, Error, ErrorKind, Result, check_shape, fail};

const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: usize = 1 << 20;
/// Without its padding, the dictionary of a numeric array is shorter than this at any rank that NumPy allows.
const MAX_DICTIONARY_BYTES: usize = 2048;
const MAX_WORD_BYTES: u64 = 256;

/// The dtype and shape of a stored array, from [`read_header`](super::read_header) or
/// [`Archive::read_header`](super::Archive::read_header).
///
/// It prints like `f32 [2, 3]`.
#[derive(Clone)]
pub struct Header {
    pub(super) encoding: Encoding,
    pub(super) shape: Vec<usize>,
    pub(super) fortran_order: bool,
    /// Where in the file the elements start.
    pub(super) data_offset: u64,
}

impl Header {
    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.encoding.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Whether the elements are stored in column-major order.
    pub fn is_fortran_order(&self) -> bool {
        self.fortran_order
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.dtype(), self.shape)
    }
}

impl fmt::Debug for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Header({self})")
    }
}

impl Header {
    /// Reads the header at the start of `file`. If the file's `length` is known, it must hold the elements too.
    pub(super) fn read(file: &mut impl Read, length: Option<u64>) -> Result<Self> {
        let header = Self::parse(file)?;
        length.map_or(Ok(()), |length| header.check_length(length))?;
        check_shape(&header.shape, header.dtype()).map(|()| header)
    }

    /// Reads the header of a file on disk, or of a pipe, which has no length.
    pub(super) fn of_file(file: &mut File) -> Result<Self> {
        let metadata = file.metadata()?;
        Self::read(file, metadata.is_file().then_some(metadata.len()))
    }

    fn parse(file: &mut impl Read) -> Result<Self> {
        let (dictionary, descriptor, data_offset) = Self::read_dictionary(file)?;
        let (encoding, fortran_order) = (Encoding::parse(&descriptor)?, dictionary.layout.is_fortran());
        Ok(Self { encoding, fortran_order, shape: dictionary.shape, data_offset })
    }

    /// The dictionary, its dtype, and the length of the header.
    fn read_dictionary(file: &mut impl Read) -> Result<(Dictionary, String, u64)> {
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
        check_is_flat(text)?;
        blank_long_suffixes(text);

        let dictionary = Dictionary::from_reader(&mut &bytes[..]).or_else(|error| fail!(Format, "{error}"))?;
        let Some(descriptor) = dictionary.type_descriptor.as_string().cloned() else {
            fail!(Format, "its dtype is {}, and not a string", dictionary.type_descriptor);
        };
        Ok((dictionary, descriptor, bytes.len() as u64))
    }

    /// The index of the element at this position in the file.
    pub(super) fn index_of(&self, mut position: usize) -> Vec<usize> {
        let mut index = self.shape.clone();
        let next_digit = |len: &mut usize| (position, *len) = (position / *len, position % *len);
        if self.fortran_order {
            index.iter_mut().for_each(next_digit);
        } else {
            index.iter_mut().rev().for_each(next_digit);
        }
        index
    }

    fn check_length(&self, length: u64) -> Result<()> {
        let Self { encoding, shape, data_offset, .. } = self;
        let needed = shape.iter().fold(encoding.dtype.size() as u64, |bytes, &len| bytes.saturating_mul(len as u64));
        let (present, stored) = (length.saturating_sub(*data_offset), encoding.dtype);
        if needed > present {
            fail!(Format, "it is truncated: {present} bytes of data are too few for shape {shape:?} of {stored}");
        }
        Ok(())
    }
}

/// Reads a file that holds one short word in ASCII, as bytes or as Unicode.
pub(super) fn read_word(file: &mut impl Read) -> Result<String> {
    let (descriptor, mut bytes) = (Header::read_dictionary(file)?.1, Vec::new());
    if !descriptor.contains(['S', 'U']) {
        fail!(Format, "it holds {descriptor:?}, and not a word");
    }
    file.take(MAX_WORD_BYTES).read_to_end(&mut bytes).map_err(read_failure)?;
    Ok(bytes.into_iter().filter(|&byte| byte != 0).map(char::from).collect())
}

/// A whole file that holds one word, as bytes.
pub(super) fn format_word(word: &str) -> Result<Vec<u8>> {
    Ok([&format_as(format!("|S{}", word.len()), &[])?, word.as_bytes()].concat())
}

/// The header of a little-endian array in C order.
pub(super) fn format(dtype: DType, shape: &[usize]) -> Result<Vec<u8>> {
    format_as(Encoding::descriptor(dtype)?, shape)
}

fn format_as(descriptor: String, shape: &[usize]) -> Result<Vec<u8>> {
    let type_descriptor = py_literal::Value::String(descriptor);
    let dictionary = Dictionary { type_descriptor, layout: Layout::Standard, shape: shape.to_vec() };
    dictionary.to_bytes().or_else(|error| fail!(Internal, "{error}"))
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

/// An error without a code from the system comes from a decompressor or a checksum, and so is about the content.
pub(super) fn read_failure(error: io::Error) -> Error {
    match error.raw_os_error() {
        Some(_) => error.into(),
        None => Error::new(ErrorKind::Format, format!("it is damaged ({error}); get a fresh copy")),
    }
}

/// Refuses text that cannot describe a numeric array, which takes one dictionary with one tuple in it and no escapes.
fn check_is_flat(text: &[u8]) -> Result<()> {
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
