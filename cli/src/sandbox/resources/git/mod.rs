//! Git's objects and refs, and the files that they make.
//!
//! A ref, commit or file that was never written exists as a sample. A sample commit has no parents,
//! and its tree lists nothing.

mod commits;
mod files;
mod refs;
mod trees;

pub(super) use commits::Comparison;
pub(in crate::sandbox) use files::{decode_content, version_line};
pub(super) use refs::ref_storage;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

/// The id that git gives an object. For a blob it is the real one, which clients compute too.
fn object_id(kind: &str, content: &[u8]) -> String {
    let object = [format!("{kind} {}\0", content.len()).as_bytes(), content].concat();
    hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &object))
}

fn is_object_id(name: &str) -> bool {
    name.len() == 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}
