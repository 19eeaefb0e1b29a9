//! Imports go down the layers of `docs/internals/architecture.md`, and form no circles.

mod imports;

use imports::{Imports, ItemPath};
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// The library's top-level modules, from the bottom up.
const LAYERS: [&[&str]; 9] = [
    &["types"],
    &["cuda"],
    &["storage"],
    &["backend"],
    &["run"],
    &["device", "buffer", "matrix", "mask", "indices", "status"],
    &["expr"],
    &["linalg"],
    &["random", "interop", "report"],
];

fn library() -> Imports {
    imports::of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../safe/src"))
}

fn upward(imports: &Imports) -> Vec<String> {
    // The crate's root only exports, and defines nothing.
    let layer = |module: &ItemPath| {
        let top = module.first()?;
        let found = LAYERS.iter().position(|layer| layer.contains(&top.as_str()));
        Some(found.unwrap_or_else(|| panic!("{top} belongs to no layer")))
    };
    let pairs = imports.iter().flat_map(|(user, used)| used.iter().map(move |other| (user, other)));
    let faults = pairs.filter(|(user, other)| !user.is_empty() && layer(other) > layer(user));
    faults.map(|(user, other)| format!("{} imports {}", user.join("::"), other.join("::"))).collect()
}

/// The modules under `folder` from which imports within it lead back to themselves.
fn in_circles(imports: &Imports, folder: &[&str]) -> Vec<String> {
    let is_inside = |module: &&ItemPath| module.iter().take(folder.len()).eq(folder);
    let reaches_itself = |start: &&ItemPath| {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![*start]);
        while let Some(module) = pending.pop() {
            pending.extend(imports[module].iter().filter(is_inside).filter(|other| reached.insert(*other)));
        }
        reached.contains(start)
    };
    imports.keys().filter(is_inside).filter(reaches_itself).map(|module| module.join("::")).collect()
}

#[test]
fn no_module_imports_from_a_higher_layer() {
    assert_eq!(upward(&library()), [""; 0]);
}

#[test]
fn the_gpu_backend_has_no_circle_but_recursion() {
    // These plans reduce their problem to a simpler one of the same operation, which is planned afresh.
    let recursive = ["product::rearranged", "spectral::through_gram", "spectral::through_qr"];
    let mut imports = library();
    for plan in recursive {
        let module: ItemPath = format!("backend::gpu::{plan}").split("::").map(String::from).collect();
        assert!(imports.get_mut(&module).unwrap().remove(&module[..3]), "{plan} is not recursive");
    }
    assert_eq!(in_circles(&imports, &["backend", "gpu"]), [""; 0]);
}

#[test]
fn the_compiler_has_no_circle() {
    let imports = imports::of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../safe/compiler/src"));
    assert_eq!(in_circles(&imports, &[]), [""; 0]);
}

#[test]
fn faults_are_found_through_exports() {
    let folder = tempfile::tempdir().unwrap();
    for (name, code) in [
        ("lib.rs", "mod linalg; mod types; pub use linalg::Qr;"),
        ("linalg.rs", "use crate::types::Shape; pub struct Qr(Shape);"),
        ("types.rs", "pub struct Shape; fn factor() -> crate::Qr {}"),
    ] {
        fs::write(folder.path().join(name), code).unwrap();
    }
    let imports = imports::of(folder.path());
    assert_eq!(upward(&imports), ["types imports linalg"]);
    assert_eq!(in_circles(&imports, &[]), ["linalg", "types"]);
}
