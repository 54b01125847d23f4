//! The binary, as its users and their scripts see it.

use std::collections::HashSet;
use std::process::{Command, Output};

fn run(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_ndkeel-conformance")).args(arguments).output().expect("the binary starts")
}

#[track_caller]
fn succeed(arguments: &[&str]) -> String {
    let output = run(arguments);
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{text}{}", String::from_utf8_lossy(&output.stderr));
    text
}

#[track_caller]
fn assert_refused(arguments: &[&str], complaint: &str) {
    let output = run(arguments);
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && message.contains(complaint), "{}: {message}", output.status);
}

#[test]
fn the_cpu_passes_every_quick_case() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.json");
    succeed(&["check", "--device", "cpu", "--json", path.to_str().unwrap()]);
    let report: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!(report["passed"], succeed(&["check", "--list"]).lines().count());
    assert!(report["failed"] == 0 && report["unsupported"] == 0);
    assert_eq!(report["failures"], serde_json::json!({}));
}

/// `quick` has these in single precision only, and with too few numbers to show a small bias.
#[test]
fn the_cpu_has_the_recorded_functions_and_distributions_in_both_precisions() {
    let filters = ["--filter", "/f64/k=1", "--filter", "/shape=[5001,", "--skip", "guarded/"];
    succeed(&[&["check", "--device", "cpu", "--tier", "full"], &filters[..]].concat());
}

#[test]
fn a_device_that_cannot_be_opened_is_a_failure() {
    assert_refused(&["check", "--device", "abacus"], "names no device");
    assert_refused(&["check", "--device", "wgpu:4096"], "wgpu");
    assert_refused(&["soak", "--device", "abacus", "--seconds", "1"], "names no device");
}

#[test]
fn a_run_of_nothing_is_a_failure() {
    assert_refused(&["check", "--device", "cpu", "--filter", "no such case"], "no case matches");
    assert_eq!(run(&["soak", "--device", "cpu", "--seconds", "0"]).status.code(), Some(1));
}

#[test]
fn every_name_replays_one_case_from_a_shell() {
    let names = succeed(&["check", "--list", "--tier", "full"]) + &succeed(&["check", "--list", "--tier", "huge"]);
    let mut seen = HashSet::new();
    assert_eq!(names.lines().find(|name| !seen.insert(*name) || name.contains('\'')), None);
    // Many other names contain this one.
    let summary = succeed(&["check", "--device", "cpu", "--tier", "full", "--filter", "chain/i64/4"]);
    assert!(summary.contains(": 1 passed, 0 failed"), "{summary}");
}

#[test]
fn the_parts_hold_every_case_once() {
    let parts = ["1/3", "2/3", "3/3"].map(|part| succeed(&["check", "--list", "--part", part])).concat();
    let whole = succeed(&["check", "--list"]);
    assert_eq!(parts.lines().count(), whole.lines().count());
    assert_eq!(parts.lines().collect::<HashSet<_>>(), whole.lines().collect());
    assert!(!run(&["check", "--list", "--part", "4/3"]).status.success());
}

#[test]
fn every_kind_of_error_is_provoked() {
    let names = succeed(&["check", "--list"]);
    let kinds = "Shape Axis Index DType InvalidArgument SizeOverflow DeviceMismatch Unsupported Unavailable \
                 OutOfMemory Singular NotPositiveDefinite NonFinite NoConvergence DeviceLost Io Format \
                 Cancelled SizeLimit Internal";
    let provoked: HashSet<_> = names.split(['\n', '/', '=', ',']).collect();
    assert_eq!(kinds.split(' ').find(|kind| !provoked.contains(kind)), None);
}

#[test]
fn a_short_soak_passes() {
    assert!(succeed(&["soak", "--device", "cpu", "--seconds", "4", "--threads", "3"]).ends_with("passed\n"));
}

#[test]
fn the_process_exits_cleanly_while_threads_hold_arrays() {
    let output = run(&["exit-busy", "--device", "cpu"]);
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn the_support_table_leaves_out_what_does_not_compile() {
    let table = succeed(&["support"]);
    let types_of = |name| table.lines().find(|line| line.contains(name)).and_then(|line| line.split('|').nth(1));
    assert_eq!(types_of("`sort`"), Some(" bool u8 i32 u32 i64 u64 f32 f64 "));
    assert_eq!(types_of("`svd`"), Some(" f32 f64 Complex32 Complex64 "));
}

#[test]
fn the_docs_hold_the_current_support_table() {
    let tables = succeed(&["support"]);
    let (records, gaps) = tables.split_once("\n\n").unwrap();
    for (table, page) in [(records, "conformance.md"), (gaps, "wgpu.md")] {
        let text = std::fs::read_to_string(format!("{}/../docs/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert!(text.contains(table.trim()), "paste what `ndkeel-conformance support` prints into {page}");
    }
}

#[test]
fn devices_accounts_for_every_backend() {
    let text = succeed(&["devices"]);
    for start in ["cuda", "wgpu", "cpu (", "auto chooses"] {
        assert!(text.lines().any(|line| line.starts_with(start)), "{start} is not in {text}");
    }
    if cfg!(feature = "cuda") {
        for (name, package) in [("NVRTC", "nvidia-cuda-nvrtc"), ("cuSOLVER", "nvidia-cusolver")] {
            let tells_how = text.contains(&format!("missing: {name}")) && text.contains(package);
            assert!(tells_how || text.contains(&format!("    {name} 1")), "{name} is not in {text}");
        }
    }
}
