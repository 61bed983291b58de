//! What goes to stdout, and in what form.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};

use anyhow::Context;
use http::header::CONTENT_TYPE;
use http::response::Parts;

use super::buffer::{MAX_BUFFERED, too_large};
use super::jq::{self, Jq};
use super::merge::Merge;
use super::output::{AS_IS, Output, Sanitizer};
use super::request::is_json;
use super::template::Template;

/// How to print the answers. `ghpace api --help` describes each field.
pub struct OutputOptions {
    pub slurp: bool,
    pub jq: Option<String>,
    pub template: Option<String>,
    pub silent: bool,
    pub include: bool,
    pub allow_escape_sequences: bool,
}

pub(super) struct Printer {
    output: Output<BufWriter<Stdout>>,
    terminal: bool,
    sanitize: Sanitizer,
    form: Form,
    include: bool,
    merge: Option<Merge>,
    /// With `--slurp`, a filter runs once, on all the pages.
    slurped: Option<Vec<u8>>,
    pages: usize,
}

enum Form {
    Raw,
    Silent,
    Jq(Jq),
    Template(Box<Template>),
}

impl Printer {
    /// Fails on a bad `--jq` or `--template`.
    pub(super) fn new(args: &OutputOptions, paginate: bool) -> anyhow::Result<Self> {
        let terminal = io::stdout().is_terminal();
        let form = match (&args.jq, &args.template) {
            (Some(code), _) if !code.trim().is_empty() => Form::Jq(Jq::compile(code)?),
            (_, Some(source)) => Form::Template(Template::compile(source, terminal)?.into()),
            _ if args.silent => Form::Silent,
            _ => Form::Raw,
        };
        let filtered = matches!(form, Form::Jq(_) | Form::Template(_));
        let merged = args.slurp || (paginate && !args.include && !filtered);
        let sanitize: Sanitizer = match terminal && !args.allow_escape_sequences {
            true => crate::ui::escape_controls,
            false => AS_IS,
        };
        // A template's own colours must pass, so what it reads is cleaned instead.
        let on_screen = args.template.as_ref().map_or(sanitize, |_| AS_IS);
        Ok(Self {
            output: Output::new(BufWriter::new(io::stdout()), terminal.then_some(on_screen)),
            terminal,
            sanitize,
            form,
            include: args.include,
            merge: merged.then(|| Merge::new(args.slurp, terminal)),
            slurped: (args.slurp && filtered).then(Vec::new),
            pages: 0,
        })
    }

    pub(super) fn head(&mut self, head: &Parts) -> io::Result<()> {
        if !self.include {
            return Ok(());
        }
        if self.pages > 0 {
            writeln!(self.output)?;
        }
        writeln!(self.output, "{:?} {}", head.version, head.status)?;
        for (name, value) in super::verbose::sorted(&head.headers) {
            write!(self.output, "{name}: {}\r\n", (self.sanitize)(&value))?;
        }
        self.output.write_all(b"\r\n")
    }

    /// Whether this answer's body can be printed without holding it.
    pub(super) fn streams(&self, head: &Parts) -> bool {
        let json = head.headers.get(CONTENT_TYPE).is_some_and(is_json);
        match self.form {
            Form::Raw => !(self.terminal && json),
            Form::Silent => true,
            Form::Jq(_) | Form::Template(_) => false,
        }
    }

    pub(super) fn chunk(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self.form {
            Form::Silent => Ok(()),
            _ => self
                .output
                .write_all(bytes)
                .and_then(|()| self.output.flush()),
        }
    }

    /// Prints a whole body, whether it is one of many or alone.
    pub(super) fn page(&mut self, body: &[u8]) -> anyhow::Result<()> {
        self.pages += 1;
        if body.is_empty() || matches!(self.form, Form::Silent) {
            return Ok(());
        }
        let raw = matches!(self.form, Form::Raw);
        let indented = if raw { self.indented(body) } else { None };
        let body = indented.as_deref().unwrap_or(body);
        match &mut self.merge {
            Some(merge) => {
                parse(body)?;
                match &mut self.slurped {
                    Some(slurped) if slurped.len() + body.len() > MAX_BUFFERED => {
                        return Err(too_large());
                    }
                    Some(slurped) => merge.page(body, slurped)?,
                    None => merge.page(body, &mut self.output)?,
                }
            }
            None => self.filter(body)?,
        }
        Ok(self.output.flush()?)
    }

    /// Prints the body of a failure, unfiltered, unless it would get mixed up with earlier pages.
    pub(super) fn failure(&mut self, head: &Parts, body: &[u8]) -> anyhow::Result<()> {
        match self.form {
            Form::Silent => Ok(()),
            // A GraphQL page may hold data beside its errors.
            Form::Raw if head.status.is_success() && self.merge.is_some() => self.page(body),
            _ if self.pages > 0 && !self.include => Ok(()),
            _ => {
                let indented = self.indented(body);
                let body = indented.as_deref().unwrap_or(body);
                match self.terminal {
                    true => {
                        self.chunk((self.sanitize)(&String::from_utf8_lossy(body)).as_bytes())?
                    }
                    false => self.chunk(body)?,
                }
                // On a terminal, the message on stderr comes next and needs a line of its own.
                Ok(self.output.finish()?)
            }
        }
    }

    /// Closes what is open. Slurped pages are filtered only if `complete`: a part would mislead.
    pub(super) fn finish(mut self, complete: bool) -> anyhow::Result<()> {
        let mut filtered = Ok(());
        match (self.merge.take(), self.slurped.take()) {
            (Some(mut merge), None) => merge.finish(&mut self.output)?,
            (Some(mut merge), Some(mut slurped)) if complete && !slurped.is_empty() => {
                merge.finish(&mut slurped)?;
                filtered = self.filter(&slurped);
            }
            _ => {}
        }
        if let Form::Template(template) = &self.form {
            self.output.write_all(template.finish().as_bytes())?;
        }
        self.output.finish()?;
        filtered
    }

    fn filter(&mut self, body: &[u8]) -> anyhow::Result<()> {
        match &self.form {
            Form::Jq(jq) => {
                parse(body)?;
                jq.run(body, self.terminal, &mut self.output)
            }
            Form::Template(template) => {
                let text = template.render(&parse(body)?, self.sanitize)?;
                Ok(self.output.write_all(text.as_bytes())?)
            }
            Form::Raw | Form::Silent => Ok(self.output.write_all(body)?),
        }
    }

    /// JSON laid out for reading, on a terminal. jaq does it because it keeps numbers as written.
    fn indented(&self, body: &[u8]) -> Option<Vec<u8>> {
        if !self.terminal || parse(body).is_err() {
            return None;
        }
        let value = jaq_json::read::parse_single(body).ok()?;
        let mut text = Vec::new();
        jaq_json::write::write(&mut text, &jq::layout(true), 0, &value).ok()?;
        Some(text)
    }
}

/// Also checks a body for jaq, whose parser takes more than JSON and has no limit on nesting.
fn parse(body: &[u8]) -> anyhow::Result<serde_json::Value> {
    serde_json::from_slice(body).context("the answer cannot be read as JSON")
}
