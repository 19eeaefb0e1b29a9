//! Finds the files that a source may include, so that an edit to any of them is a cache miss.

use super::source::{Code, Digest, Recipe, digest};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default, Hash)]
pub(super) struct Includes {
    files: BTreeMap<PathBuf, Digest>,
    /// Set when a macro or an option names a file, which only the compiler can follow.
    pub(super) incomplete: bool,
}

/// The scan does not interpret comments, `#if` or the search order, so it may list files that are not
/// included.
pub(super) fn scan(recipe: &Recipe) -> Includes {
    let mut includes = Includes::default();
    let Code::Cuda(code) = &recipe.code else { return includes };
    includes.incomplete = recipe.options.iter().any(|option| {
        !option.starts_with("-D") && (option.contains("include") || option.contains("isystem"))
    });
    // NVRTC looks beside the source's name, which for a bare name is the working folder.
    let beside_name = Path::new(&recipe.name).parent().unwrap_or(Path::new("")).to_owned();
    let mut pending: Vec<_> =
        recipe.headers.values().chain([code]).map(|text| (text.clone(), beside_name.clone())).collect();
    while let Some((text, beside)) = pending.pop() {
        for target in text.split('#').skip(1).filter_map(|rest| rest.trim_start().strip_prefix("include")) {
            let Some(name) =
                target.trim_start().strip_prefix(['"', '<']).and_then(|rest| rest.split(['"', '>']).next())
            else {
                includes.incomplete = true;
                continue;
            };
            for path in recipe
                .folders
                .iter()
                .chain([&beside])
                .filter_map(|folder| fs::canonicalize(folder.join(name)).ok())
            {
                if includes.files.contains_key(&path) || !path.is_file() {
                    continue;
                }
                let bytes = fs::read(&path).unwrap_or_default();
                let text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned();
                pending.push((text, path.parent().unwrap_or(&path).to_owned()));
                includes.files.insert(path, digest(&bytes));
            }
        }
    }
    includes
}
