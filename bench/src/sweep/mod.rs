//! ndkeel's worker for `sweep.py`. It answers each request on its input with a line of JSON, as `calls/peer.py` does.

mod calls;
mod inputs;

use std::time::{Duration, Instant};

use inputs::{Input, Maker};
use ndkeel::{DType, Device, s};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Fallible;
use crate::record::Milliseconds;

#[derive(clap::Args, Debug)]
pub struct SweepArguments {
    /// "cpu", "cuda[:N]", "wgpu[:N]" or "auto"
    #[arg(long)]
    device: String,
}

#[derive(Deserialize)]
struct Request {
    /// What follows a colon concerns only the peers.
    operation: String,
    inputs: Vec<Input>,
    axes: Vec<usize>,
    n: usize,
    /// The most runs after the first, and the time after which no other begins.
    runs: usize,
    seconds: f64,
    /// About how many elements of the first result to report.
    samples: usize,
}

pub fn run(arguments: &SweepArguments) -> Fallible {
    let device = ndkeel::open(&arguments.device)?;
    println!("{{}}");
    for line in std::io::stdin().lines() {
        let request: Request = serde_json::from_str(&line?)?;
        let reply = answer(&device, &request).unwrap_or_else(|error| json!({ "error": error.to_string() }));
        if request.runs == 0 {
            device.trim();
        }
        println!("{reply}");
        // After a fault this fails too, and the sweep starts another worker.
        device.sync()?;
    }
    Ok(())
}

fn answer(device: &Device, request: &Request) -> Fallible<Value> {
    let (mut maker, mut arrays) = (Maker::new(device), vec![]);
    for input in &request.inputs {
        arrays.extend(maker.arrays(input)?);
    }
    let name = request.operation.split(':').next().unwrap_or_default();
    let matrix = name.starts_with("csr_").then(|| calls::sparse_matrix(&arrays)).transpose()?;
    let mut call = || -> Fallible<_> {
        let results = match &matrix {
            Some(matrix) => calls::sparse_call(name, matrix, &arrays)?,
            None => calls::call(name, &mut arrays, &request.axes, request.n)?,
        };
        Ok(device.sync().map(|()| results)?)
    };
    let (size, sample) = {
        let first = call()?[0].flatten()?;
        let spread = first.slice(s![..;first.size() / request.samples + 1])?;
        (first.size(), spread.cast(DType::Complex64).abs().eval()?.to_vec::<f64>()?)
    };
    let mut times = vec![];
    while times.len() < request.runs && times.iter().sum::<Duration>().as_secs_f64() < request.seconds {
        let start = Instant::now();
        call()?;
        times.push(start.elapsed());
    }
    let median = (!times.is_empty()).then(|| Milliseconds::median(&mut times));
    Ok(json!({ "ms": median, "size": size, "sample": sample }))
}
