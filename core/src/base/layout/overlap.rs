//! How two views of one buffer lie to each other.

use std::ops::Range;

use super::Layout;

impl Layout {
    /// The lengths and strides of the axes that are longer than 1.
    fn long_axes(&self) -> impl Iterator<Item = (usize, isize)> {
        self.axes().filter(|&(len, _)| len > 1)
    }

    /// The offsets from the lowest element to past the highest. There must be elements.
    pub fn extent(&self) -> Range<usize> {
        self.long_axes().fold(self.offset..self.offset + 1, |Range { start, end }, (len, stride)| {
            let span = (len - 1) * stride.unsigned_abs();
            if stride < 0 { start - span..end } else { start..end + span }
        })
    }

    /// Whether both have the same elements in the same order, whatever their axes of length 1.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.offset == other.offset && self.long_axes().eq(other.long_axes())
    }

    /// Whether an element may lie in both. Exact for two boxes in one dense array; elsewhere it errs towards true.
    pub fn may_overlap(&self, other: &Self) -> bool {
        if self.shape.contains(&0) || other.shape.contains(&0) {
            return false;
        }
        let (own, others) = (self.extent(), other.extent());
        if own.end <= others.start || others.end <= own.start {
            return false;
        }
        // Modulo a stride, the axes that step by its multiples vanish, and the others cover an arc.
        let arc = |layout: &Self, period: usize| -> usize {
            let steps = layout.long_axes().map(|(len, stride)| (len, stride.unsigned_abs()));
            let vanishes = |step: usize| step == period || (step > period && step.is_multiple_of(period));
            steps.filter(|&(_, step)| !vanishes(step)).map(|(len, step)| (len - 1) * step).sum()
        };
        let separates = |period: usize| {
            let gap = (others.start % period + period - own.start % period) % period;
            gap > arc(self, period) && gap + arc(other, period) < period
        };
        let periods = self.long_axes().chain(other.long_axes()).map(|(_, stride)| stride.unsigned_abs());
        !periods.filter(|&period| period > 1).any(separates)
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::offsets;
    use super::*;

    /// Every run of positions along each axis of a dense array.
    fn boxes(shape: &[usize]) -> Vec<Layout> {
        shape.iter().enumerate().fold(vec![Layout::contiguous(shape)], |boxes, (axis, &len)| {
            let runs = (0..len).flat_map(|start| (1..=len - start).map(move |count| (start, count)));
            runs.flat_map(|(start, count)| boxes.iter().map(move |it| it.narrow(axis, start, count))).collect()
        })
    }

    fn overlap(a: &Layout, b: &Layout) -> bool {
        let others = offsets(b);
        offsets(a).iter().any(|offset| others.contains(offset))
    }

    #[test]
    fn boxes_are_told_apart_exactly() {
        let boxes = boxes(&[3, 3, 3]);
        for (a, b) in boxes.iter().flat_map(|a| boxes.iter().map(move |b| (a, b))) {
            assert_eq!(a.flip(1).permute(&[2, 0, 1]).may_overlap(b), overlap(a, b), "{a:?} and {b:?}");
        }
    }

    #[test]
    fn stepped_views_are_never_wrongly_apart() {
        let stepped = |it: &Layout, axis: usize| it.every_other(axis, 0, it.shape[axis].div_ceil(2));
        let views: Vec<_> = boxes(&[3, 5]).iter().flat_map(|it| [stepped(it, 0), stepped(it, 1), it.clone()]).collect();
        for (a, b) in views.iter().flat_map(|a| views.iter().map(move |b| (a, b))) {
            assert!(a.may_overlap(b) || !overlap(a, b), "{a:?} and {b:?}");
        }
        let row = Layout::contiguous(&[10]);
        assert!(!row.every_other(0, 0, 5).may_overlap(&row.every_other(0, 1, 5)));
    }
}
