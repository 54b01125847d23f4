//! Arrays as `numpy/record.py` writes them.

use ndkeel::{Complex64, DType};
use serde::Deserialize;

use super::{TestArray, Value};

/// The dtype, the shape, and the elements' parts with spaces between them.
#[derive(Clone, Deserialize)]
pub struct RecordedArray(String, Vec<usize>, String);

impl RecordedArray {
    pub fn parse(&self) -> TestArray {
        let dtype = *DType::ALL.iter().find(|dtype| dtype.name() == self.0).expect("a known type");
        let numbers: Vec<_> = self.2.split_whitespace().collect();
        let float = |number: &str| number.parse::<f64>().expect("a float");
        let value = |parts: &[&str]| match *parts {
            [re, im] => Complex64::new(float(re), float(im)).into(),
            _ if dtype.is_float() => float(parts[0]).into(),
            _ => Value::Int(parts[0].parse().expect("an integer")),
        };
        let values = numbers.chunks(1 + usize::from(dtype.is_complex())).map(|parts| value(parts).cast(dtype));
        TestArray::new(dtype, &self.1, values.collect())
    }
}
