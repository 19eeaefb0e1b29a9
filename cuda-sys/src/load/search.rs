//! Picks one place and one CUDA major for a library and all that it needs.

use super::names::{File, MAJORS, builtins_prefix};
use super::places::{Place, Places, entries, find_under, root_of};
use super::{Library, Loaded, os};
use crate::LoadError;
use std::ffi::{c_int, c_uint, c_void};
use std::path::PathBuf;

pub(super) struct Search {
    pub(super) places: Places,
    /// Where cuBLAS or cuSOLVER came from; the other must match it.
    family: Option<(Place, u32)>,
}

impl Search {
    pub(super) const fn new() -> Self {
        Self { places: Places { root: None, added: Vec::new() }, family: None }
    }

    pub(super) fn load(&mut self, library: Library, newest: Option<u32>) -> Result<Loaded, LoadError> {
        let attempt = |place: &Place, major| Ok((open(library, place, major, newest)?, place.clone(), major));
        // Prefer a cuBLAS that has its cuSOLVER beside it.
        let whole = (library == Library::Cublas).then(|| {
            self.first(library, newest, |place, major| {
                locate(Library::Cusolver, place, major).and_then(|_| attempt(place, major))
            })
        });
        let (loaded, place, major) = match whole {
            Some(Ok(found)) => found,
            _ => self.first(library, newest, attempt)?,
        };
        if in_family(library) {
            self.family = Some((place, major));
        }
        Ok(loaded)
    }

    pub(super) fn find(&self, library: Library, newest: Option<u32>) -> Result<(), LoadError> {
        self.first(library, newest, |place, major| locate(library, place, major).map(drop))
    }

    fn first<R>(
        &self,
        library: Library,
        newest: Option<u32>,
        attempt: impl Fn(&Place, u32) -> Result<R, String>,
    ) -> Result<R, LoadError> {
        let driver = library == Library::Driver;
        let (places, majors) = match &self.family {
            Some((place, major)) if in_family(library) => (vec![place.clone()], vec![*major]),
            _ => (self.places.in_order(driver), MAJORS[..if driver { 1 } else { MAJORS.len() }].to_vec()),
        };
        let mut tried = Vec::new();
        for place in places {
            let mut reasons = Vec::new();
            for &major in &majors {
                let outcome = match newest {
                    Some(newest) if major > newest => Err(too_new(major, newest)),
                    _ => attempt(&place, major),
                };
                match outcome {
                    Ok(found) => return Ok(found),
                    Err(reason) => reasons.push(reason),
                }
            }
            reasons.dedup();
            tried.push(format!("{place}: {}", reasons.join("; ")));
        }
        if in_family(library) && self.family.is_some() {
            tried.push("no other place, since cuBLAS and cuSOLVER must come from the same one".to_owned());
        }
        Err(LoadError { library, tried, remedy: library.remedy(newest) })
    }
}

fn in_family(library: Library) -> bool {
    matches!(library, Library::Cublas | Library::Cusolver)
}

fn too_new(major: u32, driver: u32) -> String {
    format!("CUDA {major} is newer than the driver's CUDA {driver}")
}

/// What to open for `library` in `place`, dependencies first.
fn locate(library: Library, place: &Place, major: u32) -> Result<Vec<PathBuf>, String> {
    let name = |file: &File| file.name(major, cfg!(windows));
    let files = library.files();
    let root = match place {
        Place::Root(_, root) => Some(root.clone()),
        Place::System => None,
        Place::Process => {
            // Frameworks load cuBLAS early and cuSOLVER late, so cuBLAS tells where both are.
            let anchor = if in_family(library) { Library::Cublas } else { library };
            let name = anchor.files().last().map(name).unwrap_or_default();
            let handle = os::already_open(&name).ok_or(format!("no {name}"))?;
            let path = os::path_of(&handle, anchor.known_symbol());
            path.filter(|_| in_family(library)).as_deref().and_then(root_of)
        }
    };
    let Some(root) = root else {
        // Only opening tells what the loader has. It finds the dependencies itself.
        let name = PathBuf::from(files.last().map(name).unwrap_or_default());
        return os::open(&name).map(|_| vec![name]);
    };
    let found =
        files.iter().rev().map(|file| find_under(&root, *file, major).ok_or(format!("no {}", name(file))));
    let mut paths = found.collect::<Result<Vec<_>, _>>()?;
    if let (Library::Nvrtc, Some(folder)) = (library, paths[0].parent()) {
        // NVRTC opens its companion by bare name, which fails off the loader's path.
        let prefix = builtins_prefix(major, cfg!(windows));
        let builtins = entries(folder, &prefix).into_iter().next();
        paths.push(builtins.ok_or(format!("no {prefix}* beside NVRTC"))?);
    }
    paths.reverse();
    Ok(paths)
}

fn open(library: Library, place: &Place, major: u32, newest: Option<u32>) -> Result<Loaded, String> {
    let mut last = None;
    for path in locate(library, place, major)? {
        last = Some((os::open(&path)?, path));
    }
    let (handle, path) = last.ok_or("nothing to open")?;
    let symbol = library.known_symbol();
    let address = os::symbol(handle, symbol).ok_or(format!("{} lacks {symbol}", path.display()))?;
    if let (Library::Curand, Some(12)) = (library, newest) {
        // cuRAND has one file name under both majors; CUDA 13's starts at version 10.4.
        let mut version = 0;
        // SAFETY: this is `curandGetVersion`, which writes one `int` and returns a status.
        unsafe {
            std::mem::transmute::<*mut c_void, unsafe extern "C" fn(*mut c_int) -> c_uint>(address.as_ptr())(
                &mut version,
            )
        };
        if version >= 10400 {
            return Err(too_new(13, 12));
        }
    }
    Ok(Loaded { library, handle, path: os::path_of(handle, symbol).unwrap_or(path) })
}
