//! Compiled kernels on disk, so that only a program's first run waits for the compiler.
//!
//! An entry is named by the hash of its key, and holds a 16-byte checksum and then the image. Entries appear whole, by
//! renaming. A damaged entry is compiled again, and a folder that cannot be written only costs time.
//!
//! Past a bound, the entries unused for longest are removed. Another process that wants one just compiles it again.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use ndkeel_core::Result;
use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

const MAX_BYTES: u64 = 512 << 20;
/// Listing the folder is slow. So it is pruned at the first store, and then whenever this share of the bound is added.
const PRUNING_SHARE: u64 = 16;
/// The prefix of an entry that is being written, or whose writer was killed.
const UNFINISHED: &str = ".ndkeel-";

pub(super) struct DiskCache {
    folder: Option<PathBuf>,
    max_bytes: u64,
    /// The bytes that may be stored before the next pruning.
    allowance: AtomicU64,
}

impl DiskCache {
    /// The cache in `NDKEEL_CACHE_DIR`, or none if that is empty. Without the variable, it is in the user's cache
    /// folder.
    pub fn for_user() -> Self {
        let folder = match std::env::var_os("NDKEEL_CACHE_DIR") {
            Some(named) => Some(PathBuf::from(named)).filter(|named| !named.as_os_str().is_empty()),
            None => dirs::cache_dir().map(|caches| caches.join("ndkeel").join("kernels")),
        };
        Self::new(folder, MAX_BYTES)
    }

    fn new(folder: Option<PathBuf>, max_bytes: u64) -> Self {
        Self { folder, max_bytes, allowance: 0.into() }
    }

    pub fn get_or_make(&self, key: &str, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        let Some(folder) = &self.folder else { return make() };
        let name = xxh3_128(key.as_bytes());
        let path = folder.join(format!("{name:032x}"));
        if let Some(image) = read(&path, name) {
            let _ = File::options().write(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
            return Ok(image);
        }
        let image = make()?;
        let _ = store(folder, &path, &[&checksum(name, &image), &image]);
        let spend = |allowance: u64| allowance.checked_sub(image.len() as u64);
        if self.allowance.fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend).is_err() {
            let allowance = self.max_bytes / PRUNING_SHARE;
            self.allowance.store(allowance, Ordering::Relaxed);
            let _ = prune(folder, self.max_bytes - allowance);
        }
        Ok(image)
    }
}

/// The checksum is seeded by the name, so that an entry under another's name counts as damaged.
fn checksum(name: u128, image: &[u8]) -> [u8; 16] {
    xxh3_128_with_seed(image, bytemuck::cast::<_, [u64; 2]>(name)[0]).to_le_bytes()
}

fn read(path: &Path, name: u128) -> Option<Vec<u8>> {
    let entry = std::fs::read(path).ok()?;
    let (sum, image) = entry.split_first_chunk()?;
    (*sum == checksum(name, image)).then(|| image.into())
}

/// The user may have named a folder that holds other files too, so an entry is removed only if its checksum is right.
fn prune(folder: &Path, kept_bytes: u64) -> std::io::Result<()> {
    let describe = |entry: std::fs::DirEntry| {
        let (file, metadata) = (entry.file_name().into_string().ok()?, entry.metadata().ok()?);
        let name = u128::from_str_radix(&file, 16).ok().filter(|_| file.len() == 32);
        let modified = metadata.modified().ok().filter(|_| name.is_some() || file.starts_with(UNFINISHED))?;
        Some((modified, metadata.len(), entry.path(), name))
    };
    let mut entries: Vec<_> = std::fs::read_dir(folder)?.flatten().filter_map(describe).collect();
    entries.sort_unstable();
    let mut newer_bytes = 0;
    for (_, bytes, path, name) in entries.into_iter().rev() {
        newer_bytes += bytes;
        if newer_bytes > kept_bytes && name.is_none_or(|name| read(&path, name).is_some()) {
            let _ = std::fs::remove_file(path);
        }
    }
    Ok(())
}

fn store(folder: &Path, path: &Path, parts: &[&[u8]]) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::with_prefix_in(UNFINISHED, folder)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_reused_until_it_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let cache = DiskCache::new(Some(folder.path().join("new")), MAX_BYTES);
        let get = |key, made: &[u8]| cache.get_or_make(key, || Ok(made.into())).unwrap();
        assert_eq!(get("a", b"first"), b"first");
        assert_eq!(get("a", b"second"), b"first");

        let path = std::fs::read_dir(folder.path().join("new")).unwrap().next().unwrap().unwrap().path();
        let whole = std::fs::read(&path).unwrap();
        for damaged in [&whole[..0], &whole[..whole.len() - 1], &[&whole[..16], b"forst"].concat()] {
            std::fs::write(&path, damaged).unwrap();
            assert_eq!(get("a", b"again"), b"again");
            assert_eq!(get("a", b"not made"), b"again");
        }
        assert_eq!(get("b", b"other"), b"other");
    }

    #[test]
    fn the_folder_stays_within_its_bound_and_keeps_what_is_used_or_foreign() {
        const BOUND: u64 = 32_000;
        let folder = tempfile::tempdir().unwrap();
        let foreign = ["notes.txt", &"0".repeat(32)].map(|name| folder.path().join(name));
        foreign.iter().for_each(|path| std::fs::write(path, b"another program's file").unwrap());
        let files = || std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
        let (cache, mut made) = (DiskCache::new(Some(folder.path().into()), BOUND), 0);
        for number in 0..100 {
            // A file system's clock may be coarse, so each turn ages all the files.
            for file in files().map(|path| File::options().write(true).open(path).unwrap()) {
                let modified = file.metadata().unwrap().modified().unwrap();
                file.set_modified(modified - std::time::Duration::from_secs(10)).unwrap();
            }
            cache.get_or_make("busy", || Ok(vec![0; 1000]).inspect(|_| made += 1)).unwrap();
            cache.get_or_make(&number.to_string(), || Ok(vec![0; 1000])).unwrap();
            assert!(files().map(|path| path.metadata().unwrap().len()).sum::<u64>() <= BOUND);
        }
        assert!(made == 1 && foreign.iter().all(|path| path.exists()));
    }

    #[test]
    fn a_folder_that_cannot_be_made_is_no_error() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = DiskCache::new(Some(file.path().join("below a file")), MAX_BYTES);
        assert_eq!(cache.get_or_make("a", || Ok(vec![7])).unwrap(), [7]);
    }
}
