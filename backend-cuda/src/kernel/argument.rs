//! Typed kernel arguments: how a Rust value is laid out for a launch, and how that layout is checked against the C++.
//!
//! Every parameter of our kernels is made of 8-byte fields, so arguments lie end to end with no padding. One macro
//! derives both a type's description and its serialisation from one list of fields, so the two cannot disagree.

use ndkeel_core::DType;
use ndkeel_core::backend::Scalar;
use smallvec::SmallVec;

pub(super) use crate::driver::ArgumentBuffer;
use crate::driver::{DevicePtr, KernelFunction};
use crate::operand::Matrices;

/// The lengths of the arrays in a kernel's parameters, which differ from one instance of a template to the next.
#[derive(Clone, Copy, Default)]
pub struct Extents {
    pub rank: usize,
    pub inputs: usize,
    pub coordinates: usize,
    pub tables: usize,
    pub scalars: usize,
    pub results: usize,
}

/// The C++ type of a kernel parameter.
pub enum CType {
    Pointer,
    /// `i64` or `u64`.
    Integer,
    /// `f64`.
    Float,
    Array(&'static CType, fn(Extents) -> usize),
    Struct(Fields),
}

/// The named fields of a C++ struct, or the parameters of a kernel function.
pub struct Fields {
    pub name: &'static str,
    pub fields: &'static [(&'static str, CType)],
}

impl CType {
    /// The stand-in of `signature.cuh` for each 8-byte field, in order.
    fn stand_ins(&self, extents: Extents) -> Vec<&'static str> {
        match self {
            Self::Pointer => vec!["signature::Pointer()"],
            Self::Integer => vec!["signature::Integer()"],
            Self::Float => vec!["signature::Float()"],
            Self::Array(element, len) => element.stand_ins(extents).repeat(len(extents)),
            Self::Struct(Fields { fields, .. }) => fields.iter().flat_map(|field| field.1.stand_ins(extents)).collect(),
        }
    }
}

impl Fields {
    /// The kernel function with these parameters, and a `static_assert` that compiles only if the C++ agrees.
    /// The C++ has one more, for `follow_previous_kernel`.
    pub fn as_function(&self, extents: Extents) -> (KernelFunction, String) {
        let (name, mut arguments, mut parameters) = (self.name, Vec::new(), Vec::new());
        for (_, parameter) in self.fields {
            let stand_ins = parameter.stand_ins(extents);
            parameters.push(stand_ins.len());
            let is_struct = matches!(parameter, CType::Struct(_));
            arguments.push(if is_struct { format!("{{{}}}", stand_ins.join(", ")) } else { stand_ins.join(", ") });
        }
        let call = format!("signature::of({name}).call({}, signature::Integer())", arguments.join(", "));
        let bytes = size_of::<u64>() * (parameters.iter().sum::<usize>() + 1);
        (KernelFunction { name, parameters }, format!("static_assert(sizeof({call}) == {bytes});\n"))
    }
}

/// A value that can be passed to a kernel.
pub trait Argument {
    const TYPE: CType;

    /// Appends one `u64` for each 8-byte field of [`TYPE`](Self::TYPE).
    fn push_to(&self, buffer: &mut ArgumentBuffer);
}

/// A struct whose fields are the parameters of a kernel function, or the fields of a C++ struct.
pub trait ArgumentStruct: Argument {
    const FIELDS: Fields;
}

/// Passes the type `$rust` as the C++ struct `$name`, whose fields are computed from `$this`.
macro_rules! pass_as_struct {
    ($rust:ty as $name:ident, |$this:ident| { $($field:ident: $type:ty = $value:expr),* $(,)? }) => {
        #[allow(clippy::needless_lifetimes, clippy::extra_unused_lifetimes, reason = "not every type borrows")]
        impl<'a> ArgumentStruct for $rust {
            const FIELDS: Fields =
                Fields { name: stringify!($name), fields: &[$((stringify!($field), <$type>::TYPE)),*] };
        }

        #[allow(clippy::needless_lifetimes, clippy::extra_unused_lifetimes, reason = "not every type borrows")]
        impl<'a> Argument for $rust {
            const TYPE: CType = CType::Struct(Self::FIELDS);

            fn push_to(&self, buffer: &mut ArgumentBuffer) {
                let $this = self;
                $(<$type>::push_to(&$value, buffer);)*
            }
        }
    };
}
pub(super) use pass_as_struct;

/// Declares structs that mirror C++ structs, or the parameter lists of kernel functions, of the same names.
macro_rules! argument_structs {
    ($($(#[$about:meta])* $name:ident $(<$lifetime:lifetime>)? { $($field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$about])*
        pub struct $name $(<$lifetime>)? { $(pub $field: $type),* }
        pass_as_struct!($name $(<$lifetime>)? as $name, |this| { $($field: $type = this.$field),* });
    )*};
}
pub(super) use argument_structs;

macro_rules! pass_as_field {
    ($($rust:ty as $class:ident, |$this:ident| $bits:expr;)*) => {$(
        impl Argument for $rust {
            const TYPE: CType = CType::$class;

            fn push_to(&self, buffer: &mut ArgumentBuffer) {
                let $this = *self;
                buffer.push($bits);
            }
        }
    )*};
}

pass_as_field! {
    DevicePtr<'_> as Pointer, |pointer| pointer.address();
    u64 as Integer, |number| number;
    usize as Integer, |number| number as u64;
    isize as Integer, |number| number as u64;
    bool as Integer, |flag| flag.into();
    f64 as Float, |number| number.to_bits();
}

impl<T: Argument> Argument for &T {
    const TYPE: CType = T::TYPE;

    fn push_to(&self, buffer: &mut ArgumentBuffer) {
        T::push_to(self, buffer);
    }
}

/// One value for each axis.
pub type PerAxis<T> = tinyvec::TinyVec<[T; 4]>;

impl<T: Argument + Default> Argument for PerAxis<T> {
    const TYPE: CType = CType::Array(&T::TYPE, |extents| extents.rank);

    fn push_to(&self, buffer: &mut ArgumentBuffer) {
        self.iter().for_each(|value| value.push_to(buffer));
    }
}

/// A length that a kernel divides by: `n / d` is `(high_half(n * magic) + n) >> shift` (Granlund and Montgomery).
#[derive(Clone, Copy, Default)]
pub struct Divisor(pub usize);

impl Divisor {
    pub fn each(shape: &[usize]) -> PerAxis<Self> {
        shape.iter().copied().map(Self).collect()
    }

    fn shift(self) -> u64 {
        self.0.next_power_of_two().ilog2().into()
    }

    #[expect(clippy::cast_possible_truncation, reason = "2^shift is less than twice the divisor")]
    fn magic(self) -> u64 {
        let divisor = self.0 as u128;
        ((((1 << self.shift()) - divisor) << 64) / divisor + 1) as u64
    }
}

pass_as_struct!(Divisor as Divisor, |divisor| {
    value: usize = divisor.0,
    magic: u64 = divisor.magic(),
    shift: u64 = divisor.shift(),
});

pass_as_struct!(Matrices<'a> as Matrices, |matrices| {
    data: DevicePtr = matrices.ptr(),
    batch_stride: isize = matrices.strides[0],
    row_stride: isize = matrices.strides[1],
    column_stride: isize = matrices.strides[2],
});

/// A strided array, with a stride of 0 along each axis of length 1.
#[derive(Clone)]
pub struct StridedArray<'a> {
    pub data: DevicePtr<'a>,
    pub dtype: DType,
    pub strides: PerAxis<isize>,
}

pass_as_struct!(StridedArray<'a> as StridedArray, |operand| {
    data: DevicePtr = operand.data,
    strides: PerAxis<isize> = operand.strides,
});

/// An `i64` that is linear in an element's place.
pub struct Coordinate {
    pub origin: isize,
    pub strides: PerAxis<isize>,
}

pass_as_struct!(Coordinate as Coordinate, |coordinate| {
    origin: isize = coordinate.origin,
    strides: PerAxis<isize> = coordinate.strides,
});

/// A dense vector that a program reads at computed offsets.
pub struct Table<'a> {
    pub data: DevicePtr<'a>,
    pub length: usize,
}

pass_as_struct!(Table<'a> as Table, |table| { data: DevicePtr = table.data, length: usize = table.length });

/// One of the matrices that are joined side by side.
pub struct Part<'a> {
    pub data: DevicePtr<'a>,
    pub row_stride: isize,
    pub first_column: usize,
}

pass_as_struct!(Part<'a> as Part, |part| {
    data: DevicePtr = part.data,
    row_stride: isize = part.row_stride,
    first_column: usize = part.first_column,
});

/// An expression's operands of one kind. C++ has no empty arrays, so an unused entry of `padding` fields follows them.
pub struct Operands<'a, T> {
    pub list: &'a [T],
    pub padding: usize,
}

macro_rules! pass_as_list {
    ($($element:ty: $count:ident),*) => {$(
        impl Argument for Operands<'_, $element> {
            const TYPE: CType = CType::Array(&<$element>::TYPE, |extents| extents.$count + 1);

            fn push_to(&self, buffer: &mut ArgumentBuffer) {
                self.list.iter().for_each(|operand| operand.push_to(buffer));
                (0..self.padding).for_each(|_| buffer.push(0));
            }
        }
    )*};
}
pass_as_list!(StridedArray<'_>: inputs, Coordinate: coordinates, Table<'_>: tables, Part<'_>: inputs);

/// An array for each result of an expression.
pub struct ResultArrays<'a>(pub SmallVec<[DevicePtr<'a>; 2]>);

impl Argument for ResultArrays<'_> {
    const TYPE: CType = CType::Array(&CType::Pointer, |extents| extents.results);

    fn push_to(&self, buffer: &mut ArgumentBuffer) {
        self.0.iter().for_each(|array| array.push_to(buffer));
    }
}

/// The scalar arguments of an expression, again followed by an unused entry.
pub struct ScalarOperands<'a>(pub &'a [Scalar]);

impl Argument for ScalarOperands<'_> {
    const TYPE: CType = CType::Array(&CType::Integer, |extents| 2 * (extents.scalars + 1));

    fn push_to(&self, buffer: &mut ArgumentBuffer) {
        self.0
            .iter()
            .map(scalar_bits)
            .chain([[0, 0]])
            .for_each(|bits| bits.into_iter().for_each(|word| buffer.push(word)));
    }
}

/// The bits of a scalar, as the kernels' `Scalar` holds them.
pub fn scalar_bits(scalar: &Scalar) -> [u64; 2] {
    let mut bits = [0u64; 2];
    bytemuck::bytes_of_mut(&mut bits)[..scalar.bytes().len()].copy_from_slice(scalar.bytes());
    bits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dividing_by_a_reciprocal_is_exact_up_to_63_bits() {
        let edges: Vec<u64> =
            (0..63).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1, 7u64.pow(bit / 3)]).collect();
        for &divisor in edges.iter().filter(|&&divisor| divisor > 0) {
            let mut fields = ArgumentBuffer::new();
            Divisor(divisor.try_into().unwrap()).push_to(&mut fields);
            let last = i64::MAX.unsigned_abs();
            for n in edges.iter().copied().chain([last, last / divisor * divisor, last / divisor * divisor - 1]) {
                let high = u64::try_from((u128::from(n) * u128::from(fields[1])) >> 64).unwrap();
                assert_eq!((high + n) >> fields[2], n / divisor, "{n} / {divisor}");
            }
        }
    }
}
