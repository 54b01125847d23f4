//! Splits work into consecutive runs, which shrink when memory runs out.

use crate::base::Result;

/// Calls `work(first, length)` on consecutive runs that cover `0..count`, each of at most `longest`.
///
/// A run that returns `OutOfMemory` or `SizeLimit` is tried again at half its length, which the later ones keep. So
/// `work` must be safe to repeat after those errors. The error is returned once a run of length 1 fails.
pub fn in_shrinking_runs(count: usize, longest: usize, mut work: impl FnMut(usize, usize) -> Result<()>) -> Result<()> {
    let (mut first, mut longest) = (0, longest.max(1));
    while first < count {
        let length = longest.min(count - first);
        match work(first, length) {
            Ok(()) => first += length,
            Err(error) if error.is_too_large() && length > 1 => longest = length.div_ceil(2),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// The run length that cuts `count` into the fewest runs of at most `longest`, as evenly as possible. At least 1.
pub fn even_run(count: usize, longest: usize) -> usize {
    count.div_ceil(count.div_ceil(longest.max(1)).max(1)).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, ErrorKind};

    fn runs_within(room: usize) -> Result<Vec<(usize, usize)>> {
        let mut done = Vec::new();
        in_shrinking_runs(10, 9, |first, length| {
            if length > room {
                return Err(Error::out_of_memory("the test", length as u64, room as u64));
            }
            done.push((first, length));
            Ok(())
        })?;
        Ok(done)
    }

    #[test]
    fn runs_halve_until_they_fit() {
        assert_eq!(runs_within(9).unwrap(), [(0, 9), (9, 1)]);
        assert_eq!(runs_within(4).unwrap(), [(0, 3), (3, 3), (6, 3), (9, 1)]);
        assert_eq!(runs_within(0).unwrap_err().kind(), ErrorKind::OutOfMemory);
    }
}
