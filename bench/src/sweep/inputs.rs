//! Makes the same inputs as `calls/peer.py`, from a hash of each element's position.

use std::f64::consts::TAU;

use ndkeel::{DType, Device, DynArray, DynExpr, Result, s};
use serde::Deserialize;

use crate::Fallible;

const MIXERS: [i64; 3] = [0x2545_F491_4F6C_DD1D, 0x5851_F42D_4C95_7F2D, 0x369D_EA0F_31A5_3F85];
const FRACTIONS: i64 = 1 << 52;

#[derive(Deserialize)]
pub struct Input {
    /// NumPy's name.
    dtype: String,
    shape: Vec<usize>,
    kind: String,
    bound: usize,
    layout: String,
    copies: usize,
}

impl Input {
    fn dtype(&self) -> Fallible<DType> {
        let name = match self.dtype.as_str() {
            "complex64" => return Ok(DType::Complex32),
            "complex128" => return Ok(DType::Complex64),
            name => name.replace("uint", "u").replace("int", "i").replace("float", "f"),
        };
        Ok(*DType::ALL.iter().find(|dtype| dtype.to_string() == name).ok_or("there is no such dtype")?)
    }
}

pub struct Maker<'a> {
    device: &'a Device,
    stream: i64,
}

impl<'a> Maker<'a> {
    pub fn new(device: &'a Device) -> Self {
        Self { device, stream: 0 }
    }

    pub fn arrays(&mut self, input: &Input) -> Fallible<Vec<DynArray>> {
        // Through copies, so that no input is still a formula.
        let a = self.values(input)?.cast(input.dtype()?).eval()?.copy()?;
        let a = match input.layout.as_str() {
            "transposed" => a.matrix_transpose()?.copy()?.matrix_transpose()?,
            "strided" => DynArray::stack(&[&a, &a], -1)?.copy()?.slice(s![..., 0])?,
            "offset" => DynArray::concat(&[&a.slice(s![..., ..1])?, &a], -1)?.copy()?.slice(s![..., 1..])?,
            _ => a,
        };
        let copies = (1..input.copies).map(|_| a.copy()).collect::<Result<Vec<_>>>()?;
        Ok([vec![a], copies].concat())
    }

    fn count(&self, len: usize) -> Result<DynArray> {
        DynArray::arange(self.device, 0, len as i64, 1, DType::I64)
    }

    fn uniform(&mut self, shape: &[usize]) -> Result<DynArray> {
        self.stream += 1;
        let mut bits = self.count(shape.iter().product())? + (self.stream << 40);
        for mixer in MIXERS {
            bits = bits * mixer;
            bits = &bits ^ (&bits >> 32);
        }
        (((bits & (FRACTIONS - 1)).cast(DType::F64) + 0.5) / FRACTIONS).eval()?.reshape(shape)
    }

    fn normal(&mut self, shape: &[usize], is_complex: bool) -> Result<DynArray> {
        let (radius, angle) = ((self.uniform(shape)?.log() * -2.0).sqrt(), self.uniform(shape)? * TAU);
        let real = &radius * angle.cos();
        if is_complex { real.with_imag(radius * angle.sin()) } else { real }.eval()
    }

    fn values(&mut self, input: &Input) -> Fallible<DynExpr> {
        let (shape, bound, is_complex) = (&input.shape[..], input.bound as f64, input.dtype.starts_with("complex"));
        let (rows, n) = (shape[0], shape[shape.len() - 1]);
        let identity = || DynArray::eye(self.device, n, DType::F64);
        Ok(match input.kind.as_str() {
            "normal" => self.normal(shape, is_complex)?.into(),
            "uniform" => self.uniform(shape)?.into(),
            "near_one" => self.uniform(shape)? * 1e-4 + (1.0 - 5e-5),
            "below" => (self.uniform(shape)? * bound).floor(),
            "skewed" => (self.uniform(shape)?.square().square() * bound).floor(),
            "percent" => (self.uniform(shape)? * 100.0).less(bound),
            "sorted" => self.normal(shape, false)?.sort(-1)?.into(),
            "permutation" => self.uniform(shape)?.argsort(-1)?.into(),
            "spd" => {
                let (identity, root) = (identity()?, self.normal(shape, is_complex)?);
                root.matmul(&root.adjoint()?)? / n as f64 + identity
            }
            "lower" => identity()? + self.normal(shape, is_complex)?.tril(0)? / n as f64,
            "rank" => self.normal(&[rows, input.bound], false)?.matmul(&self.normal(&[input.bound, n], false)?)?.into(),
            "clustered" => {
                ((self.uniform(&[rows, 1])? * 200.0).floor() * self.count(n)?).sin() + self.normal(shape, false)? * 0.05
            }
            kind => return Err(format!("there is no kind {kind}").into()),
        })
    }
}
