//! A statistical test that is valid for any number of trials.

use super::{Verdict, ensure};

/// Fails if so many `hits` have a probability below `2 exp(−14)`, by Chernoff's bound.
pub fn expect_frequency(what: &str, hits: usize, trials: usize, probability: f64) -> Verdict {
    let surprise = |count: usize, probability: f64| match count {
        0 => 0.0,
        _ => count as f64 * (count as f64 / (trials as f64 * probability)).ln(),
    };
    let total = surprise(hits, probability) + surprise(trials - hits, 1.0 - probability);
    ensure!(total < 14.0, "{what} in {hits} of {trials} trials, but its probability is {probability}");
    Ok(())
}
