//! Where a line with `paginate` has got to.

use std::collections::HashSet;

use anyhow::{Context, ensure};
use bytes::Bytes;
use ghpace_core::unstable::endpoint_of;
use ghpace_core::{ApiUrl, Pager};
use http::{Response, Uri};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::paging::cursor::{self, Cursor};
use crate::paging::{DateRanges, SearchPage};

/// What a journal keeps with each page, to go on from there.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Position {
    /// How many pages have been delivered.
    pub pages: u64,
    /// Without the API's host, which for a rehearsal is another each time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    next: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cursor: Option<String>,
    #[serde(default)]
    ranges: DateRanges,
    /// A GraphQL page had errors beside its data.
    #[serde(default)]
    pub had_errors: bool,
}

pub struct Pages {
    pub position: Position,
    api: ApiUrl,
    pager: Pager,
    cursors: HashSet<String>,
}

pub enum Turn {
    Last,
    More,
    /// The page is not part of the result. Another is to be asked for in its place.
    Replaced,
}

impl Pages {
    pub fn new(api: &ApiUrl, position: Position) -> Self {
        Self {
            position,
            api: api.clone(),
            pager: Pager::new(api),
            cursors: HashSet::new(),
        }
    }

    /// The URL and the body that ask for the next page of a line that has these.
    pub fn request(&self, uri: &Uri, body: &Bytes) -> anyhow::Result<(Uri, Bytes)> {
        if let Some(cursor) = &self.position.cursor {
            let mut document: Map<_, _> = serde_json::from_slice(body)?;
            let variables = document.entry("variables").or_insert(Value::Null);
            ensure!(
                variables.is_null() || variables.is_object(),
                "`variables` is not an object"
            );
            variables["endCursor"] = cursor.as_str().into();
            return Ok((uri.clone(), Value::Object(document).to_string().into()));
        }
        let uri = match &self.position.next {
            Some(next) => self.api.resolve(next)?,
            None if body.is_empty() => with_full_pages(uri)?,
            None => uri.clone(),
        };
        Ok((uri, body.clone()))
    }

    /// Moves on from `page`, which answered `asked`. `uri` and `body` are the line's own.
    pub fn turn(
        &mut self,
        (uri, body): (&Uri, &[u8]),
        asked: &Uri,
        page: &Response<Bytes>,
    ) -> anyhow::Result<Turn> {
        if !body.is_empty() {
            return self.follow_cursor(body, page.body());
        }
        let (first, ranges) = (with_full_pages(uri)?, &mut self.position.ranges);
        let (next, turn) = match ranges.judge(&first, asked, page.body(), Timestamp::now()) {
            SearchPage::Replace(url) => (Some(url), Turn::Replaced),
            SearchPage::Keep => {
                let next = self.pager.next(page)?.map(|uri| uri.to_string());
                (next.or_else(|| ranges.advance(&first)), Turn::More)
            }
        };
        let Some(next) = next.map(Uri::try_from).transpose()? else {
            return Ok(Turn::Last);
        };
        let path = endpoint_of(&self.api, next.path());
        self.position.next = Some(format!("{path}?{}", next.query().unwrap_or_default()));
        Ok(turn)
    }

    fn follow_cursor(&mut self, request: &[u8], page: &[u8]) -> anyhow::Result<Turn> {
        let request: Value = serde_json::from_slice(request)?;
        let page = serde_json::from_slice(page).context("the answer cannot be read as JSON")?;
        match cursor::find(&page, request["query"].as_str().unwrap_or_default())? {
            Cursor::After(cursor) => {
                ensure!(self.cursors.insert(cursor.clone()), cursor::GOES_IN_CIRCLES);
                self.position.cursor = Some(cursor);
                Ok(Turn::More)
            }
            Cursor::LastPage | Cursor::Absent => Ok(Turn::Last),
        }
    }
}

fn with_full_pages(uri: &Uri) -> anyhow::Result<Uri> {
    let query = uri.query().unwrap_or_default();
    let suffix = match uri.query() {
        _ if query.split('&').any(|pair| pair.starts_with("per_page=")) => "",
        Some(_) => "&per_page=100",
        None => "?per_page=100",
    };
    Ok(format!("{uri}{suffix}").parse()?)
}
