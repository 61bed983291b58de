//! What may be shown of a token, and where one is looked for.

use ghpace_core::*;

use crate::harness::*;

#[test]
fn a_token_is_recognised_in_text_unless_it_is_too_short_to_be_real() {
    let appears =
        |secret, text: &str| unstable::reveals(text.as_bytes(), &Token::new(secret).unwrap());
    assert!(appears("0123456789abcdef", "x=0123456789abcdef&y"));
    assert!(!appears("0123456789abcdef", "x=0123456789abcde&y"));
    assert!(!appears("test", "a test"));
}

#[test]
fn an_account_is_shown_as_a_short_hash() {
    let shown = Account::named("ann").to_string();
    assert_eq!(hex::decode(&shown).unwrap().len(), 4);
    assert_ne!(shown, Account::named("bob").to_string());
    assert_eq!(Account::ANONYMOUS.to_string(), "anonymous");
}

#[test]
fn a_runners_token_is_not_taken_for_another_server() {
    let on_github_com = |name: &str| match name {
        "GITHUB_ACTIONS" => Some("true".into()),
        "GITHUB_API_URL" => Some("https://api.github.com".into()),
        "GITHUB_TOKEN" => Some("for-github.com".into()),
        _ => None,
    };
    let server = "https://git.example/api/v3".parse().unwrap();
    assert!(
        Token::discover(&server, on_github_com, |_| None)
            .unwrap()
            .is_none()
    );
}

#[test]
fn a_calls_own_token_replaces_the_requests_and_has_budgets_of_its_own() {
    let mut harness = Harness::new(Config::default());
    let token = Token::new("pooled")
        .unwrap()
        .with_account(Account::named("bot"));
    harness.script([reply(200).budget(5000, 4000, 3600)]);
    let options = CallOptions::new().token(token);
    harness.call(get("/user").options(options)).unwrap();
    assert_eq!(harness.last_header("authorization"), Some("Bearer pooled"));
    let status = harness.pacer.status(harness.now);
    let is_known = |name, resource| status.budget(Account::named(name), resource).is_some();
    assert!(is_known("bot", "core") && !is_known("bot", "search") && !is_known("ann", "core"));
}
