//! The limits that Linux puts on this process's memory, and its current use.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

/// A process's memory in bytes, by each of the measures that can be limited.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Footprint {
    /// All mappings, as `ulimit -v` counts.
    pub mapped: u64,
    /// Private mappings that can be written, as `ulimit -d` counts.
    pub writable: u64,
    /// Pages that were touched and belong to no file, which a control group cannot reclaim.
    pub resident: u64,
}

impl Footprint {
    pub const UNLIMITED: Self = Self { mapped: u64::MAX, writable: u64::MAX, resident: u64::MAX };

    pub fn limits() -> Self {
        static RESIDENT: LazyLock<u64> = LazyLock::new(|| {
            let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
            // The group also pays for page tables and for the files in use.
            group_limit(&groups, Path::new("/sys/fs/cgroup")).map_or(u64::MAX, |limit| limit - limit / 32)
        });
        let [mapped, writable] = system::mapping_limits();
        Self { mapped, writable, resident: *RESIDENT }
    }

    /// The process's current use, or zeros where the system does not report it.
    pub fn held() -> Self {
        let text = fs::read_to_string("/proc/self/statm").unwrap_or_default();
        let fields: Vec<u64> = text.split_whitespace().map_while(|pages| pages.parse().ok()).collect();
        let [mapped, touched, of_files, _, _, writable, ..] = fields[..] else { return Self::default() };
        let page = system::page_size();
        Self { mapped: mapped * page, writable: writable * page, resident: touched.saturating_sub(of_files) * page }
    }
}

/// The lowest limit on the control groups that `/proc/self/cgroup` lists, and on all above them. Slurm and systemd
/// set theirs on the way down, and a container sees its own at the root.
fn group_limit(groups: &str, mount: &Path) -> Option<u64> {
    /// Version 1 spells "no limit" as a number just below 2⁶³.
    const NO_LIMIT_FROM: u64 = 1 << 62;
    let limit_along = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => (mount.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let limit_of = |group: &Path| fs::read_to_string(root.join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(limit_of).min()
    };
    groups.lines().filter_map(limit_along).min().filter(|&limit| limit < NO_LIMIT_FROM)
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "system calls")]
mod system {
    pub fn mapping_limits() -> [u64; 2] {
        [libc::RLIMIT_AS, libc::RLIMIT_DATA].map(|resource| {
            let mut limit = libc::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
            // SAFETY: it writes only `limit`, which a failure leaves as it is.
            unsafe { libc::getrlimit(resource, &raw mut limit) };
            limit.rlim_cur
        })
    }

    pub fn page_size() -> u64 {
        // SAFETY: it takes no pointers.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) }.unsigned_abs()
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub fn mapping_limits() -> [u64; 2] {
        [u64::MAX; 2]
    }

    pub fn page_size() -> u64 {
        4096
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_on_the_way_to_a_group_counts() -> std::io::Result<()> {
        let mount = tempfile::tempdir()?;
        for (file, limit) in [
            ("slurm/memory.max", "9000"),
            ("slurm/job/memory.max", "5000"),
            ("slurm/job/step/memory.max", "max"),
            ("memory/memory.limit_in_bytes", "9223372036854771712"),
            ("memory/job/memory.limit_in_bytes", "3000"),
        ] {
            let path = mount.path().join(file);
            fs::create_dir_all(path.parent().unwrap())?;
            fs::write(path, format!("{limit}\n"))?;
        }
        let limit = |groups| group_limit(groups, mount.path());
        assert_eq!(limit("0::/slurm/job/step\n"), Some(5000));
        assert_eq!(limit("5:cpu:/slurm\n4:blkio,memory:/job/unmounted\n0::/\n"), Some(3000));
        assert_eq!(limit("5:cpu:/job\n4:memory:/other\n"), None);
        fs::write(mount.path().join("memory.max"), "7000")?;
        assert_eq!(limit("0::/\n"), Some(7000));
        Ok(())
    }
}
