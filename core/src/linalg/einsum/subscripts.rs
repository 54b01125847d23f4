//! Reads NumPy's subscripts, and holds them against the operands' shapes.

use crate::base::{Dims, MAX_RANK, Result, broadcast_shapes, fail};

/// As in NumPy. Choosing the order takes time with the cube of their number.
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
struct Word {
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
        let words = left.split(',').map(Word::parse).collect::<Result<Vec<_>>>()?;
        let result = right.map_or_else(|| Ok(Word::implicit_output(&words)), Word::parse)?;
        if words.len() != shapes.len() {
            fail!(InvalidArgument, "the subscripts are for {} operands, but there are {}", words.len(), shapes.len());
        }
        result.check_as_output(&words)?;

        let (mut inputs, mut lengths, mut batch) = (Vec::new(), [1; _], Dims::new());
        for (place, (word, shape)) in words.iter().zip(shapes).enumerate() {
            let (letters, rank) = (word.letters.len(), shape.len());
            if letters > rank || (letters < rank && word.ellipsis.is_none()) {
                fail!(Shape, "operand {place} has {rank} axes but {letters} letters; `...` stands for further axes");
            }
            batch = broadcast_shapes(&batch, &shape[word.ellipsis.unwrap_or(0)..][..rank - letters])?;
            let labels = word.labels(rank - letters);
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
        let twin = labels[..axis].iter().position(|&other| other == label).map(|twin| shape[twin]);
        let known = twin.unwrap_or(lengths[label]);
        if known != len && (twin.is_some() || (known != 1 && len != 1)) {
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

impl Word {
    fn parse(text: &str) -> Result<Self> {
        let mut word = Self::default();
        for (place, run) in text.splitn(2, "...").enumerate() {
            word.ellipsis = (place > 0).then_some(word.letters.len());
            for symbol in run.chars().filter(|&symbol| symbol != ' ') {
                if !symbol.is_ascii_alphabetic() {
                    fail!(InvalidArgument, "{symbol:?} is out of place in {text:?}; use ASCII letters and one `...`");
                }
                word.letters.push(symbol as Label);
            }
        }
        Ok(word)
    }

    fn implicit_output(inputs: &[Self]) -> Self {
        let letters = (b'A'..=b'z').map(Label::from).filter(|&label| count(inputs, label) == 1).collect();
        Self { letters, ellipsis: Some(0) }
    }

    fn check_as_output(&self, inputs: &[Self]) -> Result<()> {
        for (place, &label) in self.letters.iter().enumerate() {
            if self.letters[..place].contains(&label) {
                fail!(InvalidArgument, "the output has `{}` twice", letter(label));
            }
            if count(inputs, label) == 0 {
                fail!(InvalidArgument, "the output has `{}`, but no operand does", letter(label));
            }
        }
        Ok(())
    }

    /// With so many axes for the ellipsis.
    fn labels(&self, unnamed: usize) -> Dims {
        let (before, after) = self.letters.split_at(self.ellipsis.unwrap_or(0));
        before.iter().copied().chain((0..unnamed).rev()).chain(after.iter().copied()).collect()
    }
}

fn count(words: &[Word], label: Label) -> usize {
    words.iter().flat_map(|word| &word.letters).filter(|&&other| other == label).count()
}
