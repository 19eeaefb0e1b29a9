//! Finds the files that each file of the library takes names from.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use syn::visit::{self, Visit};

/// The names of a module or an item, from the crate's root down.
pub type ItemPath = Vec<String>;
/// For each module that has a file, the others that define a name which it uses.
pub type Imports = BTreeMap<ItemPath, BTreeSet<ItemPath>>;

/// The paths in one file, as they are written. Its tests are left out, since they may use any layer.
#[derive(Default)]
struct Paths {
    used: Vec<ItemPath>,
    /// What each name in a `use` stands for. Through these, a re-export leads to the definition.
    aliases: BTreeMap<String, ItemPath>,
}

impl Paths {
    fn add(&mut self, tree: &syn::UseTree, mut path: ItemPath, is_reexport: bool) {
        let (name, alias) = match tree {
            syn::UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add(&step.tree, path, is_reexport);
            }
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add(tree, path.clone(), is_reexport));
            }
            syn::UseTree::Glob(_) => return self.used.push(path),
            syn::UseTree::Name(name) => (&name.ident, &name.ident),
            syn::UseTree::Rename(rename) => (&rename.ident, &rename.rename),
        };
        if name != "self" {
            path.push(name.to_string());
        }
        if !is_reexport {
            self.used.push(path.clone());
        }
        // `use name;` exports a macro of this same file.
        if path.len() > 1 {
            let alias = if alias == "self" { path[path.len() - 1].clone() } else { alias.to_string() };
            self.aliases.insert(alias, path);
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add(&item.tree, Vec::new(), !matches!(item.vis, syn::Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.used.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

struct Library(BTreeMap<ItemPath, Paths>);

impl Library {
    fn read(&mut self, folder: &Path, module: &[String]) {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
            let is_root = name == "mod" || name == "lib";
            let own = if is_root { module.to_vec() } else { [module, &[name]].concat() };
            if path.is_dir() && own != ["bin"] {
                self.read(&path, &own);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let file = syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap();
                self.0.entry(own).or_default().visit_file(&file);
            }
        }
    }

    /// The module that defines `path`, which is written in `module`. A name from outside gives `module` itself.
    fn definition(&self, module: &[String], path: &[String]) -> ItemPath {
        let Some((first, rest)) = path.split_first() else { return module.to_vec() };
        let child = [module, std::slice::from_ref(first)].concat();
        match first.as_str() {
            "crate" => self.definition(&[], rest),
            "super" => self.definition(&module[..module.len() - 1], rest),
            _ if self.0.contains_key(&child) => self.definition(&child, rest),
            _ => match self.0[module].aliases.get(first).filter(|target| &target[0] != first) {
                Some(target) => self.definition(module, &[target, rest].concat()),
                None => module.to_vec(),
            },
        }
    }
}

/// The imports of the crate whose sources are in `folder`.
pub fn of(folder: &Path) -> Imports {
    let mut library = Library(BTreeMap::new());
    library.read(folder, &[]);
    let imports = library.0.iter().map(|(module, paths)| {
        let definitions = paths.used.iter().map(|path| library.definition(module, path));
        (module.clone(), definitions.filter(|other| other != module).collect())
    });
    imports.collect()
}
