//! NumPy's formats: its text, and its files. Files that are read here are built byte by byte, by their specifications.

mod archives;
mod malformed;
mod printing;
mod reading;
mod source_sink;
mod unknown_dtype;
mod writing;

use std::io::Write;

use ndkeel_core::Device;
use tempfile::NamedTempFile;

fn cpu() -> Device {
    Device::new(ndkeel_cpu::CpuBackend::new())
}

fn dictionary(descriptor: &str, shape: &str) -> String {
    format!("{{'descr': '{descriptor}', 'fortran_order': False, 'shape': {shape}, }}")
}

fn npy_bytes(version: u8, dictionary: &str, data: &[u8]) -> Vec<u8> {
    let length = (dictionary.len() + 1).to_le_bytes();
    let length = &length[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], length, dictionary.as_bytes(), b"\n", data].concat()
}

fn file_of(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

fn npy_file(descriptor: &str, shape: &str, data: &[u8]) -> NamedTempFile {
    file_of(&npy_bytes(1, &dictionary(descriptor, shape), data))
}
