//! Linear operators: matrices that the solvers know only by their products with vectors.

use std::fmt;
use std::marker::PhantomData;

use duplicate::duplicate_item;

use super::csr::{Csr, DynCsr};
use crate::array::{Array, Domain, DynArray};
use crate::base::{DType, Element, Number, Result, Scalar, fail};
use crate::runtime::{Device, Tensor, check_same_device};

/// A [`Csr<T>`], a dense [`Array<T>`] or an [`FnOperator<T>`]. For their untyped forms, `T` is [`Scalar`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a linear operator on `{T}`",
    note = "pass a `Csr` or an `Array` of that type, or wrap a closure in `FnOperator::new`"
)]
pub trait LinearOperator<T>: Operator {}

pub(super) use sealed::Operator;

mod sealed {
    use super::{DType, Device, DynArray, Result};

    pub trait Operator {
        fn form(&self) -> (&Device, DType, Vec<usize>);
        fn apply(&self, vector: &DynArray) -> Result<DynArray>;
    }
}

#[duplicate_item(
    Generics     Owner       Marker    untyped(it);
    [T: Number]  [Csr<T>]    [T]       [it.as_dyn()];
    [T: Number]  [Array<T>]  [T]       [it.as_dyn()];
    []           [DynCsr]    [Scalar]  [it];
    []           [DynArray]  [Scalar]  [it];
)]
const _: () = {
    impl<Generics> LinearOperator<Marker> for Owner {}

    impl<Generics> Operator for Owner {
        fn form(&self) -> (&Device, DType, Vec<usize>) {
            (self.device(), self.dtype(), self.shape().to_vec())
        }

        fn apply(&self, vector: &DynArray) -> Result<DynArray> {
            untyped([self]).matmul(vector)
        }
    }
};

type Product<'a> = Box<dyn Fn(&DynArray) -> Result<DynArray> + 'a>;

/// A square matrix that is a function of vectors, and is never formed.
///
/// ```
/// # use ndkeel_core::{Array, Device, sparse};
/// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
/// let ring = sparse::FnOperator::<f64>::new(&dev, 100, |x| (x * 3.0 - x.roll(1, 0)? - x.roll(-1, 0)?).eval());
/// let x = sparse::cg(&ring, &Array::<f64>::ones(&dev, &[100])?)?.x;
/// assert!((x - 1.0).abs().max(..)?.item()? < 1e-12);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
pub struct FnOperator<'a, T> {
    device: Device,
    size: usize,
    dtype: DType,
    product: Product<'a>,
    element: PhantomData<T>,
}

impl<'a, T: Element> FnOperator<'a, T> {
    /// The operator that takes a vector of this `size` to its `product`. A solver passes that function's errors on.
    pub fn new(device: &Device, size: usize, product: impl Fn(&Array<T>) -> Result<Array<T>> + 'a) -> Self {
        let product = Box::new(move |vector: &DynArray| product(&vector.clone().into_typed()?).map(Array::into_dyn));
        Self { device: device.clone(), size, dtype: T::DTYPE, product, element: PhantomData }
    }
}

impl<'a> FnOperator<'a, Scalar> {
    /// The untyped [`new`](FnOperator::new). The vectors have `dtype`, or the one to which a solver promotes it.
    pub fn untyped(
        device: &Device,
        size: usize,
        dtype: DType,
        product: impl Fn(&DynArray) -> Result<DynArray> + 'a,
    ) -> Self {
        Self { device: device.clone(), size, dtype, product: Box::new(product), element: PhantomData }
    }
}

impl<T> LinearOperator<T> for FnOperator<'_, T> {}

impl<T> Operator for FnOperator<'_, T> {
    fn form(&self) -> (&Device, DType, Vec<usize>) {
        (&self.device, self.dtype, vec![self.size; 2])
    }

    fn apply(&self, vector: &DynArray) -> Result<DynArray> {
        (self.product)(vector)
    }
}

impl<T> fmt::Debug for FnOperator<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FnOperator<{}>{:?}", self.dtype, [self.size; 2])
    }
}

/// The vectors that a solver works on.
pub(super) struct Space {
    pub device: Device,
    pub size: usize,
    pub dtype: DType,
}

impl Space {
    /// The space of a square operator, in a float type that holds `other` too.
    pub fn of(operator: &dyn Operator, other: Option<DType>) -> Result<Self> {
        let (device, own, shape) = operator.form();
        let dtypes: Vec<_> = [own].into_iter().chain(other).collect();
        let dtype = Domain::FLOAT.or_double().dtype_for(&dtypes)?;
        match shape[..] {
            [size, columns] if size == columns => Ok(Self { device: device.clone(), size, dtype }),
            _ => fail!(Shape, "the operator must be a square matrix, but has shape {shape:?}"),
        }
    }

    pub fn epsilon(&self) -> f64 {
        self.dtype.limits().epsilon
    }

    /// A user's `vector` in this space. `what` names it in errors.
    pub fn admit(&self, vector: &DynArray, what: &str) -> Result<Tensor> {
        check_same_device(&self.device, vector.device())?;
        if vector.shape() != [self.size] {
            fail!(Shape, "{what} must have shape [{}], but has {:?}", self.size, vector.shape());
        }
        if vector.dtype().is_float() && !vector.dtype().can_cast(self.dtype) {
            fail!(DType, "{what} holds {}, but the solver works in {}", vector.dtype(), self.dtype);
        }
        vector.tensor().cast(self.dtype)
    }

    /// The operator may keep `vector` or give it back, so neither that nor the product may be written afterwards.
    pub fn product(&self, operator: &dyn Operator, vector: &Tensor) -> Result<Tensor> {
        self.admit(&operator.apply(&DynArray::wrap(vector.clone()))?, "the product of an operator")
    }
}
