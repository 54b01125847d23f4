//! A place in the streams of a seed.

use super::draw::Draw;
use super::stream::{Distribution, Stream};
use crate::array::DynArray;
use crate::base::{DType, Result, check_shape, fail};
use crate::runtime::{Device, Tensor};

/// The length of a stream. A `Complex64` takes two of Threefry's counters.
const PLACES: u64 = 1 << 63;

/// A seed, and a position in its streams: NumPy's `Generator`, with other values.
///
/// Each element that is drawn takes one position, whatever its distribution, so two draws give the same as one of their
/// joint length. A permutation, a choice without replacement and a split take one position each. A call that fails
/// takes none. Any part of an array can thus be drawn without the rest, by a tile or by a rank:
///
/// ```
/// # use ndkeel_core::{Device, random::Generator, s};
/// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
/// let mut rng = Generator::new(&dev, 7);
/// let last_rows = rng.ahead(3 * 5).gamma::<f32>(2.5, 1.0, &[2, 5])?;
/// let whole = rng.gamma::<f32>(2.5, 1.0, &[5, 5])?;
/// assert_eq!(last_rows.to_vec()?, whole.slice(s![3..])?.to_vec()?);
/// assert_eq!(rng.position(), 25);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// A parameter is a scalar, or an array or expression that broadcasts to the shape. Checking an array waits for the
/// device, unless [checks are deferred](Device::defer_checks). The distributions that reject some numbers wait about
/// three times for a large array, and not at all for one of up to 200 elements.
///
/// A draw returns `InvalidArgument` for a parameter outside its range, or NaN, and if it would pass position 2⁶³; and
/// `Shape`, `DeviceMismatch`, `SizeOverflow` and `OutOfMemory` as other calls do.
#[derive(Clone, Debug)]
pub struct Generator {
    device: Device,
    seed: u64,
    position: u64,
}

impl Generator {
    /// The start of a seed's streams, which are drawn on `device`.
    pub fn new(device: &Device, seed: u64) -> Self {
        Self { device: device.clone(), seed, position: 0 }
    }

    /// The seed. With the [`position`](Self::position), it is the whole state.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// How many positions have been drawn or skipped.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Skips so many positions, in no time.
    pub fn advance(&mut self, positions: u64) {
        self.position = self.position.saturating_add(positions);
    }

    /// A copy that is so many positions further on.
    #[must_use = "to move this generator, use `advance`"]
    pub fn ahead(&self, positions: u64) -> Self {
        Self { position: self.position.saturating_add(positions), ..self.clone() }
    }

    /// A generator with a new seed, which is independent of this one and of its other splits. The one for rank `r` is
    /// `rng.ahead(r).split()`.
    pub fn split(&mut self) -> Self {
        let seed = Stream::new(Distribution::Seeds, DType::U64, self.seed, self.position).nested().key;
        self.advance(1);
        Self::new(&self.device, seed)
    }

    /// Runs a public call that takes a position for each element.
    pub(super) fn draw(
        &mut self,
        name: &'static str,
        shape: &[usize],
        body: impl FnOnce(&Draw) -> Result<Tensor>,
    ) -> Result<DynArray> {
        self.take(shape.iter().fold(1, |size, &len| (len as u64).saturating_mul(size)), name, shape, body)
    }

    /// Runs a public call that takes so many `positions`.
    pub(super) fn take(
        &mut self,
        positions: u64,
        name: &'static str,
        shape: &[usize],
        body: impl FnOnce(&Draw) -> Result<Tensor>,
    ) -> Result<DynArray> {
        let drawn = DynArray::create(name, shape, || {
            check_shape(shape, DType::U8)?;
            if self.position.saturating_add(positions) > PLACES {
                fail!(InvalidArgument, "a stream ends at position 2⁶³, and this draw starts at {}", self.position);
            }
            body(&Draw { device: &self.device, shape, seed: self.seed, first: self.position })
        })?;
        self.advance(positions);
        Ok(drawn)
    }
}
