//! Arrays of any dtype, on the host and on a device.

use std::any::Any;

use ndkeel::linalg::{Each, Eigh, Lstsq, Qr, Svd};
use ndkeel::ndarray::ArrayD;
use ndkeel::neighbors::Neighbors;
use ndkeel::{Array, Complex32, Complex64, DType, Device, Element, Float, RealFloat, Result, SliceItem, TopK};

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
stored!(u8, i32, u32, i64, u64 => |value| value.int() as Self, |n| Value::Int(n.into()));
stored!(f32 => |value| value.real() as Self, |x| Value::Real(x.into()));
stored!(f64 => |value| value.real(), |x| x.into());
stored!(Complex32 => |value| Self::new(value.real() as f32, value.complex().im as f32),
    |z| Complex64::new(z.re.into(), z.im.into()).into());
stored!(Complex64 => |value| value.complex(), |z| z.into());

/// An array on the host, in row-major order.
#[derive(Clone, Debug)]
pub struct HostArray {
    pub dtype: DType,
    pub values: ArrayD<Value>,
}

impl HostArray {
    pub fn new(dtype: DType, shape: &[usize], values: Vec<Value>) -> Self {
        Self { dtype, values: ArrayD::from_shape_vec(shape, values).expect("one value for each position") }
    }

    pub fn shape(&self) -> &[usize] {
        self.values.shape()
    }

    pub fn flat(&self) -> &[Value] {
        self.values.as_slice().expect("host arrays are row-major")
    }

    pub fn upload(&self, device: &Device) -> Result<AnyArray> {
        with_element!(ALL, self.dtype, {
            let values: Vec<T> = self.flat().iter().map(|&value| T::from_value(value)).collect();
            Array::from_slice(device, &values, self.shape()).map(AnyArray::new)
        })
    }
}

/// An [`Array`] of any dtype.
pub struct AnyArray(Box<dyn ErasedArray>);

/// The methods of an array that need no knowledge of its dtype.
pub trait ErasedArray: Any + Send + Sync {
    fn download(&self) -> Result<HostArray>;
    fn slice(&self, items: &[SliceItem]) -> Result<AnyArray>;
    fn reshape(&self, shape: &[usize]) -> Result<AnyArray>;
    fn permute_dims(&self, axes: &[usize]) -> Result<AnyArray>;
    fn broadcast_to(&self, shape: &[usize]) -> Result<AnyArray>;
}

impl AnyArray {
    pub fn new<T: TestElement>(array: Array<T>) -> Self {
        Self(Box::new(array))
    }

    pub fn typed<T: Element>(&self) -> &Array<T> {
        (&*self.0 as &dyn Any).downcast_ref().expect("the sample gives this operand another type")
    }
}

impl std::ops::Deref for AnyArray {
    type Target = dyn ErasedArray;
    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl<T: TestElement> ErasedArray for Array<T> {
    fn download(&self) -> Result<HostArray> {
        Ok(HostArray::new(T::DTYPE, self.shape(), self.to_vec()?.into_iter().map(T::to_value).collect()))
    }

    fn slice(&self, items: &[SliceItem]) -> Result<AnyArray> {
        Array::slice(self, items).map(AnyArray::new)
    }

    fn reshape(&self, shape: &[usize]) -> Result<AnyArray> {
        Array::reshape(self, shape).map(AnyArray::new)
    }

    fn permute_dims(&self, axes: &[usize]) -> Result<AnyArray> {
        Array::permute_dims(self, axes).map(AnyArray::new)
    }

    fn broadcast_to(&self, shape: &[usize]) -> Result<AnyArray> {
        Array::broadcast_to(self, shape).map(AnyArray::new)
    }
}

/// The result of a public call, as a list of arrays in the order of its fields.
pub trait Outputs {
    fn erase(self) -> Vec<AnyArray>;
}

impl<T: TestElement> Outputs for Array<T> {
    fn erase(self) -> Vec<AnyArray> {
        vec![AnyArray::new(self)]
    }
}

impl<T: TestElement> Outputs for Vec<Array<T>> {
    fn erase(self) -> Vec<AnyArray> {
        self.into_iter().map(AnyArray::new).collect()
    }
}

impl<A: Outputs, B: Outputs> Outputs for (A, B) {
    fn erase(self) -> Vec<AnyArray> {
        self.0.erase().into_iter().chain(self.1.erase()).collect()
    }
}

impl<V: Outputs> Outputs for Each<V> {
    fn erase(self) -> Vec<AnyArray> {
        (self.value, self.ok).erase()
    }
}

macro_rules! outputs {
    ($($result:ident<$bound:path>: $($field:ident),*;)*) => {$(
        impl<T: TestElement + $bound> Outputs for $result<T> {
            fn erase(self) -> Vec<AnyArray> {
                vec![$(AnyArray::new(self.$field)),*]
            }
        }
    )*};
}
outputs! {
    TopK<Element>: values, indices;
    Neighbors<RealFloat>: distances, indices;
    Qr<Float>: q, r;
    Svd<Float<Real: TestElement>>: u, s, vh;
    Eigh<Float<Real: TestElement>>: values, vectors;
    Lstsq<Float<Real: TestElement>>: x, rank, singular_values;
}
