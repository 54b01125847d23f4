//! Keys pass between the parts of a search as `f64`, whichever device ranked them. A device without `f64` holds their
//! ordinals: integers that order as the keys do. These adapters convert between the two on the host, exactly.

use crate::base::Result;
use crate::neighbors::{from_ordinal, to_ordinal};
use crate::tiled::{Sink, Source};

const CHUNK_LEN: usize = 4096;

/// A sink of `f64` keys, as one of ordinals.
pub struct OrdinalSink<'a>(pub &'a mut dyn Sink<Element = f64>);

impl Sink for OrdinalSink<'_> {
    type Element = i64;

    fn begin(&mut self, shape: &[usize]) -> Result<()> {
        self.0.begin(shape)
    }

    fn write_at(&mut self, first: usize, ordinals: &[i64]) -> Result<()> {
        (first..).step_by(CHUNK_LEN).zip(ordinals.chunks(CHUNK_LEN)).try_for_each(|(first, ordinals)| {
            self.0.write_at(first, &ordinals.iter().copied().map(from_ordinal).collect::<Vec<_>>())
        })
    }

    fn prepare(&mut self) -> Result<()> {
        self.0.prepare()
    }

    fn commit(&mut self) -> Result<()> {
        self.0.commit()
    }
}

/// A source of `f64` keys, as one of ordinals.
pub struct OrdinalSource<'a>(pub &'a dyn Source<Element = f64>);

impl Source for OrdinalSource<'_> {
    type Element = i64;

    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn read_at(&self, first: usize, out: &mut [i64]) -> Result<()> {
        (first..).step_by(CHUNK_LEN).zip(out.chunks_mut(CHUNK_LEN)).try_for_each(|(first, out)| {
            let mut keys = vec![0.0; out.len()];
            self.0.read_at(first, &mut keys)?;
            out.iter_mut().zip(keys).for_each(|(out, key)| *out = to_ordinal(key));
            Ok(())
        })
    }
}
