//! Chooses which two factors to multiply next.

use super::subscripts::{Label, Lengths};

/// A set of labels, with a bit for each.
pub type LabelSet = u128;

/// Up to this many factors, every order is compared, which takes 3ⁿ steps.
const EXHAUSTIVE: usize = 10;

pub fn set_of(labels: &[Label]) -> LabelSet {
    labels.iter().fold(0, |set, label| set | 1 << label)
}

pub fn contains(set: LabelSet, label: Label) -> bool {
    set >> label & 1 == 1
}

/// The multiplications in a product whose factors have these labels between them.
fn work(mut labels: LabelSet, lengths: &Lengths) -> f64 {
    let mut product = 1.0;
    while labels != 0 {
        product *= lengths[labels.trailing_zeros() as usize] as f64;
        labels &= labels - 1;
    }
    product
}

/// The indices, ascending, of the two `factors` to multiply next. There must be at least two.
pub fn next_pair(factors: &[LabelSet], output: LabelSet, lengths: &Lengths) -> [usize; 2] {
    if factors.len() <= EXHAUSTIVE { first_of_best_order(factors, output, lengths) } else { cheapest(factors, lengths) }
}

/// The greedy choice. Outer products come last: they are cheap now, but make later steps expensive.
fn cheapest(factors: &[LabelSet], lengths: &Lengths) -> [usize; 2] {
    let pairs = (0..factors.len()).flat_map(|later| (0..later).map(move |earlier| [earlier, later]));
    let costs = pairs.map(|[i, j]| (factors[i] & factors[j] == 0, work(factors[i] | factors[j], lengths), [i, j]));
    costs.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).map_or([0, 1], |(_, _, pair)| pair)
}

/// Finds the best way to split each group of factors, smaller groups first. A group has a bit for each factor.
fn first_of_best_order(factors: &[LabelSet], output: LabelSet, lengths: &Lengths) -> [usize; 2] {
    let all = (1usize << factors.len()) - 1;
    let union = |group: usize| (0..factors.len()).filter(|i| group >> i & 1 == 1).fold(0, |set, i| set | factors[i]);
    let labels: Vec<LabelSet> = (0..=all).map(|group| union(group) & (union(all ^ group) | output)).collect();
    // For each group: its least total work, and one of the two parts that give it.
    let mut best = vec![(0.0, 0); all + 1];
    for group in (1..=all).filter(|group| !group.is_power_of_two()) {
        let parts = std::iter::successors(Some(group), |part| Some((part - 1) & group).filter(|&part| part > 0));
        let costs = parts.skip(1).filter(|&part| part > group ^ part).map(|part| {
            let rest = group ^ part;
            (best[part].0 + best[rest].0 + work(labels[part] | labels[rest], lengths), part)
        });
        best[group] = costs.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    }
    let mut group = all;
    while group.count_ones() > 2 {
        let part = best[group].1;
        group = if part.is_power_of_two() { group ^ part } else { part };
    }
    [group.trailing_zeros() as usize, group.ilog2() as usize]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first pair in a chain of matrices with these sides.
    fn first_pair(sides: &[usize]) -> [usize; 2] {
        let (mut lengths, count) = ([1; _], sides.len() - 1);
        lengths[..sides.len()].copy_from_slice(sides);
        next_pair(&(0..count).map(|i| set_of(&[i, i + 1])).collect::<Vec<_>>(), set_of(&[0, count]), &lengths)
    }

    #[test]
    fn a_chain_starts_from_its_thin_end() {
        assert_eq!(first_pair(&[2000, 2000, 1000, 2]), [1, 2]);
        assert_eq!(first_pair(&[2, 1000, 2000, 2000]), [0, 1]);
        assert_eq!(first_pair(&[[100; 12].as_slice(), &[2]].concat()), [10, 11]);
    }

    #[test]
    fn a_cheap_step_that_makes_the_next_one_expensive_is_avoided() {
        assert_eq!(first_pair(&[1000, 10, 1000, 2000]), [1, 2]);
    }
}
