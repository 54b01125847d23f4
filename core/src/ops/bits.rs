//! Reading the bits of elements as those of another type.

use duplicate::duplicate_item;

use crate::array::{Array, Domain, DynArray, DynExpr, Expr};
use crate::base::{DType, Number, Ordered, Result, check_shape, fail, join};
use crate::graph::{Lazy, Term};
use crate::runtime::Tensor;

#[duplicate_item(Owner; [Array]; [Expr])]
impl<T: Number + Ordered> Owner<T> {
    /// The elements of type `U` that have the same bits. Evaluating them is a `DType` error if `U` has another size.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device, f16};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let bits = Array::<u16>::from_slice(&dev, &[0x3c00, 0xc100], &[2])?;
    /// assert_eq!(bits.bitcast::<f16>().cast::<f32>().eval()?.to_vec()?, [1.0, -2.5]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    #[track_caller]
    pub fn bitcast<U: Number + Ordered>(&self) -> Expr<U> {
        self.as_dyn().bitcast(U::DTYPE).into_typed()
    }
}

#[duplicate_item(Owner; [DynArray]; [DynExpr])]
impl Owner {
    /// The elements of `dtype` that have the same bits. Unless both types are real numbers of one size, evaluating them
    /// is a `DType` error.
    #[track_caller]
    pub fn bitcast(&self, dtype: DType) -> DynExpr {
        DynExpr::with_bits_of(self, dtype)
    }
}

impl<T: Number + Ordered> Array<T> {
    /// The little-endian bytes of each row as elements of type `U`, so that the last axis changes its length: NumPy's
    /// `view`. The result does not share storage, and the array may have any strides.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let bytes = Array::<u8>::from_slice(&dev, &[1, 0, 0xfe, 0xff], &[4])?;
    /// assert_eq!(bytes.reinterpret::<i16>()?.to_vec()?, [1, -2]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Shape` if `U` has another size, and there is no last axis or its bytes are no whole number of `U`.
    pub fn reinterpret<U: Number + Ordered>(&self) -> Result<Array<U>> {
        self.as_dyn().reinterpret(U::DTYPE).map(Array::typed)
    }
}

impl DynArray {
    /// The bytes of each row as elements of `dtype`, as [`Array::reinterpret`] gives them.
    pub fn reinterpret(&self, dtype: DType) -> Result<Self> {
        self.derive("reinterpret", |tensor| reinterpret(tensor, dtype))
    }
}

fn reinterpret(tensor: &Tensor, dtype: DType) -> Result<Tensor> {
    for dtype in [tensor.dtype(), dtype] {
        Domain::ORDERED_NUMBER.strict().dtype_for(&[dtype])?;
    }
    let (from, to) = (tensor.dtype().size(), dtype.size());
    if from == to {
        return tensor.map(|x| x.with_bits_as(dtype)).postpone_or_eval();
    }
    let Some((&len, leading)) = tensor.shape().split_last().filter(|(len, _)| (*len * from).is_multiple_of(to)) else {
        fail!(Shape, "the last axis must hold a whole number of {dtype}, which has {to} bytes");
    };
    let (shape, bits) = (join(leading, &[len * from / to]), |x: &Tensor| x.term().with_bits_as(x.dtype().bits()));
    check_shape(&shape, dtype)?;
    if from < to {
        let parts = tensor.reshape(&join(&shape, &[to / from]))?;
        let placed = |part: usize| bits(&parts.at(shape.len(), part)).cast(dtype.bits()) << (8 * from * part) as f64;
        let whole = (1..to / from).fold(placed(0), |whole, part| whole | placed(part));
        return Lazy::new(tensor.device(), &shape, whole.with_bits_as(dtype)).postpone_or_eval();
    }
    let parts = join(tensor.shape(), &[from / to]);
    let shift = Term::index_along(tensor.rank(), &parts).cast(tensor.dtype().bits()) * (8 * to) as f64;
    let part = (bits(&tensor.insert_axis(tensor.rank())) >> shift).cast(dtype.bits());
    part.with_bits_as(dtype).eval(tensor.device(), &parts)?.reshape(&shape)
}
