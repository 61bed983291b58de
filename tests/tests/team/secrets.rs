//! Searches everything that a relay gives out or keeps for every secret that it handled.

use std::fs;

use ghpace::sandbox::Action;
use serde_json::json;

use crate::rig::{APP, APP_KEY, GitHub, HOOK_SECRET, POOL, identities};

#[test]
fn no_secret_is_in_a_response_a_log_a_metric_or_the_store() {
    let github = GitHub::new();
    let relay = github.relay_of(
        &(identities(&["ONE", "TWO"]) + APP),
        "--store team.sqlite --cache 1h --retries 0",
    );
    let token = relay.login("alice");
    let mut seen =
        relay.try_login("mallory").text() + &relay.deliver_signed("wrong", "push", "{}").text();
    let mut get = |target: &str, status| seen += &relay.get(&token, target).is(status).text();
    let clone_token = json!({ "temp_clone_token": "clone-token" });
    github.model().set("/repos/acme/web", clone_token);
    get("/repos/acme/web", 200);
    github.model().set_private("acme/vault", true);
    get("/repos/acme/vault", 424);
    get(&format!("/repos/acme/web/pulls?access_token={token}"), 424);
    get(&format!("/repos/acme/web/contents/{token}"), 424);

    // A GitHub that repeats the credential, in an answer and in an error.
    github.model().intercept(|request| {
        let credential = request
            .headers()
            .get("authorization")
            .map_or("", |value| value.to_str().unwrap());
        match request
            .uri()
            .path()
            .rsplit_once("/pulls/")
            .map(|(_, status)| status.parse())
        {
            Some(Ok(status @ 200..)) => Action::json(
                status,
                &[("link", credential)],
                &json!({ "message": credential }),
            ),
            _ => Action::Serve,
        }
    });
    for dies in [Some(POOL[0].1), Some(POOL[1].1), None] {
        get("/repos/acme/web/pulls/200", 424);
        get("/repos/acme/web/pulls/500", 424);
        dies.inspect(|token| github.model().revoke(token));
    }
    get("/repos/acme/web/pulls/1", 200);
    get("/_ghpace/status", 200);
    get("/_ghpace/metrics", 200);
    seen += &relay
        .operator
        .run(["team", "callers", "--store", "team.sqlite"])
        .exits(0)
        .stdout;

    let sent = github.log().into_iter().filter_map(|request| {
        Some(
            request
                .headers
                .get("authorization")?
                .to_str()
                .ok()?
                .replace("Bearer ", ""),
        )
    });
    let mut secrets = Vec::from_iter(sent);
    for kind in ["alice.", "mallory.", "bot1.", "bot2.", "eyJ", "ghs_"] {
        assert!(
            secrets.iter().any(|secret| secret.starts_with(kind)),
            "no {kind} was used"
        );
    }
    assert!(!secrets.contains(&token));
    secrets.extend(
        [
            &token,
            HOOK_SECRET,
            APP_KEY.lines().nth(3).unwrap(),
            "clone-token",
        ]
        .map(String::from),
    );

    let mut places = vec![("responses".to_owned(), seen)];
    for entry in fs::read_dir(relay.operator.home())
        .unwrap()
        .map(Result::unwrap)
        .filter(|entry| entry.file_name() != "app.pem")
    {
        places.push((
            entry.file_name().into_string().unwrap(),
            String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).into(),
        ));
    }
    assert!(
        places
            .iter()
            .any(|(name, text)| name.starts_with("team.sqlite") && text.contains("acme/web"))
    );
    for (name, text) in &places {
        assert_eq!(
            secrets.iter().find(|secret| text.contains(*secret)),
            None,
            "in {name}"
        );
    }
}
