//! Sends the request, prints its answer, and goes on to the next page.

use std::collections::HashSet;
use std::io::{self, IsTerminal};

use anyhow::{Context, anyhow, ensure};
use ghpace_core::unstable::PacerExt;
use ghpace_core::{Pager, Payload};
use ghpace_tokio::{Body, CallOptions, Outcome, Receipt};
use http::response::Parts;
use http::{Response, StatusCode, Uri};
use http_body_util::BodyExt;
use serde_json::json;

use super::buffer::read_whole;
use super::printer::OutputOptions;
use super::progress::PageProgress;
use super::{PreparedRequest, Printer, RequestOptions, verbose};
use crate::paging::cursor::{self, Cursor};
use crate::paging::{DateRanges, SearchPage};
use crate::session::Session;
use crate::ui::{Exit, Interrupt, error_message, escape_controls, usage};

pub(super) struct PageLoop<'a> {
    args: &'a RequestOptions,
    session: &'a Session,
    prepared: PreparedRequest,
    is_write: bool,
    interrupt: Interrupt,
    pager: Pager,
    cursors: HashSet<String>,
    /// The URL of the first page, and the parts that `--split-search` has made of it.
    search: (Uri, DateRanges),
    progress: PageProgress,
    /// Whether the page links are shown, and not just followed.
    shows_links: bool,
    /// Some GraphQL page had errors beside its data.
    had_errors: bool,
    /// Whether every page came, with errors or without.
    pub(super) reached_end: bool,
}

impl<'a> PageLoop<'a> {
    pub(super) fn new(
        args: &'a RequestOptions,
        session: &'a Session,
        prepared: PreparedRequest,
        output: &OutputOptions,
    ) -> anyhow::Result<Self> {
        let (head, _) = prepared.request()?.into_parts();
        let bytes = prepared.bytes();
        let payload = bytes.as_deref().map_or(Payload::Replayable, Payload::Bytes);
        let is_write = session.client.pacer().is_write(&head, payload);
        if args.paginate && is_write {
            return Err(usage(anyhow!(
                "--paginate needs a GraphQL query: a mutation would be repeated for each page"
            )));
        }
        Ok(Self {
            args,
            session,
            search: (prepared.url.clone(), DateRanges::default()),
            progress: PageProgress::new(
                &session.console,
                args.paginate && (output.slurp || output.silent || !io::stdout().is_terminal()),
            ),
            prepared,
            is_write,
            interrupt: Interrupt::listen(&session.console)?,
            pager: Pager::new(session.client.api()),
            cursors: HashSet::new(),
            shows_links: output.include || args.verbose,
            had_errors: false,
            reached_end: false,
        })
    }

    pub(super) async fn run(&mut self, printer: &mut Printer) -> anyhow::Result<Exit> {
        loop {
            let Some(response) = self.send().await? else {
                return Ok(Exit::Interrupted);
            };
            let interrupt = self.interrupt.clone();
            // Ctrl-C does not cut off a write's answer, which may be the only record of what it made.
            let may_abandon = !self.is_write;
            let ended = tokio::select! {
                biased;
                () = interrupt.requested(), if may_abandon => Some(Exit::Interrupted),
                ended = self.receive(response, printer) => ended?,
            };
            match ended {
                _ if interrupt.is_requested() => return Ok(Exit::Interrupted),
                Some(exit) => return Ok(exit),
                None => {}
            }
        }
    }

    async fn send(&self) -> anyhow::Result<Option<Response<Body>>> {
        let prepared = &self.prepared;
        self.trace("request", || {
            let url = prepared.url.to_string();
            verbose::request(&prepared.method, &url, &prepared.headers, prepared.json())
        });
        let mut request = prepared.request()?;
        let options = CallOptions::new()
            .ignores_last_page(!self.shows_links)
            .skip_unchanged(self.args.skip_unchanged)
            .settle(self.args.settles)
            .resend_missing(self.args.resend_missing);
        request.extensions_mut().insert(options);
        let sent = (self.interrupt).send(&self.session.client, request, |_| Ok(()));
        Ok(sent.await.transpose()?)
    }

    /// Returns `None` if there is another page, and points the request at it.
    async fn receive(
        &mut self,
        response: Response<Body>,
        printer: &mut Printer,
    ) -> anyhow::Result<Option<Exit>> {
        let next = self.pager.next(&response);
        let receipt = Receipt::of(&response)
            .context("the answer has no receipt")?
            .clone();
        let (head, mut body) = response.into_parts();
        let redirected = Some(receipt.url()).filter(|url| **url != self.prepared.url);
        self.trace("response", || verbose::response(&head, redirected));
        let shown = printer.head(&head);

        let may_have_data =
            self.args.paginate && self.prepared.graphql && head.status == StatusCode::OK;
        let console = &self.session.console;
        if receipt.outcome() == Outcome::Unchanged {
            console.info(
                "unchanged",
                "unchanged: it was already so, and no write was sent",
            );
        } else if receipt.is_settled() {
            console.info(
                "settled",
                "settled: the write's answer was lost, but a look shows that it happened",
            );
        } else if receipt.outcome() != Outcome::Ok && !may_have_data {
            // If the body breaks off, the status alone is reported.
            let body = read_whole(body).await.unwrap_or_default();
            return Ok(Some(self.fail(&head, &receipt, &body, printer)));
        }
        shown?;
        if !self.args.paginate && !self.prepared.graphql && printer.streams(&head) {
            while let Some(frame) = body.frame().await {
                if let Some(chunk) = self.after_success(frame.map_err(Into::into))?.data_ref() {
                    self.after_success(printer.chunk(chunk).map_err(Into::into))?;
                }
            }
            return Ok(Some(Exit::Done));
        }

        let page = self.after_success(read_whole(body).await)?;
        super::buffer::check_whole(&head, &page, &self.session.console)?;
        let is_flawed = self.prepared.graphql && has_errors(&page);
        if is_flawed && !(may_have_data && cursor::is_in(&page)) {
            return Ok(Some(self.fail(&head, &receipt, &page, printer)));
        }
        let (first, ranges) = &mut self.search;
        if self.args.split_search
            && let SearchPage::Replace(url) =
                ranges.judge(first, &self.prepared.url, &page, jiff::Timestamp::now())
        {
            self.prepared.url = url.parse()?;
            return Ok(None);
        }
        self.after_success(printer.page(&page))?;
        // One node that cannot be resolved is no reason to lose the pages after it.
        if is_flawed {
            self.had_errors = true;
            self.report(&head, &receipt, &page);
        }
        let more = match (self.args.paginate, self.prepared.graphql) {
            (false, _) => false,
            (true, true) => self.follow_cursor(&page)?,
            (true, false) => {
                let (first, ranges) = &mut self.search;
                let next = next?.or_else(|| ranges.advance(first)?.parse().ok());
                next.map(|url| self.prepared.url = url).is_some()
            }
        };
        if more {
            self.progress.count(&head.headers, self.args.split_search);
        }
        self.reached_end = !more;
        let exit = if self.had_errors {
            Exit::Failed
        } else {
            Exit::Done
        };
        Ok((!more).then_some(exit))
    }

    fn follow_cursor(&mut self, page: &[u8]) -> anyhow::Result<bool> {
        let query = self
            .prepared
            .json()
            .and_then(|document| document.get("query")?.as_str());
        let page = serde_json::from_slice(page).context("the answer cannot be read as JSON")?;
        match cursor::find(&page, query.unwrap_or_default())? {
            Cursor::After(cursor) => {
                ensure!(self.cursors.insert(cursor.clone()), cursor::GOES_IN_CIRCLES);
                self.prepared.set_cursor(cursor).map(|()| true)
            }
            Cursor::LastPage => Ok(false),
            Cursor::Absent => {
                let message = "there may be more pages: --paginate needs `pageInfo { hasNextPage endCursor }` in the query";
                self.session.console.warn("no_page_info", message);
                Ok(false)
            }
        }
    }

    /// Exit code 1 alone would invite the user to repeat a write that went through.
    fn after_success<T>(&self, result: anyhow::Result<T>) -> anyhow::Result<T> {
        match self.is_write {
            true => result.context("the write succeeded, but its answer was not printed"),
            false => result,
        }
    }

    fn fail(&self, head: &Parts, receipt: &Receipt, body: &[u8], printer: &mut Printer) -> Exit {
        // A closed stdout must not hide the failure.
        drop(printer.failure(head, body));
        self.report(head, receipt, body);
        Exit::Failed
    }

    fn report(&self, head: &Parts, receipt: &Receipt, body: &[u8]) {
        let name = head.status.canonical_reason().unwrap_or("Failed");
        let reason = error_message(&self.session.secrets.mask(body)).unwrap_or_else(|| name.into());
        let mut lines = vec![match head.status.is_success() && self.prepared.graphql {
            true => format!("GraphQL: {reason}"),
            false => format!("{reason} (HTTP {})", head.status.as_u16()),
        }];
        let unknown = self.is_write && receipt.outcome() != Outcome::Failed;
        if unknown {
            lines.push(
                "The write may have happened, in whole or in part: check before you repeat it."
                    .into(),
            );
        }
        lines.extend(receipt.hint().map(|hint| format!("hint: {hint}")));
        let outcome = if unknown { "unknown" } else { "failed" };
        let fields = json!({ "status": head.status.as_u16(), "outcome": outcome });
        self.session
            .console
            .error_with("failed", &lines.join("\n"), fields);
    }

    fn trace(&self, event: &str, lines: impl FnOnce() -> Vec<String>) {
        if !self.args.verbose {
            return;
        }
        let (console, text) = (&self.session.console, lines().join("\n"));
        match console.is_json() {
            true => console.info(event, &text),
            // Not `info`, which `--progress none` silences.
            false => console.write(&format!("{}\n", escape_controls(&text))),
        }
    }
}

/// The core judges only the start of a very large GraphQL answer, and `errors` may come last.
fn has_errors(graphql_answer: &[u8]) -> bool {
    #[derive(serde::Deserialize)]
    struct Answer {
        errors: Vec<serde::de::IgnoredAny>,
    }
    serde_json::from_slice::<Answer>(graphql_answer).is_ok_and(|answer| !answer.errors.is_empty())
}
