//! Keys pass between the parts of a search as `f64`, whichever device ranked them. A device without `f64` has keys of
//! its own kind, which these convert on the host. Widening is exact, so narrowing gives the same key back.

use crate::neighbors::{Metric, is_rooted};
use crate::tiled::{Sink, Source};
use crate::{DType, Result};

const CHUNK: usize = 4096;

/// A sink of `f64` keys, as one of `f32` keys.
pub struct Widened<'a>(pub &'a mut dyn Sink<Element = f64>, pub Metric);

impl Sink for Widened<'_> {
    type Element = f32;

    fn begin(&mut self, shape: &[usize]) -> Result<()> {
        self.0.begin(shape)
    }

    fn write_at(&mut self, first: usize, keys: &[f32]) -> Result<()> {
        let is_rooted = is_rooted(self.1, DType::F32);
        (first..).step_by(CHUNK).zip(keys.chunks(CHUNK)).try_for_each(|(first, keys)| {
            let wide = keys.iter().map(|&key| f64::from(key)).map(|key| if is_rooted { key * key } else { key });
            self.0.write_at(first, &wide.collect::<Vec<_>>())
        })
    }

    fn prepare(&mut self) -> Result<()> {
        self.0.prepare()
    }

    fn commit(&mut self) -> Result<()> {
        self.0.commit()
    }
}

/// A source of `f64` keys, as one of `f32` keys.
pub struct Narrowed<'a>(pub &'a dyn Source<Element = f64>, pub Metric);

impl Source for Narrowed<'_> {
    type Element = f32;

    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    #[expect(clippy::cast_possible_truncation, reason = "the device has nothing wider")]
    fn read_at(&self, first: usize, out: &mut [f32]) -> Result<()> {
        let is_rooted = is_rooted(self.1, DType::F32);
        (first..).step_by(CHUNK).zip(out.chunks_mut(CHUNK)).try_for_each(|(first, out)| {
            let mut wide = vec![0.0; out.len()];
            self.0.read_at(first, &mut wide)?;
            out.iter_mut().zip(wide).for_each(|(out, key)| *out = if is_rooted { key.sqrt() } else { key } as f32);
            Ok(())
        })
    }
}
