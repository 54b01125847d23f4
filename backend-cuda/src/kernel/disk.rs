//! Compiled kernels on disk, so that only a program's first run waits for the compiler.
//!
//! An entry is named by the hash of its recipe, and holds a 16-byte checksum and then the image. Entries appear whole,
//! by renaming. One that is damaged is made again, and a folder that cannot be written only costs time.

use std::io::Write;
use std::path::{Path, PathBuf};

use ndkeel_core::Result;
use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

pub(super) struct DiskCache {
    folder: Option<PathBuf>,
}

impl DiskCache {
    /// In `NDKEEL_CACHE_DIR`, or nowhere if that is empty; without it, in the user's cache folder.
    pub fn for_user() -> Self {
        let folder = match std::env::var_os("NDKEEL_CACHE_DIR") {
            Some(named) => Some(PathBuf::from(named)).filter(|named| !named.as_os_str().is_empty()),
            None => dirs::cache_dir().map(|caches| caches.join("ndkeel").join("kernels")),
        };
        Self { folder }
    }

    pub fn get_or_make(&self, recipe: &str, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        let Some(folder) = &self.folder else { return make() };
        let name = xxh3_128(recipe.as_bytes());
        let path = folder.join(format!("{name:032x}"));
        // Seeded by the name, so that an entry under another's name counts as damaged.
        let checksum = |image: &[u8]| xxh3_128_with_seed(image, bytemuck::cast::<_, [u64; 2]>(name)[0]).to_le_bytes();
        if let Ok(entry) = std::fs::read(&path)
            && let Some((sum, image)) = entry.split_first_chunk()
            && *sum == checksum(image)
        {
            return Ok(image.into());
        }
        let image = make()?;
        let _ = store(folder, &path, &[&checksum(&image), &image]);
        Ok(image)
    }
}

fn store(folder: &Path, path: &Path, parts: &[&[u8]]) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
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
        let cache = DiskCache { folder: Some(folder.path().join("new")) };
        let get = |recipe, made: &[u8]| cache.get_or_make(recipe, || Ok(made.into())).unwrap();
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
    fn a_folder_that_cannot_be_made_is_no_error() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = DiskCache { folder: Some(file.path().join("below a file")) };
        assert_eq!(cache.get_or_make("a", || Ok(vec![7])).unwrap(), [7]);
    }
}
