//! The folders of `cli/src` depend on each other in one direction only.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// For each top-level module, the others that it names.
type Graph = BTreeMap<String, BTreeSet<String>>;

/// The first segment of each path that starts with `root`, also inside `{…}`.
fn first_segments<'a>(code: &'a str, root: &str) -> Vec<&'a str> {
    let name = |path: &'a str| {
        let is_end = |c: char| !c.is_alphanumeric() && c != '_';
        path.trim_start().split(is_end).next().unwrap()
    };
    let mut names = Vec::new();
    for path in code.split(root).skip(1) {
        names.push(name(path));
        let mut depth = 0;
        for (at, character) in path.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (..=0, _) => break,
                (1, '{' | ',') => names.push(name(&path[at + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

/// `depth` is how many times `super` leads from the module at `path` to the crate's root.
fn imports(path: &Path, depth: usize) -> BTreeSet<String> {
    if path.is_dir() {
        let entries = path.read_dir().unwrap().map(|entry| entry.unwrap().path());
        return entries
            .flat_map(|entry| imports(&entry, depth + usize::from(!entry.ends_with("mod.rs"))))
            .collect();
    }
    if path.extension().is_none_or(|extension| extension != "rs") {
        return BTreeSet::new();
    }
    let text = fs::read_to_string(path).unwrap();
    // In a file's own tests, `super` is the file.
    let code = text.split("mod tests {").next().unwrap();
    let mut names = first_segments(&text, "crate::");
    names.extend(first_segments(code, &"super::".repeat(depth)));
    names.into_iter().map(str::to_owned).collect()
}

fn graph() -> Graph {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../cli/src");
    let mut graph = Graph::new();
    for path in source.read_dir().unwrap().map(|it| it.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        // The fuzzers' entry points are no part of the program.
        if !["lib", "main", "fuzzing"].contains(&name.as_str()) {
            let mut used = imports(&path, 1);
            used.retain(|other| *other != name && other != "fuzzing");
            graph.insert(name, used);
        }
    }
    graph
}

/// What is left once everything that depends on no cycle is taken away.
fn cyclic_part(mut graph: Graph) -> Graph {
    loop {
        let left = BTreeSet::from_iter(graph.keys().cloned());
        graph.retain(|_, used| !used.is_disjoint(&left));
        if graph.len() == left.len() {
            return graph;
        }
    }
}

#[test]
fn the_folders_form_no_cycle() {
    let mut graph = graph();
    for (folder, used) in &graph {
        for name in used {
            // An item that came through `lib.rs` would hide which folder it is from.
            assert!(graph.contains_key(name), "{folder} uses crate::{name}");
        }
    }
    assert_eq!(cyclic_part(graph.clone()), Graph::new());

    graph.get_mut("ui").unwrap().insert("commands".into());
    assert!(cyclic_part(graph).contains_key("team"));
}

#[test]
fn settings_and_ui_import_no_feature() {
    let graph = graph();
    assert_eq!(Vec::from_iter(&graph["settings"]), ["ui"]);
    assert!(graph["ui"].is_empty(), "{:?}", graph["ui"]);
}

#[test]
fn grouped_imports_are_seen() {
    let code = "use crate::{a, b::{x, y},\n c::z}; crate::d::f(e, g);";
    assert_eq!(first_segments(code, "crate::"), ["a", "b", "c", "d"]);
}
