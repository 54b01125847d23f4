//! Every template in `kernels/`, with the parameters of each of its kernel functions.
//!
//! A launch fills in the struct of the function's name, so rustc checks every launch site against this file. NVRTC
//! checks this file against the C++ whenever it compiles a template, and a test compares the names of the parameters.
#![allow(non_camel_case_types, reason = "a struct of arguments has the name of its kernel function")]

use super::argument::{Argument, ArgumentBuffer, ArgumentStruct, CType, Fields, argument_structs, pass_as_struct};
use super::argument::{
    Coordinate, Divisor, Operands, Part, PerAxis, ResultArrays, ScalarOperands, StridedArray, Table,
};
use crate::driver::DevicePtr as Ptr;
use crate::operand::Matrices;

/// A file of kernel functions that is compiled with an `instance.cuh`.
pub struct Template {
    pub file: &'static str,
    pub text: &'static str,
    pub functions: &'static [Fields],
}

macro_rules! templates {
    ($($template:ident = $file:literal { $($function:ident($($parameters:tt)*);)* })*) => {
        $(
            pub(super) const $template: &Template = &Template {
                file: $file,
                text: include_str!(concat!("../../kernels/", $file)),
                functions: &[$($function::FIELDS),*],
            };
            argument_structs! { $($function<'a> { $($parameters)* })* }
        )*

        #[cfg(test)]
        pub(super) const TEMPLATES: &[&Template] = &[$($template),*];
    };
}

argument_structs! {
    Expression<'a> {
        shape: PerAxis<Divisor>, length: usize, inputs: Operands<'a, StridedArray<'a>>,
        coordinates: Operands<'a, Coordinate>, tables: Operands<'a, Table<'a>>, scalars: ScalarOperands<'a>,
    }
    Outputs<'a> { arrays: ResultArrays<'a>, strides: PerAxis<isize> }
    Tiles { shape: PerAxis<Divisor> }
    Indexed<'a> {
        shape: PerAxis<Divisor>, base: StridedArray<'a>, indices: StridedArray<'a>, plain: StridedArray<'a>,
        length: usize, stride: isize, size: usize,
    }
    Parts<'a> { list: Operands<'a, Part<'a>> }
    #[derive(Clone, Copy)]
    Csr<'a> {
        values: Ptr<'a>, indices: Ptr<'a>, offsets: Ptr<'a>, tile_rows: Ptr<'a>, rows: usize, columns: usize,
        entries: usize,
    }
    Filter {
        tiles: PerAxis<Divisor>, taps: PerAxis<Divisor>, outputs: PerAxis<usize>, origins: PerAxis<isize>,
        before: PerAxis<isize>, after: PerAxis<isize>, slope: isize, planes: usize, fill: f64, skips_outside: bool,
    }
    Lines { inner: Divisor, count: usize, length: usize, part_length: usize, lanes: usize }
    #[derive(Clone, Copy)]
    Tiling { down: Divisor, across: Divisor, rows: usize, columns: usize }
    #[derive(Clone, Copy)]
    InnerCut { rows: usize, columns: usize, inner: usize, steps: usize, parts: Divisor }
    #[derive(Clone, Copy)]
    Halves<'a> { steps: Ptr<'a>, lines: Ptr<'a>, count: usize, panels: usize }
    #[derive(Clone, Copy)]
    Doubts<'a> { count: Ptr<'a>, tiles: Ptr<'a> }
    #[derive(Clone, Copy)]
    SortArrays<'a> { keys: Ptr<'a>, positions: Ptr<'a> }
    #[derive(Clone, Copy)]
    Entries<'a> { scores: Ptr<'a>, rows: Ptr<'a> }
    #[derive(Clone, Copy)]
    Lists<'a> { counts: Ptr<'a>, thresholds: Ptr<'a>, capacity: usize, entries: Entries<'a> }
    #[derive(Clone, Copy)]
    Scoring<'a> { offsets: Ptr<'a>, row_lengths: Ptr<'a>, query_lengths: Ptr<'a>, queries: usize, slack: f64 }
}

templates! {
    MAP = "map.cu" {
        map(expression: &'a Expression<'a>, outs: Outputs<'a>, packs: usize);
    }
    MAP_ROWS = "map_rows.cu" {
        map_rows(expression: &'a Expression<'a>, outs: Outputs<'a>, rows: usize, written: usize);
    }
    MAP_TILED = "map_tiled.cu" {
        map_tiled(expression: &'a Expression<'a>, out: &'a StridedArray<'a>, tiles: Tiles);
    }
    INDEXING = "indexing.cu" {
        gather(job: Indexed<'a>);
        scatter(job: Indexed<'a>);
    }
    CONCAT = "concat.cu" {
        concat(parts: Parts<'a>, count: usize, columns: Divisor, size: usize, out: Ptr<'a>, row_stride: isize);
    }
    TALLY = "tally.cu" {
        tally(expression: &'a Expression<'a>, size: usize, span: usize, out: Ptr<'a>, bins: usize);
    }
    CORRELATE = "correlate.cu" {
        correlate(expression: &'a Expression<'a>, filter: &'a Filter, weights: Ptr<'a>, out: Ptr<'a>);
    }
    REDUCE = "reduce.cu" {
        reduce(
            expression: &'a Expression<'a>, slots: usize, steps: usize, part_steps: usize, lanes: usize, out: Ptr<'a>,
            parts: Ptr<'a>, divisor: f64,
        );
        merge_parts(parts: Ptr<'a>, part_count: usize, lanes: usize, outputs: usize, out: Ptr<'a>, divisor: f64);
    }
    SCAN_LONG_ROWS = "scan_long_rows.cu" {
        scan_long_rows(
            expression: &'a Expression<'a>, length: usize, tiles: usize, prefetch_tiles: usize, chain_state: Ptr<'a>,
            out: Ptr<'a>,
        );
    }
    SCAN_SHORT_ROWS = "scan_short_rows.cu" {
        scan_short_rows(expression: &'a Expression<'a>, length: usize, rows: usize, log_lanes: u64, out: Ptr<'a>);
    }
    SCAN_COLUMNS = "scan_columns.cu" {
        total_parts(expression: &'a Expression<'a>, lines: &'a Lines, parts: Ptr<'a>);
        build_part_tree(parts: Ptr<'a>, part_count: usize, lanes: usize, line_count: usize);
        scan_columns(expression: &'a Expression<'a>, lines: &'a Lines, parts: Ptr<'a>, out: Ptr<'a>);
    }
    COMPRESS = "compress.cu" {
        compress(
            keep: &'a Expression<'a>, values: StridedArray<'a>, tiles: usize, chain_state: Ptr<'a>, out: Ptr<'a>,
            capacity: usize,
        );
    }

    SEARCH = "search.cu" {
        search(
            sorted: Ptr<'a>, stride: isize, length: usize, samples: usize, spacing: usize, values: StridedArray<'a>,
            columns: Divisor, size: usize, counts_equal: bool, out: Ptr<'a>,
        );
    }
    SORT_WARP = "sort_warp.cu" {
        sort_warp(
            input: Ptr<'a>, rows: usize, row_length: usize, log_lanes: u64, descending: bool, values: Ptr<'a>,
            indices: Ptr<'a>,
        );
    }
    SORT_BLOCK = "sort_block.cu" {
        sort_block(input: Ptr<'a>, row_length: usize, descending: bool, values: Ptr<'a>, indices: Ptr<'a>);
    }
    SORT_RADIX = "sort_radix.cu" {
        count_digits(
            input: Ptr<'a>, length: usize, parts: usize, descending: bool, histograms: Ptr<'a>, needed_passes: Ptr<'a>,
        );
        sort_pass(
            input: Ptr<'a>, even: SortArrays<'a>, odd: SortArrays<'a>, sorted: Ptr<'a>, length: usize,
            row_tiles: usize, pass: usize, descending: bool, histograms: Ptr<'a>, needed_passes: Ptr<'a>,
            tile_statuses: Ptr<'a>, tickets: Ptr<'a>,
        );
    }
    TOP_K = "top_k.cu" {
        top_k(
            input: Ptr<'a>, positions: Ptr<'a>, length: usize, parts: usize, wanted: usize, descending: bool,
            survivors: Ptr<'a>, indices: Ptr<'a>,
        );
    }

    SKETCH = "sketch.cu" {
        sketch(
            points: Ptr<'a>, divisors: Ptr<'a>, centre: Ptr<'a>, count: Divisor, features: usize, step: usize,
            log_lanes: u64, directions: Ptr<'a>, places: usize, words: usize, is_tiled: bool, squared_norms: Ptr<'a>,
        );
    }
    SHORTLIST = "shortlist.cu" {
        start_lists(lists: Lists<'a>, queries: usize, ceilings: Ptr<'a>);
        filter_products(products: Ptr<'a>, packs: usize, first_row: usize, scoring: Scoring<'a>, lists: Lists<'a>);
        prune_lists(lists: Lists<'a>, kept: Entries<'a>, wanted: usize, indices: Ptr<'a>);
    }
    FILTER_HOPPER = "filter_hopper.cu" {
        filter_hopper(
            query_directions: Ptr<'a>, row_directions: Ptr<'a>, chunks: usize, first_tile: usize, tiles: usize,
            scoring: Scoring<'a>, lists: Lists<'a>,
        );
    }

    MATMUL = "matmul.cu" {
        matmul(
            a: Matrices<'a>, b: Matrices<'a>, out: Ptr<'a>, rows: Divisor, columns: Divisor, inner: usize, size: usize,
        );
    }
    SPLIT_FACTORS = "product/split.cu" {
        split_factors(
            a: Matrices<'a>, b: Matrices<'a>, left: Halves<'a>, right: Halves<'a>, cut: InnerCut, left_blocks: usize,
            log_team: u64, doubts: Doubts<'a>,
        );
    }
    MULTIPLY_HALVES = "product/halves.cu" {
        multiply_halves(
            left: Halves<'a>, right: Halves<'a>, out: Matrices<'a>, cut: InnerCut, tiles: usize, doubts: Doubts<'a>,
        );
    }
    MULTIPLY_DOUBLES = "product/doubles.cu" {
        multiply_doubles(
            a: Matrices<'a>, b: Matrices<'a>, out: Matrices<'a>, cut: InnerCut, down: Divisor, across: Divisor,
        );
        settle_doubts(a: Matrices<'a>, b: Matrices<'a>, out: Matrices<'a>, cut: InnerCut, doubts: Doubts<'a>);
    }
    ADD_PARTS = "product/add_parts.cu" {
        add_parts(pieces: Ptr<'a>, parts: usize, size: Divisor, total: usize, log_lanes: u64, out: Ptr<'a>);
    }
    MULTIPLY_INTEGERS = "product/integers.cu" {
        multiply_integers(a: Matrices<'a>, b: Matrices<'a>, out: Ptr<'a>, tiling: Tiling, inner: usize);
    }
    MULTIPLY_SHALLOW = "product/shallow.cu" {
        multiply_shallow(a: Matrices<'a>, b: Matrices<'a>, out: Ptr<'a>, tiling: Tiling, inner: usize);
    }
    MULTIPLY_ROWS = "product/rows.cu" {
        multiply_rows(a: Ptr<'a>, b: Ptr<'a>, out: Ptr<'a>, rows: usize);
    }
    TALL_MATMUL = "thin/tall.cu" {
        tall_matmul(a: Matrices<'a>, b: Matrices<'a>, out: Ptr<'a>, rows: usize, tiles: Divisor);
    }
    DEEP_MATMUL = "thin/deep.cu" {
        deep_matmul(batch: usize, a: Matrices<'a>, b: Matrices<'a>, out: Ptr<'a>, rows: usize);
    }
    SMALL_MATMUL = "small/matmul.cu" {
        small_matmul(batch: usize, a: Matrices<'a>, b: Matrices<'a>, out: Ptr<'a>);
    }
    SMALL_LU = "small/lu.cu" {
        small_lu(batch: usize, status: Ptr<'a>, a: Matrices<'a>, b: Matrices<'a>, out: Ptr<'a>, rows: Ptr<'a>);
    }
    SMALL_CHOLESKY = "small/cholesky.cu" {
        small_cholesky(batch: usize, status: Ptr<'a>, a: Matrices<'a>, lower: Ptr<'a>);
    }
    SMALL_QR = "small/qr.cu" {
        small_qr(batch: usize, status: Ptr<'a>, a: Matrices<'a>, q: Ptr<'a>, r: Ptr<'a>);
    }
    SMALL_EIGH = "small/eigh.cu" {
        small_eigh(batch: usize, status: Ptr<'a>, a: Matrices<'a>, values: Ptr<'a>, vectors: Ptr<'a>);
    }
    SMALL_EIG = "small/eig.cu" {
        small_eig(batch: usize, status: Ptr<'a>, a: Matrices<'a>, values: Ptr<'a>, vectors: Ptr<'a>);
    }
    SMALL_SVD = "small/svd.cu" {
        small_svd(batch: usize, status: Ptr<'a>, a: Matrices<'a>, values: Ptr<'a>, u: Ptr<'a>, vh: Ptr<'a>);
    }
    MEDIUM_ELIMINATE = "medium/eliminate.cu" {
        medium_lu(input: Matrices<'a>, n: usize, status: Ptr<'a>, factors: Ptr<'a>, rows: Ptr<'a>);
        medium_cholesky(input: Matrices<'a>, n: usize, status: Ptr<'a>, lower: Ptr<'a>);
    }
    MEDIUM_SOLVE = "medium/solve.cu" {
        medium_solve(a: Matrices<'a>, b: Matrices<'a>, size: usize, sides: usize, out: Ptr<'a>, status: Ptr<'a>);
    }
    MEDIUM_QR = "medium/qr.cu" {
        medium_qr(work: Matrices<'a>, m: usize, n: usize, reflectors: Ptr<'a>);
        medium_form_q(
            work: Matrices<'a>, m: usize, n: usize, reflectors: Ptr<'a>, bases: Matrices<'a>, columns: Divisor,
            batch: usize,
        );
    }
    MEDIUM_EIGH = "medium/eigh.cu" {
        medium_eigh(work: Matrices<'a>, size: usize, wants_vectors: bool, values: Ptr<'a>, infos: Ptr<'a>);
    }
    MEDIUM_SVD = "medium/svd.cu" {
        medium_svd(work: Matrices<'a>, m: usize, n: usize, values: Ptr<'a>, v: Matrices<'a>, infos: Ptr<'a>);
    }

    STAGING = "staging.cu" {
        find_max_abs(tiling: Tiling, a: Matrices<'a>, hermitian: bool, maxima: Ptr<'a>);
        stage_input(
            tiling: Tiling, a: Matrices<'a>, work: Matrices<'a>, hermitian: bool, scaled: bool, dithered: bool,
            maxima: Ptr<'a>,
        );
        probe_product(v: Matrices<'a>, rows: usize, columns: usize, tiles: Divisor, y: Ptr<'a>);
        probe_check(
            v: Matrices<'a>, rows: usize, columns: Divisor, batch: usize, y: Ptr<'a>, infos: Ptr<'a>,
            any_failed: Ptr<'a>,
        );
        rank_values(values: Ptr<'a>, n: Divisor, size: usize, descending: bool, places: Ptr<'a>);
        check_pivots(a: Matrices<'a>, lower: Matrices<'a>, n: Divisor, size: usize, infos: Ptr<'a>);
        write_status(maxima: Ptr<'a>, infos: Ptr<'a>, failure: u64, batch: usize, status: Ptr<'a>);
        write_result(
            tiling: Tiling, work: Matrices<'a>, out: Matrices<'a>, lowest_diagonal: isize, highest_diagonal: isize,
            conjugated: bool, maxima: Ptr<'a>, status: Ptr<'a>, places: Ptr<'a>,
        );
        pivots_to_rows(pivots: Ptr<'a>, n: Divisor, size: usize, rows: Ptr<'a>);
        list_addresses(first: Ptr<'a>, stride: isize, batch: usize, addresses: Ptr<'a>);
    }
    SUBSTITUTE = "substitute.cu" {
        substitute(
            a: Matrices<'a>, x: Matrices<'a>, n: usize, columns: Divisor, systems: Divisor, is_upper: bool,
            is_unit: bool, tickets: Ptr<'a>, posts: Ptr<'a>,
        );
        substitute_short(
            a: Matrices<'a>, x: Matrices<'a>, n: usize, columns: Divisor, systems: usize, is_upper: bool,
            is_unit: bool, lanes: usize,
        );
    }
    SPARSE = "sparse.cu" {
        times_vector(a: Csr<'a>, dense: Ptr<'a>, out: Ptr<'a>, carries: Ptr<'a>);
        times_matrix(a: Csr<'a>, dense: Ptr<'a>, packs: usize, first_pack: usize, out: Ptr<'a>, carries: Ptr<'a>);
        add_carries(a: Csr<'a>, carries: Ptr<'a>, tiles: usize, packs: usize, out: Ptr<'a>);
    }
    PANELS = "panels.cu" {
        exchange_rows(
            a: Ptr<'a>, n: usize, first: usize, width: usize, panel_pivots: Ptr<'a>, panel_info: Ptr<'a>,
            pivots: Ptr<'a>, info: Ptr<'a>,
        );
    }
    PRECISION = "precision.cu" {
        widen(from: Ptr<'a>, to: Ptr<'a>, count: usize);
        narrow(from: Ptr<'a>, to: Ptr<'a>, count: usize);
    }
}
