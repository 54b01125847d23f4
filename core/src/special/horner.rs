//! Fitted functions, evaluated by Horner's rule with one rounding a step.

use crate::graph::Term;

type Coefficients = &'static [f64];

/// The coefficients for single precision, and for double.
pub struct Polynomial(pub Coefficients, pub Coefficients);

/// The numerator's coefficients for both precisions, and then the denominator's.
pub struct Quotient(pub Coefficients, pub Coefficients, pub Coefficients, pub Coefficients);

impl Polynomial {
    pub fn at(&self, x: &Term) -> Term {
        let coefficients = if x.dtype().is_single() { self.0 } else { self.1 };
        coefficients.iter().rev().map(|&it| x.like(it)).reduce(|sum, it| sum.fma(x, &it)).expect("a fit has terms")
    }
}

impl Quotient {
    pub fn at(&self, x: &Term) -> Term {
        let [numerator, denominator] = self.parts_at(x);
        numerator / denominator
    }

    pub fn parts_at(&self, x: &Term) -> [Term; 2] {
        [Polynomial(self.0, self.1).at(x), Polynomial(self.2, self.3).at(x)]
    }
}

/// `x`, or the end of a fit in its precision if that is less. NaN stays.
pub fn at_most(x: &Term, [single, double]: [f64; 2]) -> Term {
    x.minimum(if x.dtype().is_single() { single } else { double })
}
