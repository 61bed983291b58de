//! Sending one request, or fetching all its pages, and printing the answer as `gh api` does.

mod buffer;
mod fields;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod input;
mod jq;
mod merge;
mod output;
mod pages;
mod placeholders;
mod printer;
mod progress;
mod request;
mod template;
mod verbose;

pub use self::fields::FieldFlag;
pub use self::jq::Jq;
use self::pages::PageLoop;
pub use self::printer::OutputOptions;
use self::printer::Printer;
use self::request::PreparedRequest;
pub use self::request::RequestOptions;
pub use self::verbose::{mask_json, mask_text};
use crate::session::Session;
use crate::settings::Options;
use crate::ui::{Exit, usage};

pub async fn run(
    args: &RequestOptions,
    output: &OutputOptions,
    options: &Options,
) -> anyhow::Result<Exit> {
    let mut printer = Printer::new(output, args.paginate).map_err(usage)?;
    let session = Session::open(options).await?;
    let prepared = PreparedRequest::new(args, session.client.api()).map_err(usage)?;

    let mut pages = PageLoop::new(args, &session, prepared, output)?;
    let ended = pages.run(&mut printer).await;
    let reached_end = pages.reached_end;
    drop(pages);
    let complete = match ended {
        Ok(Exit::Failed) => reached_end,
        _ => matches!(ended, Ok(Exit::Done)),
    };
    ghpace_tokio::unstable::catch_up(&session.client, true).await;
    session.console.clear();
    let closed = printer.finish(complete);
    // What stopped the work matters more than any trouble in tidying up after it.
    if complete {
        closed?;
    }
    ended
}
