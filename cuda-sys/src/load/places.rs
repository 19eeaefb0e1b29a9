//! Where to look, and in which order.

use super::names::File;
use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

/// One source of libraries.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Place {
    /// What the process has loaded already.
    Process,
    /// A toolkit, a conda prefix, a `site-packages` or a plain folder, and what named it.
    Root(&'static str, PathBuf),
    /// The system's loader.
    System,
}

/// What the program has said about where to look.
pub(super) struct Places {
    /// If set, this stands in for the variable.
    pub(super) root: Option<Option<PathBuf>>,
    pub(super) added: Vec<PathBuf>,
}

impl Places {
    pub(super) fn in_order(&self, driver: bool) -> Vec<Place> {
        if let Some(root) = self.root.clone().unwrap_or_else(|| variable("CUSAFE_CUDA_ROOT")) {
            let root = Place::Root("CUSAFE_CUDA_ROOT", root);
            return if driver { vec![root, Place::System] } else { vec![root] };
        }
        let mut places = vec![Place::Process];
        places.extend(self.added.iter().map(|folder| Place::Root("added folder", folder.clone())));
        if driver {
            // A toolkit's libcuda is a stub or a compatibility build, never the installed driver.
            places.push(Place::System);
            return places;
        }
        for folder in site_packages() {
            let place = Place::Root("pip wheels", folder);
            if !places.contains(&place) {
                places.push(place);
            }
        }
        for name in ["CONDA_PREFIX", "CUDA_PATH", "CUDA_HOME"] {
            places.extend(variable(name).map(|root| Place::Root(name, root)));
        }
        places.push(Place::System);
        places.extend(default_toolkits().into_iter().map(|root| Place::Root("default toolkit", root)));
        places
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Process => f.write_str("already loaded"),
            Self::Root(origin, root) => write!(f, "{origin} ({})", root.display()),
            Self::System => f.write_str("the system's loader"),
        }
    }
}

/// Looks for `file` of CUDA `major` in each layout that `root` may have.
pub(super) fn find_under(root: &Path, file: File, major: u32) -> Option<PathBuf> {
    let wheel = if major == 12 { file.wheel().to_owned() } else { format!("cu{major}") };
    let bases = [root.join("nvidia").join(&wheel), root.join(&wheel), root.to_owned(), root.join("Library")];
    let folders: &[&str] = if cfg!(windows) {
        &["bin/x86_64", "bin/x64", "bin", ""]
    } else {
        &["lib64", "lib", "targets/x86_64-linux/lib", "targets/sbsa-linux/lib", ""]
    };
    let name = file.name(major, cfg!(windows));
    let mut paths = bases.iter().flat_map(|base| folders.iter().map(|folder| base.join(folder).join(&name)));
    paths.find(|path| path.is_file())
}

/// The root that holds the library at `path` and its siblings.
pub(super) fn root_of(path: &Path) -> Option<PathBuf> {
    let folder = fs::canonicalize(path.parent()?).ok()?;
    let wheels = folder.ancestors().nth(2).filter(|above| above.ends_with("nvidia"));
    Some(wheels.unwrap_or(&folder).to_owned())
}

/// The entries of `folder` whose names start with `prefix`, the highest version first.
pub(super) fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = all
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
        .collect();
    paths.sort_by_key(|path| std::cmp::Reverse((path.as_os_str().len(), path.clone())));
    paths
}

fn variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name)?;
    let path = value.to_str().map_or_else(|| PathBuf::from(&value), |text| text.trim().into());
    (!path.as_os_str().is_empty()).then_some(path)
}

/// The package folders of the virtual environment, the user, the Pythons on `PATH` and the system.
fn site_packages() -> Vec<PathBuf> {
    let mut prefixes: Vec<PathBuf> = variable("VIRTUAL_ENV").into_iter().collect();
    prefixes.extend(variable("HOME").map(|home| home.join(".local")));
    prefixes.extend(variable("APPDATA").iter().flat_map(|data| entries(&data.join("Python"), "Python")));
    for folder in
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute())
    {
        if folder.join("python.exe").is_file() {
            prefixes.push(folder);
        } else if folder.join("python3").is_file() {
            prefixes.extend(folder.parent().map(Path::to_owned));
        }
    }
    prefixes.extend(["/usr/local", "/usr"].map(PathBuf::from));

    let libraries = prefixes.into_iter().flat_map(|prefix| {
        let mut libraries = entries(&prefix.join("lib"), "python3");
        libraries.extend([prefix.join("Lib"), prefix]);
        libraries
    });
    libraries
        .flat_map(|library| ["site-packages", "dist-packages"].map(|name| library.join(name)))
        .filter(|folder| folder.is_dir())
        .collect()
}

fn default_toolkits() -> Vec<PathBuf> {
    if cfg!(windows) {
        let programs = variable("ProgramFiles").unwrap_or_else(|| r"C:\Program Files".into());
        return entries(&programs.join(r"NVIDIA GPU Computing Toolkit\CUDA"), "v");
    }
    let mut roots = vec![PathBuf::from("/usr/local/cuda")];
    roots.extend(entries(Path::new("/usr/local"), "cuda-"));
    roots.push("/opt/cuda".into());
    roots
}
