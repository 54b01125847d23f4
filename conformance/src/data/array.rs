//! Arrays of any dtype on the host, and their way to a device and back.

use ndkeel::linalg::{Each, Eigh, Lstsq, Qr, Svd};
use ndkeel::ndarray::ArrayD;
use ndkeel::neighbors::Neighbors;
use ndkeel::{Array, Complex32, Complex64, DType, Device, DynArray, Element, Float, RealFloat, Result, TopK};

use super::{Value, with_element};

/// A dtype that converts to and from [`Value`].
pub trait TestElement: Element {
    fn from_value(value: Value) -> Self;
    fn to_value(self) -> Value;
}

macro_rules! stored {
    ($($element:ty),* => |$value:ident| $narrow:expr, |$this:ident| $widen:expr) => {$(
        impl TestElement for $element {
            #[allow(clippy::cast_possible_truncation, reason = "the value was cast to this type first")]
            fn from_value(value: Value) -> Self {
                let $value = value.cast(Self::DTYPE);
                $narrow
            }
            fn to_value(self) -> Value {
                let $this = self;
                $widen
            }
        }
    )*};
}
stored!(bool => |value| !value.is_zero(), |truth| truth.into());
stored!(i8, u8, i16, u16, i32, u32, i64, u64 => |value| value.int() as Self, |n| Value::Int(n.into()));
stored!(ndkeel::f16, ndkeel::bf16 => |value| Self::from_f64(value.real()), |x| Value::Real(x.into()));
stored!(f32 => |value| value.real() as Self, |x| Value::Real(x.into()));
stored!(f64 => |value| value.real(), |x| x.into());
stored!(Complex32 => |value| Self::new(value.real() as f32, value.complex().im as f32),
    |z| Complex64::new(z.re.into(), z.im.into()).into());
stored!(Complex64 => |value| value.complex(), |z| z.into());

/// An array on the host, in row-major order.
#[derive(Clone, Debug)]
pub struct TestArray {
    pub dtype: DType,
    pub values: ArrayD<Value>,
}

impl TestArray {
    pub fn new(dtype: DType, shape: &[usize], values: Vec<Value>) -> Self {
        Self { dtype, values: ArrayD::from_shape_vec(shape, values).expect("one value for each position") }
    }

    pub fn shape(&self) -> &[usize] {
        self.values.shape()
    }

    pub fn flat(&self) -> &[Value] {
        self.values.as_slice().expect("host arrays are row-major")
    }

    pub fn upload(&self, device: &Device) -> Result<DynArray> {
        with_element!(STORED, self.dtype, {
            let values: Vec<T> = self.flat().iter().map(|&value| T::from_value(value)).collect();
            Array::from_slice(device, &values, self.shape()).map(Array::into_dyn)
        })
    }

    pub fn download(array: &DynArray) -> Result<Self> {
        let values = with_element!(STORED, array.dtype(), {
            array.clone().into_typed::<T>()?.to_vec()?.into_iter().map(T::to_value).collect()
        });
        Ok(Self::new(array.dtype(), array.shape(), values))
    }
}

/// The result of a public call, as a list of arrays in the order of its fields.
pub trait Outputs {
    fn erase(self) -> Vec<DynArray>;
}

impl<T: Element> Outputs for Array<T> {
    fn erase(self) -> Vec<DynArray> {
        vec![self.into_dyn()]
    }
}

impl<T: Element> Outputs for Vec<Array<T>> {
    fn erase(self) -> Vec<DynArray> {
        self.into_iter().map(Array::into_dyn).collect()
    }
}

impl<A: Outputs, B: Outputs> Outputs for (A, B) {
    fn erase(self) -> Vec<DynArray> {
        self.0.erase().into_iter().chain(self.1.erase()).collect()
    }
}

impl<V: Outputs> Outputs for Each<V> {
    fn erase(self) -> Vec<DynArray> {
        (self.value, self.ok).erase()
    }
}

macro_rules! outputs {
    ($($result:ident<$bound:path>: $($field:ident),*;)*) => {$(
        impl<T: $bound> Outputs for $result<T> {
            fn erase(self) -> Vec<DynArray> {
                vec![$(self.$field.into_dyn()),*]
            }
        }
    )*};
}
outputs! {
    TopK<Element>: values, indices;
    Neighbors<RealFloat>: distances, indices;
    Qr<Float>: q, r;
    Svd<Float>: u, s, vh;
    Eigh<Float>: values, vectors;
    Lstsq<Float>: x, rank, singular_values;
}
