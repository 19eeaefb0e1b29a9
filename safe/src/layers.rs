//! Checks that imports go down the layers in `docs/architecture.md`, and never up.

use std::fs;
use std::path::Path;

/// From the bottom up, each layer's modules and the public types that `lib.rs` exports from them.
const LAYERS: [&[&str]; 6] = [
    &["types", "settings", "Axis"],
    &["cuda"],
    &["storage"],
    &["backend"],
    &[
        "matrix",
        "mask",
        "Mask",
        "indices",
        "Indices",
        "buffer",
        "device",
        "Matrix",
        "MatrixView",
        "MatrixViewMut",
        "Buffer",
        "View",
        "ViewMut",
        "Device",
    ],
    &[
        "linalg",
        "random",
        "interop",
        "report",
        "Lu",
        "Cholesky",
        "Status",
        "Operand",
        "Norm",
        "expr",
        "Expr",
        "fuse",
        "fuse_into",
        "Generator",
    ],
];

fn layer_of(name: &str) -> Option<usize> {
    LAYERS.iter().position(|names| names.contains(&name))
}

/// The first name of each `crate::` path in the code, outside comments.
fn imported_names(source: &str) -> Vec<String> {
    let code: String = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let first_name =
        |path: &str| path.trim_start().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect();
    let mut names = Vec::new();
    for rest in code.split("crate::").skip(1) {
        match rest.strip_prefix('{').and_then(|list| list.split_once('}')) {
            Some((list, _)) => names.extend(list.split(',').map(first_name)),
            None => names.push(first_name(rest)),
        }
    }
    names
}

fn upward_imports(path: &Path, layer: usize) -> Vec<String> {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .flat_map(|entry| upward_imports(&entry.unwrap().path(), layer))
            .collect();
    }
    let names = imported_names(&fs::read_to_string(path).unwrap());
    let upward = names.into_iter().filter(|name| layer_of(name) > Some(layer));
    upward.map(|name| format!("{} imports {name}", path.display())).collect()
}

#[test]
fn names_are_found_in_paths_and_in_lists() {
    let source = "use crate::linalg::term;\n// crate::Lu\nuse crate::{\n    Device, Result};";
    assert_eq!(imported_names(source), ["linalg", "Device", "Result"]);
}

#[test]
fn no_module_imports_from_a_higher_layer() {
    let mut faults = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        if !["lib", "bin", "layers"].contains(&name) {
            let layer = layer_of(name).unwrap_or_else(|| panic!("{name} belongs to no layer"));
            faults.extend(upward_imports(&path, layer));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
