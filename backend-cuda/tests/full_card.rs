//! First uses of each library on a card that is nearly full. A process loads a library's kernels only once, so each
//! scenario runs in a child process.
//!
//! This test needs the card to itself.

use std::process::Command;

use ndkeel_core::{Array, Device, ErrorKind, Result, fft, linalg};
use ndkeel_cuda::CudaBackend;

const SCENARIO: &str = "NDKEEL_TEST_FULL_CARD";
const MIB: usize = 1 << 20;
const N: usize = 134;

/// A call that gives 2 for twice the identity.
type Call = fn(&Array<f32>) -> Result<f32>;
const CALLS: [(&str, Call); 5] = [
    ("map", |a| (a.sin() * 0.0f32 + a).eval()?.max(..)?.item()),
    ("fft", |a| fft::fft(a, -1)?.abs().max(..)?.item()),
    ("matmul", |a| Ok(a.matmul(a)?.max(..)?.item()? / 2.0)),
    ("solve", |a| Ok(linalg::solve(a, a)?.max(..)?.item()? * 2.0)),
    ("svd", |a| linalg::svd(a)?.s.min(..)?.item()),
];

#[test]
#[ignore = "needs a GPU"]
fn first_uses_find_room_or_are_out_of_memory() -> Result<()> {
    if let Ok(scenario) = std::env::var(SCENARIO) {
        return scenario.parse().map_or_else(|_| beside_own_cache(&scenario), beside_another_device);
    }
    let scenarios = ["0", "16", "48", "128", "400"].into_iter().chain(CALLS.map(|(name, _)| name));
    let has_failed = |scenario: &&str| {
        let mut child = Command::new(std::env::current_exe().unwrap());
        !child.args(["--ignored", "--nocapture"]).env(SCENARIO, scenario).status().unwrap().success()
    };
    assert_eq!(scenarios.filter(has_failed).collect::<Vec<_>>(), [""; 0]);
    Ok(())
}

fn open() -> Result<(Device, Array<f32>)> {
    let device = Device::new(CudaBackend::new(0)?);
    let elements: Vec<_> = (0..N * N).map(|at| if at % (N + 1) == 0 { 2.0 } else { 0.0 }).collect();
    Array::from_slice(&device, &elements, &[N, N]).map(|a| (device, a))
}

/// Takes all but about `spared` bytes of the card.
fn fill(device: &Device, spared: usize) -> Vec<Array<u8>> {
    let mut ballast = Vec::new();
    for bytes in [4096 * MIB, 256 * MIB, 16 * MIB, 2 * MIB] {
        let fits = || device.free_memory().unwrap() >= (bytes + spared) as u64;
        ballast.extend(std::iter::from_fn(|| fits().then(|| Array::zeros(device, &[bytes]).ok()).flatten()));
    }
    assert!(device.free_memory().unwrap() < (spared + 16 * MIB) as u64);
    ballast
}

fn expect_right(name: &str, got: f32) {
    assert!((got - 2.0).abs() < 1e-4, "{name} gave {got}");
}

/// Another device holds the card, so there is no cache to empty. A call may fail, but only for memory and only until
/// there is room.
fn beside_another_device(spared_mib: usize) -> Result<()> {
    let ((_device, a), (other, _)) = (open()?, open()?);
    let ballast = fill(&other, spared_mib * MIB);
    for (name, call) in CALLS {
        let outcome = call(&a);
        println!("{name} with {spared_mib} MiB free: {:?}", outcome.as_ref().map_err(ToString::to_string));
        match outcome {
            Ok(got) => expect_right(name, got),
            Err(error) => assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{name}: {error}"),
        }
    }
    drop(ballast);
    other.trim();
    CALLS.into_iter().try_for_each(|(name, call)| call(&a).map(|got| expect_right(name, got)))
}

/// The device's own cache holds the card, and must be emptied for the call.
fn beside_own_cache(wanted: &str) -> Result<()> {
    let (device, a) = open()?;
    drop(fill(&device, 0));
    let (name, call) = CALLS.into_iter().find(|&(name, _)| name == wanted).unwrap();
    call(&a).map(|got| expect_right(name, got))
}
