//! Finds the cursor of the next page in a GraphQL answer.

use std::collections::VecDeque;

use anyhow::{Context, ensure};
use serde_json::Value;

pub const GOES_IN_CIRCLES: &str =
    "`endCursor` leads back to an earlier page: does the query pass `after: $endCursor`?";

#[derive(Debug, PartialEq)]
pub enum Cursor {
    After(String),
    LastPage,
    /// The query does not ask for `pageInfo { hasNextPage }`.
    Absent,
}

/// Whether an answer says if there are more pages.
pub fn is_in(page: &[u8]) -> bool {
    serde_json::from_slice(page).is_ok_and(|page| !matches!(find(&page, ""), Ok(Cursor::Absent)))
}

/// Reads the outermost `pageInfo`: those below it belong to the connections of single items.
pub fn find(page: &Value, query: &str) -> anyhow::Result<Cursor> {
    let mut queue: VecDeque<_> = page.get("data").into_iter().collect();
    while let Some(value) = queue.pop_front() {
        match (value.pointer("/pageInfo/hasNextPage"), value) {
            (Some(Value::Bool(false)), _) => return Ok(Cursor::LastPage),
            (Some(Value::Bool(true)), _) => {
                ensure!(
                    query.contains("$endCursor"),
                    "there are more pages: to reach them, the query must declare \
                     `$endCursor: String` and pass it as `after: $endCursor`"
                );
                let cursor = value.pointer("/pageInfo/endCursor").and_then(Value::as_str);
                let cursor =
                    cursor.context("there are more pages, but `pageInfo` has no `endCursor`")?;
                return Ok(Cursor::After(cursor.to_owned()));
            }
            (_, Value::Object(members)) => queue.extend(members.values()),
            (_, Value::Array(items)) => queue.extend(items),
            _ => {}
        }
    }
    Ok(Cursor::Absent)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const QUERY: &str = "query($endCursor: String) { … }";

    fn connection(more: bool, cursor: Value) -> Value {
        let inner = json!({"pageInfo": {"hasNextPage": true, "endCursor": "inner"}});
        json!({"data": {"issues": {
            "nodes": [{"labels": inner}],
            "pageInfo": {"hasNextPage": more, "endCursor": cursor},
        }}})
    }

    #[test]
    fn the_outer_connection_decides_though_an_inner_one_comes_first() {
        assert_eq!(
            find(&connection(true, json!("c")), QUERY).unwrap(),
            Cursor::After("c".into())
        );
        assert_eq!(
            find(&connection(false, json!("c")), QUERY).unwrap(),
            Cursor::LastPage
        );
        assert_eq!(
            find(&json!({"data": {"a": []}}), QUERY).unwrap(),
            Cursor::Absent
        );
    }

    #[test]
    fn pages_that_cannot_be_reached_are_an_error() {
        let error = |page, query| find(&page, query).unwrap_err().to_string();
        assert!(error(connection(true, json!("c")), "{ … }").contains("after: $endCursor"));
        assert!(error(connection(true, Value::Null), QUERY).contains("no `endCursor`"));
    }
}
