//! The arguments of one call, and the builder with which an operation lists them.

use std::fmt;

use ndkeel::fft::Norm;
use ndkeel::neighbors::Metric;
use ndkeel::{DType, ErrorKind, Indexing, Order, Side, SliceItem};

use super::Tier;
use crate::data::OperandSpec;

/// Which tiers run a sample, and for which of the operation's dtypes. A GPU compiles a kernel for each, so
/// most samples take one dtype, chosen by hash, and leave the others to a longer run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    /// Every dtype in `quick`.
    Quick,
    /// One dtype in `quick`, and the others in `full`.
    Spread,
    /// `f32`, or failing that `i32`, in `quick`, and the others in `full`: for an operation of many kernels.
    SpreadF32,
    /// One dtype in `quick`, and no others.
    QuickOne,
    /// Every dtype in `full`.
    Full,
    /// One dtype in `full`, and no others.
    FullOne,
}

impl Coverage {
    pub fn tier(self, is_chosen_dtype: bool) -> Option<Tier> {
        match (self, is_chosen_dtype) {
            (Self::Quick, _) | (Self::Spread | Self::SpreadF32 | Self::QuickOne, true) => Some(Tier::Quick),
            (Self::Full, _) | (Self::Spread | Self::SpreadF32, false) | (Self::FullOne, true) => Some(Tier::Full),
            (Self::QuickOne | Self::FullOne, false) => None,
        }
    }
}

/// One item of a slice, in a form that the model can read too.
#[derive(Clone, Copy, Debug)]
pub enum SliceArg {
    At(isize),
    /// Start, end and step.
    Run(isize, isize, isize),
    NewAxis,
    Rest,
}

impl From<SliceArg> for SliceItem {
    fn from(cut: SliceArg) -> Self {
        match cut {
            SliceArg::At(index) => index.into(),
            SliceArg::Run(start, end, step) => Self::stepped(start..end, step),
            SliceArg::NewAxis => Self::NEW_AXIS,
            SliceArg::Rest => Self::ELLIPSIS,
        }
    }
}

/// Declares the arguments that are not arrays. Each gets a setter that also adds it to the sample's name.
macro_rules! sample {
    ($($(#[$doc:meta])* $field:ident: $stored:ty = $given:ty,)*) => {
        #[derive(Clone, Debug)]
        pub struct Sample {
            pub dtype: DType,
            pub coverage: Coverage,
            pub operands: Vec<OperandSpec>,
            /// The error that the call must return, with its batch index.
            pub error: Option<(ErrorKind, Option<usize>)>,
            arguments: Vec<String>,
            $($(#[$doc])* pub $field: $stored,)*
        }

        impl Sample {
            pub fn new(dtype: DType, coverage: Coverage, operands: Vec<OperandSpec>) -> Self {
                Self { dtype, coverage, operands, error: None, arguments: Vec::new(), $($field: Default::default()),* }
            }

            $(pub fn $field(&mut self, value: $given) -> &mut Self {
                self.arguments.push(format!("{}={value:?}", stringify!($field)));
                self.$field = value.into();
                self
            })*
        }
    };
}
sample! {
    axes: Vec<isize> = &[isize],
    keep_dims: bool = bool,
    /// A new shape, or the lengths of a transform.
    shape: Vec<usize> = &[usize],
    cuts: Vec<SliceArg> = &[SliceArg],
    k: usize = usize,
    /// A shift, or the number of a diagonal.
    offset: isize = isize,
    widths: Vec<(usize, usize)> = &[(usize, usize)],
    destinations: Vec<isize> = &[isize],
    indexing: Indexing = Indexing,
    side: Side = Side,
    order: Order = Order,
    scalars: Vec<f64> = &[f64],
    seed: u64 = u64,
    target: Option<DType> = DType,
    norm: Norm = Norm,
    metric: Metric = Metric,
    first_own_row: Option<usize> = usize,
}

impl Sample {
    pub fn axis(&self) -> isize {
        self.axes[0]
    }

    pub fn slice_items(&self) -> Vec<SliceItem> {
        self.cuts.iter().map(|&cut| cut.into()).collect()
    }

    pub fn with(&mut self, operand: OperandSpec) -> &mut Self {
        self.operands.push(operand);
        self
    }

    pub fn fails(&mut self, kind: ErrorKind) {
        self.error = Some((kind, None));
    }

    pub fn fails_at(&mut self, kind: ErrorKind, batch_index: usize) {
        self.error = Some((kind, Some(batch_index)));
    }
}

/// The sample's part of a case name: everything but the dtype, without spaces.
impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operands = self.operands.iter().map(OperandSpec::to_string);
        let error = self.error.map(|(kind, _)| format!("fails={kind:?}"));
        let parts: Vec<_> = operands.chain(self.arguments.iter().cloned()).chain(error).collect();
        f.write_str(&parts.join("/").replace(' ', ""))
    }
}

/// The samples of one operation for one dtype.
pub struct SamplePlan {
    pub dtype: DType,
    samples: Vec<Sample>,
}

impl SamplePlan {
    pub fn new(dtype: DType) -> Self {
        Self { dtype, samples: Vec::new() }
    }

    pub fn add(&mut self, coverage: Coverage, operands: impl Into<Vec<OperandSpec>>) -> &mut Sample {
        self.samples.push(Sample::new(self.dtype, coverage, operands.into()));
        self.samples.last_mut().expect("just pushed")
    }

    /// Takes the samples so far out of `quick`.
    pub fn leave_to_full(&mut self) {
        for sample in &mut self.samples {
            sample.coverage = if sample.coverage == Coverage::QuickOne {
                Coverage::FullOne
            } else {
                sample.coverage.max(Coverage::Full)
            };
        }
    }

    pub fn into_samples(self) -> Vec<Sample> {
        self.samples
    }
}
