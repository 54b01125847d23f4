//! Parses NumPy's subscripts, and checks them against the operands' shapes.

use crate::base::{Dims, MAX_RANK, Result, broadcast_shapes, fail};

/// NumPy's limit. The time to choose an order grows with the cube of the number of operands.
const MAX_OPERANDS: usize = 64;

/// A letter's ASCII code, or below [`MAX_RANK`] an axis of the ellipsis, counted from its end.
pub type Label = usize;
/// The length for each label.
pub type Lengths = [usize; 128];

const _: () = assert!(MAX_RANK <= b'A' as usize);

/// A label for every axis, the ellipses' too. There is at least one input.
pub struct Subscripts {
    pub inputs: Vec<Dims>,
    pub output: Dims,
    pub lengths: Lengths,
}

/// The subscripts of one operand, or of the output.
#[derive(Default)]
struct Pattern {
    letters: Dims,
    /// How many letters stand before the ellipsis, if there is one.
    ellipsis: Option<usize>,
}

impl Subscripts {
    pub fn parse(text: &str, shapes: &[&[usize]]) -> Result<Self> {
        if shapes.len() > MAX_OPERANDS {
            fail!(InvalidArgument, "{} operands are past the limit of {MAX_OPERANDS}; take some first", shapes.len());
        }
        let (left, right) = text.split_once("->").map_or((text, None), |(left, right)| (left, Some(right)));
        let patterns = left.split(',').map(Pattern::parse).collect::<Result<Vec<_>>>()?;
        let result = right.map_or_else(|| Ok(Pattern::implicit_output(&patterns)), Pattern::parse)?;
        if patterns.len() != shapes.len() {
            fail!(
                InvalidArgument,
                "the subscripts are for {} operands, but there are {}",
                patterns.len(),
                shapes.len()
            );
        }
        result.check_as_output(&patterns)?;

        let (mut inputs, mut lengths, mut batch) = (Vec::new(), [1; _], Dims::new());
        for (index, (pattern, shape)) in patterns.iter().zip(shapes).enumerate() {
            let (letters, rank) = (pattern.letters.len(), shape.len());
            if letters > rank || (letters < rank && pattern.ellipsis.is_none()) {
                fail!(Shape, "operand {index} has {rank} axes but {letters} letters; `...` stands for further axes");
            }
            batch = broadcast_shapes(&batch, &shape[pattern.ellipsis.unwrap_or(0)..][..rank - letters])?;
            let labels = pattern.labels(rank - letters);
            merge_lengths(&mut lengths, &labels, shape)?;
            inputs.push(labels);
        }
        if result.ellipsis.is_none() && !batch.is_empty() {
            fail!(Shape, "`...` stands for axes {batch:?}, so the output needs it too; name them to sum over them");
        }
        Ok(Self { inputs, output: result.labels(batch.len()), lengths })
    }
}

fn merge_lengths(lengths: &mut Lengths, labels: &[Label], shape: &[usize]) -> Result<()> {
    for (axis, (&label, &len)) in labels.iter().zip(shape).enumerate() {
        let earlier = labels[..axis].iter().position(|&other| other == label).map(|earlier| shape[earlier]);
        let known = earlier.unwrap_or(lengths[label]);
        if known != len && (earlier.is_some() || (known != 1 && len != 1)) {
            fail!(Shape, "the axes named `{}` have lengths {known} and {len}", letter(label));
        }
        if len != 1 {
            lengths[label] = len;
        }
    }
    Ok(())
}

fn letter(label: Label) -> char {
    u8::try_from(label).map_or('?', char::from)
}

impl Pattern {
    fn parse(text: &str) -> Result<Self> {
        let mut pattern = Self::default();
        for (index, run) in text.splitn(2, "...").enumerate() {
            pattern.ellipsis = (index > 0).then_some(pattern.letters.len());
            for symbol in run.chars().filter(|&symbol| symbol != ' ') {
                if !symbol.is_ascii_alphabetic() {
                    fail!(InvalidArgument, "{symbol:?} is out of index in {text:?}; use ASCII letters and one `...`");
                }
                pattern.letters.push(symbol as Label);
            }
        }
        Ok(pattern)
    }

    fn implicit_output(inputs: &[Self]) -> Self {
        let letters = (b'A'..=b'z').map(Label::from).filter(|&label| count(inputs, label) == 1).collect();
        Self { letters, ellipsis: Some(0) }
    }

    fn check_as_output(&self, inputs: &[Self]) -> Result<()> {
        for (index, &label) in self.letters.iter().enumerate() {
            if self.letters[..index].contains(&label) {
                fail!(InvalidArgument, "the output has `{}` twice", letter(label));
            }
            if count(inputs, label) == 0 {
                fail!(InvalidArgument, "the output has `{}`, but no operand does", letter(label));
            }
        }
        Ok(())
    }

    /// A label for each axis, when the ellipsis stands for `unnamed` axes.
    fn labels(&self, unnamed: usize) -> Dims {
        let (before, after) = self.letters.split_at(self.ellipsis.unwrap_or(0));
        before.iter().copied().chain((0..unnamed).rev()).chain(after.iter().copied()).collect()
    }
}

fn count(patterns: &[Pattern], label: Label) -> usize {
    patterns.iter().flat_map(|pattern| &pattern.letters).filter(|&&other| other == label).count()
}
