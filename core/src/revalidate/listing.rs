//! From a connection's arguments to the REST list that holds all of its items.
//!
//! The whole list is probed, whichever page the query asks for. So order and cursors need no
//! counterpart in REST: it is enough to compare what the items are filtered and sorted by.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::document::{Arguments, MAX_NAME};
use super::fields::List;

#[derive(Debug, Default)]
pub(super) struct Listing {
    /// The list's parameters, each with `&` after it.
    pub(super) parameters: String,
    /// What is compared of each item, beside the fields that are selected.
    pub(super) paths: Vec<&'static str>,
    /// The REST list may have items that the connection lacks.
    pub(super) is_wider: bool,
    /// Only pull requests from a branch of this name count, in whichever fork.
    pub(super) branch: Option<String>,
    /// Those are not all in one list, and are probed one by one.
    pub(super) is_scattered: bool,
}

impl Listing {
    /// `None` if some argument has no counterpart.
    pub(super) fn of(list: List, arguments: &Arguments) -> Option<Self> {
        let mut listing = Self::default();
        let filters = arguments.get("filterBy").and_then(Value::as_object);
        let filters = filters
            .into_iter()
            .flatten()
            .filter(|(_, it)| !it.is_null());
        let mut states = None;
        for (name, value) in arguments.iter().chain(filters) {
            match (list, name.as_str()) {
                (_, "first" | "last" | "after" | "before") | (List::Issues, "filterBy") => {}
                (_, "orderBy") => listing.paths.push(match value["field"].as_str()? {
                    "CREATED_AT" => "created_at",
                    "UPDATED_AT" => "updated_at",
                    "NAME" => "name",
                    "COMMENTS" if list == List::Issues => "comments",
                    _ => return None,
                }),
                (List::Issues | List::Pulls, "states") if states.is_none() => states = Some(value),
                (List::Issues | List::Pulls, "labels") => listing.widen(&["labels"]),
                (List::Issues, "assignee") => listing.narrow_to_login("assignee", value)?,
                (List::Issues, "createdBy") => listing.narrow_to_login("creator", value)?,
                (List::Issues, "mentioned") => listing.narrow_to_login("mentioned", value)?,
                (List::Issues, "milestone" | "milestoneNumber") => listing.widen(&["milestone/id"]),
                (List::Issues, "since") => listing.widen(&["updated_at"]),
                (List::Pulls, "baseRefName") => listing.narrow("base", value.as_str()?),
                (List::Pulls, "headRefName") => listing.branch = Some(value.as_str()?.to_owned()),
                (List::Labels, "query") if value == "" => {}
                (List::Labels, "query") => listing.widen(&["name", "description"]),
                (List::Reviews, "states") => listing.widen(&["state"]),
                _ => return None,
            }
        }
        match list {
            List::Issues | List::Pulls => listing.choose_states(list, states, arguments)?,
            List::LatestReviews => listing.widen(&["state", "user/id"]),
            // REST also lists the runs that a later one has replaced.
            List::Checks => listing.widen(&["name", "context"]),
            List::Commits | List::Implied => listing.widen(&[]),
            _ => {}
        }
        Some(listing)
    }

    fn choose_states(
        &mut self,
        list: List,
        states: Option<&Value>,
        arguments: &Arguments,
    ) -> Option<()> {
        let has = |state: &str| match states {
            Some(Value::Array(states)) => states.is_empty() || states.iter().any(|it| it == state),
            Some(only) => only == state,
            None => true,
        };
        let (closed, merged) = (has("CLOSED"), list == List::Pulls && has("MERGED"));
        let state = match (has("OPEN"), closed || merged) {
            (true, false) => "open",
            (false, true) => "closed",
            _ => "all",
        };
        let is_partly_closed = list == List::Pulls && closed != merged;
        if is_partly_closed {
            self.widen(&["state", "merged_at"]);
        }
        if let Some(branch) = &self.branch {
            // Only without other filters is a pull request from the branch either known or new.
            let is_plain =
                |name: &String| matches!(&**name, "headRefName" | "states" | "first" | "orderBy");
            let by_age = arguments
                .get("orderBy")
                .is_none_or(|it| it["field"] == "CREATED_AT");
            let is_whole =
                state == "all" && !is_partly_closed && by_age && arguments.keys().all(is_plain);
            self.is_scattered = state != "open";
            if branch.is_empty() || (self.is_scattered && !is_whole) {
                return None;
            }
            self.widen(&["head/ref"]);
        }
        // With the oldest first, a new item changes only the last page.
        self.parameters += &format!("state={state}&sort=created&direction=asc&");
        Some(())
    }

    fn widen(&mut self, paths: &[&'static str]) {
        self.paths.extend(paths);
        self.is_wider = true;
    }

    fn narrow(&mut self, parameter: &str, value: &str) {
        let value = utf8_percent_encode(value, NON_ALPHANUMERIC);
        self.parameters += &format!("{parameter}={value}&");
    }

    /// REST gives `none` and `*` meanings of their own, and spells a bot's login another way.
    fn narrow_to_login(&mut self, parameter: &str, value: &Value) -> Option<()> {
        let login = value.as_str().filter(|it| is_name(it) && *it != "none")?;
        self.narrow(parameter, login);
        Some(())
    }
}

/// Whether a login, a repository's name or a commit's id can stand in a path as it is.
pub(crate) fn is_name(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    text.len() <= MAX_NAME && text.bytes().all(is_plain) && !text.trim_matches('.').is_empty()
}
