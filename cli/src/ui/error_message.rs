//! The reason that GitHub gives in the body of an error.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

const MAX_REASONS: usize = 5;
/// Parsed, JSON can take forty times its length, so a longer list of errors is not read.
const MAX_ERRORS: usize = 1 << 20;

/// The `message` and the first few `errors` of a REST or GraphQL body, if it has either.
pub fn error_message(body: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Body<'a> {
        message: Option<String>,
        #[serde(borrow)]
        errors: Option<&'a RawValue>,
    }
    let Body { message, errors } = serde_json::from_slice(body).ok()?;
    let errors = errors
        .map(RawValue::get)
        .filter(|errors| errors.len() <= MAX_ERRORS);
    let mut reasons: Vec<_> = match errors.and_then(|errors| errors.parse().ok()) {
        Some(Value::Array(errors)) => errors.iter().filter_map(reason).collect(),
        single => single.iter().filter_map(reason).collect(),
    };
    reasons.dedup();
    if reasons.len() > MAX_REASONS {
        let more = format!("and {} more", reasons.len() - MAX_REASONS);
        reasons.splice(MAX_REASONS.., [more]);
    }
    let reasons = (!reasons.is_empty()).then(|| reasons.join("; "));
    message
        .into_iter()
        .chain(reasons)
        .reduce(|message, reasons| format!("{message}: {reasons}"))
}

fn reason(error: &Value) -> Option<String> {
    let member = |name| error.get(name).and_then(Value::as_str);
    match (error.as_str().or(member("message")), member("field")) {
        (Some(message), _) => Some(message.to_owned()),
        (None, Some(field)) => Some(format!("{field} {}", member("code")?)),
        (None, None) => member("code").map(str::to_owned),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_of_error_gives_its_reasons() {
        let countless = format!(
            r#"{{"message":"No","errors":[{}"a"]}}"#,
            "0,".repeat(MAX_ERRORS)
        );
        for (body, expected) in [
            (r#"{"message":"Not Found"}"#, Some("Not Found")),
            ("<html>", None),
            (r#"{"data":null}"#, None),
            (
                r#"{"message":"Invalid","errors":[{"field":"name","code":"already_exists"},"too long",7,{"code":"custom"}]}"#,
                Some("Invalid: name already_exists; too long; custom"),
            ),
            (r#"{"errors":"too long"}"#, Some("too long")),
            (
                r#"{"errors":[{"message":"a"},"a","b","c","d","e","f","g"]}"#,
                Some("a; b; c; d; e; and 2 more"),
            ),
            (&countless, Some("No")),
        ] {
            assert_eq!(error_message(body.as_bytes()).as_deref(), expected);
        }
    }
}
