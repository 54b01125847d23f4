//! The file that `bench/ratios.py` reads.

use std::collections::BTreeMap;
use std::path::Path;

use ndkeel::Device;
use serde::Serialize;

use super::harness::Milliseconds;
use super::verify::Outcome;

/// Those of a workload's inputs.
pub type Shapes = Vec<Vec<usize>>;

#[derive(Serialize)]
pub struct Record {
    #[serde(flatten)]
    milliseconds: BTreeMap<String, f64>,
    setup: Setup,
}

/// What a peer's run must share with this one for their times to be compared.
#[derive(Serialize)]
struct Setup {
    /// `None` on a GPU.
    threads: Option<usize>,
    shapes: BTreeMap<String, Shapes>,
}

impl Record {
    pub fn new(device: &Device) -> Self {
        let threads = (device.info().name == "cpu").then(rayon::current_num_threads);
        Self { milliseconds: BTreeMap::new(), setup: Setup { threads, shapes: BTreeMap::new() } }
    }

    pub fn insert(&mut self, name: String, median: Milliseconds, shapes: Shapes) {
        self.setup.shapes.insert(name.clone(), shapes);
        self.milliseconds.insert(name, median.0);
    }

    pub fn save(&self, path: &Path) -> Outcome {
        let json = serde_json::to_string_pretty(self)? + "\n";
        Ok(std::fs::write(path, json).map_err(|error| format!("cannot write {}: {error}", path.display()))?)
    }
}
