//! No files in `src/` use each other in a circle. A name counts for the file that defines it, so a `mod.rs` that only
//! declares and re-exports its children is part of none. Test modules are left out.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use itertools::Itertools;
use syn::{Item, UseTree, Visibility, visit::Visit};

/// Such as `["plan", "capacity"]`.
type Names = Vec<String>;

#[derive(Default)]
struct Module {
    defines: BTreeSet<String>,
    imports: BTreeMap<String, Names>,
    /// The imports that a glob does not pass on.
    private: BTreeSet<String>,
    globs: Vec<Names>,
    /// The paths in its code, and those that it imports for its own use.
    mentions: BTreeSet<Names>,
}

impl Module {
    fn parse(source: &str) -> Self {
        let mut module = Self::default();
        module.visit_file(&syn::parse_file(source).unwrap());
        module
    }

    fn import(&mut self, tree: &UseTree, mut path: Names, is_private: bool) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                return self.import(&step.tree, [path, vec![step.ident.to_string()]].concat(), is_private);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(tree, path.clone(), is_private));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
        };
        path.extend((name != "self").then(|| name.to_string()));
        self.mentions.extend(is_private.then(|| path.clone()));
        let name = alias.or(path.last().cloned()).unwrap();
        self.private.extend(is_private.then(|| name.clone()));
        self.imports.insert(name, path);
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        let name = match item {
            Item::Mod(module) if module.ident == "tests" => return,
            Item::Use(import) => {
                return self.import(&import.tree, Names::new(), matches!(import.vis, Visibility::Inherited));
            }
            Item::Const(item) => Some(&item.ident),
            Item::Enum(item) => Some(&item.ident),
            Item::Fn(item) => Some(&item.sig.ident),
            Item::Static(item) => Some(&item.ident),
            Item::Struct(item) => Some(&item.ident),
            Item::Trait(item) => Some(&item.ident),
            Item::Type(item) => Some(&item.ident),
            _ => None,
        };
        self.defines.extend(name.map(ToString::to_string));
        syn::visit::visit_item(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.mentions.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }
}

#[derive(Default)]
struct Crate(BTreeMap<Names, Module>);

impl Crate {
    fn read(&mut self, folder: &Path, names: &[String]) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let stem = path.file_stem().unwrap().to_str().unwrap();
            let own = if matches!(stem, "mod" | "lib") { names.to_vec() } else { [names, &[stem.to_owned()]].concat() };
            if stem == "tests" {
                continue;
            } else if path.is_dir() {
                self.read(&path, &own);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                self.0.insert(own, Module::parse(&fs::read_to_string(&path).unwrap()));
            }
        }
    }

    /// The module that defines what `path` means in the module `from`. `hops` ends a chase through globs.
    fn home(&self, from: &[String], path: &[String], hops: u32) -> Option<Names> {
        let ((name, rest), module) = (path.split_first()?, self.0.get(from)?);
        let child = [from, std::slice::from_ref(name)].concat();
        let hop = |path: Names| self.home(from, &path, hops.checked_sub(1)?);
        match name.as_str() {
            "crate" => self.home(&[], rest, hops),
            "self" => self.home(from, rest, hops),
            "super" => self.home(from.split_last()?.1, rest, hops),
            _ if !rest.is_empty() && self.0.contains_key(&child) => self.home(&child, rest, hops),
            _ if module.defines.contains(name) => Some(from.to_vec()),
            _ => match module.imports.get(name) {
                Some(import) => hop([import, rest].concat()),
                None if module.globs.iter().any(|glob| glob[0] == *name) => None,
                None => module
                    .globs
                    .iter()
                    .filter(|glob| self.is_ours(from, &glob[0]) && !self.hides(from, glob, name))
                    .find_map(|glob| hop([glob, path].concat())),
            },
        }
    }

    fn hides(&self, from: &[String], glob: &[String], name: &str) -> bool {
        self.0.get(&[from, glob].concat()).is_some_and(|module| module.private.contains(name))
    }

    fn is_ours(&self, from: &[String], name: &String) -> bool {
        matches!(name.as_str(), "crate" | "self" | "super")
            || self.0.contains_key(&[from, std::slice::from_ref(name)].concat())
    }

    /// Each set of modules that all lead to each other, with one name for each use among them.
    fn circles(&self) -> BTreeSet<Vec<String>> {
        let uses: BTreeMap<_, BTreeMap<_, _>> = (self.0.iter())
            .map(|(names, module)| {
                let homes =
                    module.mentions.iter().filter_map(|path| Some((self.home(names, path, 6)?, path.join("::"))));
                (names, homes.filter(|(home, _)| home != names).collect())
            })
            .collect();
        let reach = |start| {
            let (mut reached, mut next) = (BTreeSet::new(), vec![start]);
            while let Some(module) = next.pop() {
                next.extend(uses[module].keys().filter(|used| reached.insert(*used)));
            }
            (start, reached)
        };
        let reached: BTreeMap<_, _> = self.0.keys().map(reach).collect();
        let circle = |start: &Names| {
            let is_member = |module: &Names| reached[start].contains(module) && reached[module].contains(start);
            let edges = uses.iter().flat_map(|(user, used)| used.iter().map(move |(home, name)| (*user, home, name)));
            let edges = edges.filter(|(user, home, _)| is_member(user) && is_member(home));
            edges
                .map(|(user, home, name)| format!("{} uses {name} of {}", user.join("::"), home.join("::")))
                .collect_vec()
        };
        let in_circles = self.0.keys().filter(|start| reached[start].contains(start));
        in_circles.unique_by(|start| reached[start].clone()).map(circle).collect()
    }
}

#[test]
fn no_files_use_each_other_in_a_circle() {
    let mut sources = Crate::default();
    sources.read(Path::new("src"), &[]);
    let circles = sources.circles();
    assert!(circles.is_empty(), "\n{}", circles.iter().map(|circle| circle.join("\n")).join("\n\n"));
}

#[test]
fn a_circle_is_found_through_re_exports_and_a_re_export_alone_is_none() {
    let circles = |b: &str| {
        let files = [
            (vec![], "mod a; mod b; pub use a::*; pub use b::B;"),
            (vec!["a".into()], "pub struct A(super::B);"),
            (vec!["b".into()], b),
        ];
        Crate(files.into_iter().map(|(names, source)| (names, Module::parse(source))).collect()).circles()
    };
    assert!(circles("pub struct B; mod tests { use crate::A; }").is_empty());
    let found = circles("use crate::A as Other; pub struct B;");
    assert_eq!(found.into_iter().concat(), ["a uses super::B of b", "b uses crate::A of a"]);
}
