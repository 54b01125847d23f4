//! The arguments of one call, and the builder with which a record lists them.

use std::fmt;

use ndkeel::fft::Norm;
use ndkeel::neighbors::Metric;
use ndkeel::{DType, ErrorKind, Indexing, Order, Side, SliceItem};

use crate::case::Tier;
use crate::data::Operand;

/// Which tiers run a sample, and for which of the operation's element types. A GPU compiles a kernel for each type, so
/// most samples take one type, chosen by hash, and leave the others to a longer run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Every type in `quick`.
    Always,
    /// One type in `quick`, and the others in `full`.
    Spread,
    /// Likewise, but always `f32`, or failing that `i32`: for an operation that is composed of many kernels.
    Lead,
    /// One type in `quick`, and no others.
    Once,
    /// Every type in `full`.
    Full,
    /// One type in `full`, and no others.
    Rare,
}

impl Reach {
    pub(super) fn tier(self, is_chosen_type: bool) -> Option<Tier> {
        match (self, is_chosen_type) {
            (Self::Always, _) | (Self::Spread | Self::Lead | Self::Once, true) => Some(Tier::Quick),
            (Self::Full, _) | (Self::Spread | Self::Lead, false) | (Self::Rare, true) => Some(Tier::Full),
            (Self::Once | Self::Rare, false) => None,
        }
    }
}

/// One item of a slice, in a form that the model can read too.
#[derive(Clone, Copy, Debug)]
pub enum Cut {
    At(isize),
    /// Start, end and step.
    Run(isize, isize, isize),
    NewAxis,
    Rest,
}

impl From<Cut> for SliceItem {
    fn from(cut: Cut) -> Self {
        match cut {
            Cut::At(index) => index.into(),
            Cut::Run(start, end, step) => Self::stepped(start..end, step),
            Cut::NewAxis => Self::NEW_AXIS,
            Cut::Rest => Self::ELLIPSIS,
        }
    }
}

/// Declares the arguments that are not arrays. Each gets a setter that also adds it to the sample's name.
macro_rules! sample {
    ($($(#[$doc:meta])* $field:ident: $stored:ty = $given:ty,)*) => {
        #[derive(Clone, Debug)]
        pub struct Sample {
            pub dtype: DType,
            pub reach: Reach,
            pub operands: Vec<Operand>,
            /// The error that the call must return, with its batch index.
            pub error: Option<(ErrorKind, Option<usize>)>,
            arguments: Vec<String>,
            $($(#[$doc])* pub $field: $stored,)*
        }

        impl Sample {
            pub fn new(dtype: DType, reach: Reach, operands: Vec<Operand>) -> Self {
                Self { dtype, reach, operands, error: None, arguments: Vec::new(), $($field: Default::default()),* }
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
    cuts: Vec<Cut> = &[Cut],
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

    pub fn with(&mut self, operand: Operand) -> &mut Self {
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

/// Everything but the element type, without spaces.
impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operands = self.operands.iter().map(Operand::to_string);
        let error = self.error.map(|(kind, _)| format!("fails={kind:?}"));
        let parts: Vec<_> = operands.chain(self.arguments.iter().cloned()).chain(error).collect();
        f.write_str(&parts.join("/").replace(' ', ""))
    }
}

/// The samples of one operation for one element type.
pub struct Plan {
    pub dtype: DType,
    samples: Vec<Sample>,
}

impl Plan {
    pub fn new(dtype: DType) -> Self {
        Self { dtype, samples: Vec::new() }
    }

    pub fn add(&mut self, reach: Reach, operands: impl Into<Vec<Operand>>) -> &mut Sample {
        self.samples.push(Sample::new(self.dtype, reach, operands.into()));
        self.samples.last_mut().expect("just pushed")
    }

    /// Takes the samples so far out of `quick`.
    pub fn leave_to_full(&mut self) {
        for sample in &mut self.samples {
            sample.reach = if sample.reach == Reach::Once { Reach::Rare } else { sample.reach.max(Reach::Full) };
        }
    }

    pub fn into_samples(self) -> Vec<Sample> {
        self.samples
    }
}
