//! Imports in this crate go one way.

use std::fs;
use std::path::{Path, PathBuf};

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// A path through the crate's root, such as `crate::Array`, fails too: it hides which layer it reaches into.
#[test]
fn each_layer_imports_only_from_earlier_ones() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib = fs::read_to_string(root.join("lib.rs")).unwrap();
    let layers: Vec<_> = lib.lines().filter_map(|line| line.split_once("mod ")?.1.strip_suffix(';')).collect();
    assert_eq!(layers.len() + 1, fs::read_dir(&root).unwrap().count(), "each folder is a layer: {layers:?}");
    for (place, layer) in layers.iter().enumerate() {
        for file in sources(&root.join(layer)) {
            let depth = file.strip_prefix(&root).unwrap().iter().count() - usize::from(file.ends_with("mod.rs"));
            let text = fs::read_to_string(&file).unwrap();
            let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let is_prose =
                |line: &str| ["//", "#[doc", "$(#[doc"].iter().any(|start| line.trim_start().starts_with(start));
            for line in product.lines().filter(|line| !is_prose(line) && !line.contains("$crate")) {
                let line = line.replace(&"super::".repeat(depth), "crate::");
                for path in line.split("crate::").skip(1) {
                    let target = path.split(|c: char| !c.is_alphanumeric()).next().unwrap();
                    assert!(layers[..=place].contains(&target), "{}: {line}", file.display());
                }
            }
        }
    }
}
