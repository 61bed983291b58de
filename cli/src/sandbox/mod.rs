//! A stand-in for GitHub that enforces its limits. It shares only the table of routes with the
//! limiter, so that each checks the other.
//!
//! [`Model`] is the whole of its behaviour, with no socket and no clock: a request and the elapsed time
//! go in, a [`Reply`] comes out. [`Sandbox`] serves a model on loopback, and [`Sandbox::model`] reaches
//! it, to seed documents, script faults and read the log.
//!
//! Any token is valid, and `alice.1` and `alice.2` both belong to the user `alice`. Without one, as on
//! GitHub, a caller has 60 requests an hour and cannot write: send [`TOKEN`] if any will do.
//!
//! The web host is under `/_web` and the raw host under `/_raw`. They serve diffs
//! (`/o/r/pull/1.diff`) and files (`/o/r/main/README`) with no token or quota. Uploads are counted
//! and discarded, and `/repos/o/r/tarball?size=N` redirects to a download of N bytes.
//!
//! An answer has the fields that its operation requires, and those that nobody wrote are made up.
//! What a test arranges is served even at a path, or in a field, that GitHub does not describe.
//! `docs/sandbox.md` says how to use it.
//!
//! # What it refuses
//!
//! | Mistake | Answer |
//! |---|---|
//! | A path or method that GitHub does not describe, such as `POST /repos/o/r/isues` | 404 |
//! | A required field or parameter is left out, or a field has the wrong type or value | 422, naming it, with the code `missing_field` or `invalid` |
//! | A label's name, a milestone's title or a release's tag is taken | 422, with the code `already_exists` |
//! | A ref, a repository, or an open pull request for those branches exists | 422 |
//! | A file is written without its current `sha` | 422, or 409 for an old one |
//! | A query breaks the schema, or has no `first` or `last` of at most 100 | 200, with `errors` |
//! | A page past a search's first 1,000 hits | 422; in GraphQL the pages end there |
//!
//! A misspelt optional field is ignored. `--sandbox-lenient` takes any path, body and GraphQL field,
//! for Enterprise Server and for routes newer than the description. The rules of the next section
//! still hold.
//!
//! # What it keeps
//!
//! What REST writes, GraphQL shows, and the reverse.
//!
//! | Kind | Behaviour |
//! |---|---|
//! | Labels | Names ignore letter case. Issues follow a rename or a deletion. |
//! | Issues and comments | Issues share numbers with pull requests, and are listed newest first. A comment updates its issue. Lists take `state`, `labels`, `creator`, `assignee`, `milestone`, `since` and `sort`. |
//! | Refs and files | A write to a file is a commit on its branch. A ref moves only forward, unless forced. A branch can be renamed. |
//! | Pull requests | One follows its branch, and closes if that is deleted. A merge changes the base's files. Reviews can be requested of users. |
//! | Checks and statuses | They belong to a commit, and sum up in `statusCheckRollup`. A change leaves the pull request as it was. |
//! | Searches | Of issues and pull requests, by words, `repo`, `org`, `is`, `label`, `author`, `assignee`, `created` and `updated`. Samples are an hour apart, and match any words. |
//!
//! Any other write is stored at its path, with no further effect. Any other mutation, or one that
//! names an id from the real GitHub, succeeds and is stored under `/graphql/NAME`.
//!
//! It does not look for merge conflicts, enforce branch protection, or check a token's scopes. Diffs
//! are made up. A label's node id changes with its name. A search ignores `OR`, `NOT` and the
//! qualifiers that it does not know.
//!
//! It takes JSON bodies of up to 8 MiB, and keeps 24 MiB of documents. Past that it drops unchanged
//! samples, which return when they are next listed, and only then forgets the oldest writes. One
//! GraphQL answer may have 500,000 values or about 64 MB of text. The first REST request unpacks the
//! schemas, for about 20 ms of processor time, and the first query for about 10 ms (a release build,
//! on a busy machine of two cores).
//!
//! # How close it is
//!
//! Each operation of `@octokit/openapi` 24.0.0 that lists a success is sent once, with made-up names.
//!
//! | Share of operations | github.com's 1,228, by Ajv | With Enterprise Cloud's, 1,521, by the test |
//! |---|---|---|
//! | Answers with a success status that is listed | 99.4% (1,221) | 99.6% (1,515) |
//! | A JSON answer has every required field, nested ones too, each of its type | 99.6% (925 of 929) | 99.7% (1,158 of 1,162) |
//! | 404 when a letter is left out of the path's last fixed word | 100% | 99.9% (1,519 of 1,520) |
//! | 422 when any one of a body's required top-level fields is left out | 100% (219) | 100% (290) |
//!
//! The first column was measured once, by a script that read GitHub's own file, sent its example
//! bodies, and validated the answers with Ajv 8, taking `oneOf` as `anyOf`. The second sends the
//! least that each operation requires, and fails below 95%:
//! `cargo test --workspace nearly_every_operation -- --nocapture`. Its misses, and most of the
//! script's, are refusals that GitHub would give too, such as 404 for the merge of a pull request
//! that is open.
//!
//! GraphQL was checked once with graphql-js 16 and `@octokit/graphql-schema` 16.0.0, by one query for
//! each field of `Query`, `Mutation` and ten common types. All 976 answers fitted the schema, two of
//! them with a `NOT_FOUND` error, and each query was refused once its field was misspelt.
//!
//! CI runs real clients against it: gh's `pr view`, `pr checks`, `pr create`, `issue list` and
//! `run list`; octocrab's typed repositories, issues and pull requests; and a branch, a commit and a
//! pull request by PyGithub. CI has Debian's gh. The same commands were run once with gh 2.102.

mod accounts;
mod apps;
mod conditional;
mod contract;
mod control;
mod dataset;
mod documents;
mod graphql;
mod history;
mod hosts;
mod json;
mod limits;
mod media;
mod model;
mod paging;
mod parsed;
mod path;
mod pretending;
mod rejection;
mod reply;
mod repos;
mod resources;
mod rest;
mod routes;
mod samples;
mod server;
mod setup;
#[cfg(test)]
mod tests;
mod window;

pub use crate::settings::sandbox::SandboxOptions as Options;
pub use history::{Logged, Summary};
pub use model::Model;
pub(crate) use pretending::{
    IgnoresContent, PRETENDED_NUMBERS, is_own_node_id, note_discarded_body,
};
pub use reply::{Action, Reply, Request, Response};
pub use server::Sandbox;

/// A token for callers that have none of their own. Its user is `sandbox`.
pub const TOKEN: &str = "sandbox.1";
