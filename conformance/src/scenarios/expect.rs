//! Assertions on arrays that stay on their device.

use ndkeel::Array;

use crate::data::TestElement;
use crate::model::{Failure, Verdict, ensure};

/// Compares on the device, and fetches only the first mismatch. Positions are counted from `first`.
pub fn expect_equal<T: TestElement>(got: &Array<T>, wanted: &Array<T>, first: usize) -> Verdict {
    ensure!(wanted.ndim() == 0 || got.shape() == wanted.shape(), "got {:?}, wanted {:?}", got.shape(), wanted.shape());
    let differs = got.not_equal(wanted);
    let count = differs.sum(..)?.item()?;
    if count == 0 {
        return Ok(());
    }
    let position = differs.argmax(..)?.item()?;
    let element =
        |array: &Array<T>| array.broadcast_to(got.shape())?.reshape(&[got.size()])?.slice(&[position.into()])?.item();
    let (got, wanted, position) = (element(got)?, element(wanted)?, first as i64 + position);
    Err(Failure::Wrong(format!("element {position} is {got}, wanted {wanted}; {count} are wrong in that part")))
}

pub fn expect_all<T: TestElement>(got: &Array<T>, wanted: T) -> Verdict {
    expect_equal(got, &Array::full(got.device(), &[], wanted)?, 0)
}

pub fn expect_below(what: &str, error: f64, limit: f64) -> Verdict {
    ensure!(error <= limit, "{what} is {error:.3e}, but the limit is {limit:.3e}");
    Ok(())
}
