//! One spec for each public operation: its dtypes, its samples, and a model that judges its results.
//!
//! The models are naive host loops in `i128` and `f64`. They share no code with ndkeel, whose backends could agree with
//! each other and still inherit a bug from its core.

mod accumulator;
mod arrange;
mod bins;
mod complex_specials;
mod convolve;
mod creation;
mod distributions;
mod elementwise;
mod fft;
mod formulas;
mod indexing;
mod linalg;
mod masks;
mod matmul;
mod neighbors;
mod order;
mod product;
mod quantiles;
mod random;
mod reductions;
mod scans;
mod sets;
mod shapes;
mod sizes;
mod special;
mod statistics;
mod storage_only;
mod transfers;
mod views;

use std::sync::Arc;

use crate::model::OpSpec;

pub fn all() -> Vec<Arc<OpSpec>> {
    let groups = [
        creation::specs,
        random::specs,
        distributions::specs,
        transfers::specs,
        views::specs,
        arrange::specs,
        elementwise::specs,
        special::specs,
        reductions::specs,
        scans::specs,
        indexing::specs,
        masks::specs,
        order::specs,
        sets::specs,
        quantiles::specs,
        bins::specs,
        matmul::specs,
        linalg::specs,
        fft::specs,
        convolve::specs,
        neighbors::specs,
    ];
    let mut all: Vec<_> = groups.into_iter().flat_map(|specs| specs()).map(Arc::new).collect();
    all.extend(storage_only::specs(&all).into_iter().map(Arc::new));
    all
}

/// The operations that have no model, and only recordings to judge them.
pub fn without_models() -> Vec<Arc<OpSpec>> {
    statistics::specs().into_iter().map(Arc::new).collect()
}
