//! Every scenario at a small size on the best device present, and PCA and kNN of real data against NumPy's answers.

#![allow(clippy::duplicate_mod, reason = "each scenario is also a program of its own, so each declares `common`")]

pub mod common;
#[path = "fft.rs"]
pub mod fft;
#[path = "knn.rs"]
pub mod knn;
#[path = "logistic.rs"]
pub mod logistic;
#[path = "pca.rs"]
pub mod pca;
#[path = "solve.rs"]
pub mod solve;
#[path = "svd.rs"]
pub mod svd;

use std::process::ExitCode;

use bytesize::ByteSize;
use clap::Parser;
use common::{AnyResult, DeviceOptions, Report, Scenario, print_line};
use ndkeel::{DType, Device};

/// Runs every scenario at a small size, and checks its answers
#[derive(Parser)]
struct Tour {
    #[command(flatten)]
    target: DeviceOptions,
}

/// NumPy's answers for the digits, from `data/README.md`, which also credits the data.
const NUMPY_ON_DIGITS: [(&str, &str); 5] = [
    ("largest singular values", "567.0065665, 542.25185421, 504.63059421"),
    ("explained-variance ratios", "0.14890594, 0.13618771, 0.11794594"),
    ("rank", "61"),
    ("the nearest rows to row 0", "0, 877, 1365, 1541, 1167, 1029"),
    ("rows whose nearest other row has the same label", "1776 of 1797"),
];

fn main() -> ExitCode {
    let DeviceOptions { device, budget } = Tour::parse().target;
    common::exit_code(common::open(&device).and_then(|device| tour(&device, budget)))
}

fn tour(device: &Device, budget: Option<ByteSize>) -> AnyResult {
    let report = &mut Report::default();
    let lacks_f64 = device.info().unsupported_dtypes.contains(&DType::F64);
    let with_f64 = if lacks_f64 { &ndkeel::open("cpu")? } else { device };
    if lacks_f64 {
        print_line("It has no f64, so only `solve` and the first `knn` run on it. The rest run on the CPU.");
    }
    // All scenarios run, so that one failure does not hide the later ones.
    let outcomes = [
        run::<svd::Svd>(&[], with_f64, budget, report),
        run::<solve::Solve>(&[], device, budget, report),
        run::<knn::Knn>(&[], device, budget, report),
        run::<pca::Pca>(&["--components", "3"], with_f64, budget, report),
        run::<logistic::Logistic>(&[], with_f64, budget, report),
        run::<fft::Fft>(&[], with_f64, budget, report),
        digits(with_f64, budget, report),
    ];
    let failures: Vec<_> = outcomes.iter().filter_map(|outcome| Some(outcome.as_ref().err()?.to_string())).collect();
    if !failures.is_empty() {
        return Err(failures.join("\nerror: ").into());
    }
    print_line(format_args!("\nEvery check passed on {device}{}.", if lacks_f64 { " or on the CPU" } else { "" }));
    Ok(())
}

/// Runs a scenario as its own program would, given these arguments.
fn run<S: Scenario>(arguments: &[&str], device: &Device, budget: Option<ByteSize>, report: &mut Report) -> AnyResult {
    common::perform(&S::try_parse_from([&["tour"], arguments].concat())?, device, budget, report)
}

fn digits(device: &Device, budget: Option<ByteSize>, report: &mut Report) -> AnyResult {
    // The files travel inside the binary, so that it runs anywhere.
    let folder = tempfile::tempdir()?;
    let [images, labels] = ["images.npy", "labels.npy"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&images, include_bytes!("data/digits.npy"))?;
    std::fs::write(&labels, include_bytes!("data/digits-labels.npy"))?;

    print_line(
        "\nNow on 1797 handwritten digits (E. Alpaydin and C. Kaynak, UCI Machine Learning Repository, CC BY 4.0).",
    );
    run::<pca::Pca>(&["--input", &images, "--components", "3"], device, budget, report)?;
    run::<knn::Knn>(&["--input", &images, "--labels", &labels], device, budget, report)?;
    print_line("\ndigits: beside NumPy's answers, to every digit shown");
    NUMPY_ON_DIGITS.iter().try_for_each(|&(what, expected)| report.ensure(what, report.finding(what) == Some(expected)))
}

#[cfg(test)]
mod tests {
    use ndkeel::{Array, npy};

    use super::*;

    fn on_cpu<S: Scenario>(arguments: &str) -> AnyResult {
        under::<S>(None, arguments)
    }

    fn under<S: Scenario>(budget: Option<ByteSize>, arguments: &str) -> AnyResult {
        run::<S>(&arguments.split(' ').collect::<Vec<_>>(), &ndkeel::open("cpu")?, budget, &mut Report::default())
    }

    fn with_input<S: Scenario>(values: &[f64], shape: &[usize]) -> AnyResult {
        let (device, path) = (ndkeel::open("cpu")?, tempfile::NamedTempFile::new()?.into_temp_path());
        npy::save(&path, &Array::from_slice(&device, values, shape)?)?;
        run::<S>(&["--input", &path.display().to_string()], &device, None, &mut Report::default())
    }

    #[track_caller]
    fn assert_refused(outcome: AnyResult, reason: &str) {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
    }

    #[test]
    fn every_scenario_passes_its_checks_and_the_digits_give_numpys_answers() -> AnyResult {
        tour(&ndkeel::open("cpu")?, None)
    }

    #[test]
    fn the_large_scenarios_pass_their_checks_in_tiles() -> AnyResult {
        let budget = Some(ByteSize::kib(512));
        under::<knn::Knn>(budget, "--rows 3000 --queries 100")?;
        under::<pca::Pca>(budget, "--rows 3000 --features 50")?;
        under::<logistic::Logistic>(budget, "--rows 5000 --features 20")?;
        under::<fft::Fft>(budget, "--rows 151 --columns 500 --tracks 3 --samples 500")?;
        digits(&ndkeel::open("cpu")?, Some(ByteSize::mib(1)), &mut Report::default())
    }

    #[test]
    fn awkward_sizes_pass_too() -> AnyResult {
        for budget in [None, Some(ByteSize::mib(4))] {
            under::<svd::Svd>(budget, "--rows 103 --columns 40 --block-rows 25")?;
            under::<svd::Svd>(budget, "--rows 7 --columns 40 --block-rows 3 --threads 1")?;
            under::<solve::Solve>(budget, "--batch 1 --steps 1")?;
            under::<knn::Knn>(budget, "--rows 9 --features 1 -k 9 --queries 1")?;
            under::<pca::Pca>(budget, "--rows 5 --features 1,3,90")?;
            under::<logistic::Logistic>(budget, "--rows 20 --features 1,60")?;
            under::<fft::Fft>(budget, "--rows 1 --columns 1 --tracks 3 --samples 1")?;
        }
        Ok(())
    }

    #[test]
    fn bad_sizes_are_plain_errors() {
        assert_refused(on_cpu::<svd::Svd>("--block-rows 0"), "from 1 to");
        assert_refused(on_cpu::<knn::Knn>("--rows 5 -k 6"), "only 5 rows");
        assert_refused(on_cpu::<pca::Pca>("--rows 1000000000000 --features 1000000000000"), "2^63 bytes");
        assert_refused(under::<knn::Knn>(Some(ByteSize::b(100)), "--rows 9"), "raise it to");
        assert_refused(
            under::<pca::Pca>(Some(ByteSize::mib(1)), "--rows 1000000000000 --features 1000000000"),
            "no room",
        );
    }

    #[test]
    fn unsuitable_files_are_plain_errors() {
        assert_refused(with_input::<svd::Svd>(&[1.0, 2.0], &[2]), "must hold a matrix");
        assert_refused(with_input::<fft::Fft>(&[], &[0, 3]), "not empty");
        assert_refused(with_input::<knn::Knn>(&[1.0, f64::NAN], &[2, 1]), "NaN");
        assert_refused(with_input::<pca::Pca>(&[1.0; 4], &[2, 2]), "do not vary");
        assert_refused(with_input::<logistic::Logistic>(&[1.0, 2.0, 3.0], &[3, 1]), "two distinct labels");
    }

    #[test]
    fn a_nan_fails_a_check() {
        assert_refused(Report::default().within("a residual", f64::NAN, 1.0), "a residual");
    }
}
