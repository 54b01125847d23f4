//! Where NVIDIA's libraries may be: a folder that the user names, the system's path, pip's and conda's, or a toolkit.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The environment variable that names folders to search first, separated as in `PATH`.
pub const NAMED_FOLDERS: &str = "NDKEEL_CUDA_PATH";

/// Where libraries lie under a toolkit, a conda environment, or a plain folder.
const LIBRARY_FOLDERS: [&str; 7] = ["", "lib64", "lib", "bin", "bin/x64", "bin/x86_64", "Library/bin"];

/// The folders to try, in order: those that the user names, and the rest. `None` stands for the system's own search.
pub fn folders() -> [Vec<Option<PathBuf>>; 2] {
    folders_in(|name| env::var_os(name))
}

fn folders_in(variable: impl Fn(&str) -> Option<OsString>) -> [Vec<Option<PathBuf>>; 2] {
    // A relative entry would load code from wherever the program happens to run.
    let list = |name| variable(name).map_or_else(Vec::new, |value| env::split_paths(&value).collect());
    let absolute = |name| list(name).into_iter().filter(|path: &PathBuf| path.is_absolute());
    let named = list(NAMED_FOLDERS).into_iter().filter_map(|path| std::path::absolute(path).ok());
    let has_python = |bin: &PathBuf| bin.join("python3").is_file() || bin.join("python.exe").is_file();
    let python = absolute("PATH").find(has_python).into_iter().flat_map(|bin| [bin.join(".."), bin]);
    let usual = absolute("VIRTUAL_ENV")
        .chain(absolute("CONDA_PREFIX"))
        .chain(python)
        .chain(absolute("HOME").map(|home| home.join(".local")))
        .chain(absolute("CUDA_HOME").chain(absolute("CUDA_PATH")))
        .chain(["/usr/local", "/usr/local/cuda", "/opt/cuda"].map(PathBuf::from).into_iter().filter(|_| cfg!(unix)));
    let (named, usual) = (named.flat_map(|root| under(&root)), usual.flat_map(|root| under(&root)));
    [named.map(Some).collect(), [None].into_iter().chain(usual.map(Some)).collect()]
}

/// The folders under `root` that may hold libraries. pip gives each of its packages one, within `nvidia`.
fn under(root: &Path) -> Vec<PathBuf> {
    let is_python = |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("python"));
    let pythons = children(&root.join("lib")).into_iter().filter(is_python).chain([root.join("Lib")]);
    let sites = pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|site| python.join(site)));
    let packages = sites.chain([root.to_owned()]).flat_map(|site| children(&site.join("nvidia")));
    let homes = [root.to_owned()].into_iter().chain(children(&root.join("targets"))).chain(packages);
    homes.flat_map(|home| LIBRARY_FOLDERS.map(|folder| home.join(folder))).filter(|folder| folder.is_dir()).collect()
}

/// The files whose names begin with `start`: those in `folder`, or else those in pip's `package` beside it.
pub fn companions(folder: &Path, package: &str, start: &str) -> Vec<PathBuf> {
    let beside = folder.parent().zip(folder.file_name()).map(|(own, leaf)| own.with_file_name(package).join(leaf));
    let is_it = |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(start));
    let files_in = |folder: &Path| children(folder).into_iter().filter(is_it).collect::<Vec<_>>();
    [folder].into_iter().chain(beside.as_deref()).map(files_in).find(|files| !files.is_empty()).unwrap_or_default()
}

/// A folder's entries, sorted so that the choice does not depend on the file system.
fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut children: Vec<_> = entries.map(|entry| entry.path()).collect();
    children.sort();
    children
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Where `folder` comes in the search, and where the system's path does, if `variable` names its root.
    fn places(variable: &str, folder: &str) -> (Option<usize>, Option<usize>) {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join(folder);
        std::fs::create_dir_all(&folder).unwrap();
        let found = folders_in(|name| (name == variable).then(|| root.path().into())).concat();
        (found.iter().position(|it| it.as_ref() == Some(&folder)), found.iter().position(Option::is_none))
    }

    #[test]
    fn installers_are_searched_after_the_system() {
        for (variable, folder) in [
            ("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cu13/lib"),
            ("VIRTUAL_ENV", "lib/python3.9/site-packages/nvidia/cublas/lib"),
            ("VIRTUAL_ENV", "Lib/site-packages/nvidia/cu13/bin/x86_64"),
            ("HOME", ".local/lib/python3.11/site-packages/nvidia/cu13/lib"),
            ("CONDA_PREFIX", "lib"),
            ("CONDA_PREFIX", "targets/x86_64-linux/lib"),
            ("CUDA_HOME", "lib64"),
        ] {
            let (found, system) = places(variable, folder);
            assert!(system.is_some() && found > system, "{variable}: {folder}");
        }
    }

    #[test]
    fn a_named_folder_comes_first() {
        for folder in ["", "lib64", "nvidia/cu13/lib"] {
            let (found, system) = places(NAMED_FOLDERS, folder);
            assert!(found.is_some() && found < system, "{folder}");
        }
    }

    #[test]
    fn a_companion_comes_from_its_own_package_and_not_from_another_version() {
        let root = tempfile::tempdir().unwrap();
        let [of_13, of_12] = ["cu13", "cusparse"].map(|package| {
            let file = root.path().join(package).join("bin/cusparse64_12.dll");
            std::fs::create_dir_all(file.parent().unwrap()).and_then(|()| std::fs::write(&file, [])).unwrap();
            file
        });
        assert_eq!(companions(&root.path().join("cusolver/bin"), "cusparse", "cusparse"), [of_12]);
        assert_eq!(companions(&root.path().join("cu13/bin"), "cusparse", "cusparse"), [of_13]);
    }

    #[test]
    fn empty_variables_do_not_mean_the_working_folder() {
        assert!(folders_in(|_| Some("".into())).iter().flatten().flatten().all(|folder| folder.is_absolute()));
    }
}
