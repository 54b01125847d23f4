//! The files of `kernels/`, by their names without the extension.

use std::sync::OnceLock;

use ndkeel_core::Result;

use super::linker::{Definitions, kernel_bug};

/// The files that every kernel may use.
pub const LIBRARY: &[&str] =
    &["prelude", "math/integer", "math/float", "math/convert", "math/exponential", "math/power", "math/trigonometric"];

macro_rules! files {
    ($($name:literal)*) => {
        &[$(($name, include_str!(concat!("../../kernels/", $name, ".wgsl")))),*]
    };
}

const FILES: &[(&str, &str)] = files! {
    "indexing" "map" "map_rows" "matmul" "prelude" "reduce" "scan" "tally" "team" "walk" "write_bytes"
    "access/atomic_narrow" "access/byte_quads" "access/common" "access/counters" "access/narrow" "access/short_quads"
    "access/word_quads"
    "fft/butterflies" "fft/pointwise" "fft/stockham"
    "field/complex" "field/float" "field/integer" "field/real"
    "fold/extended" "fold/extreme" "fold/from_states" "fold/position" "fold/product" "fold/row" "fold/sum"
    "fold/to_states"
    "linalg/eigh" "linalg/householder" "linalg/jacobi" "linalg/panel" "linalg/redo_in_double"
    "linalg/solve_in_registers" "linalg/solve_in_workgroup" "linalg/staging" "linalg/svd" "linalg/triangular"
    "math/convert" "math/exponential" "math/float" "math/integer" "math/power" "math/trigonometric"
    "sort/bitonic" "sort/keys" "sort/radix"
};

fn index(name: &str) -> Result<usize> {
    FILES.iter().position(|file| file.0 == name).ok_or_else(|| kernel_bug(format_args!("there is no file {name}")))
}

pub fn text(name: &str) -> Result<&'static str> {
    Ok(FILES[index(name)?].1)
}

pub fn definitions(name: &str) -> Result<&'static Definitions> {
    static PARSED: [OnceLock<Definitions>; FILES.len()] = [const { OnceLock::new() }; FILES.len()];
    let index = index(name)?;
    Ok(PARSED[index].get_or_init(|| Definitions::parse(FILES[index].1)))
}
