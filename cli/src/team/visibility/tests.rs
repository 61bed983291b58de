use std::time::Duration;

use fastrand::Rng;
use http::Response;
use serde_json::{Value, json};

use super::findings::Findings;
use super::*;
use crate::team_protocol::BufferedResponse;

pub const MAX_AGE: Duration = Duration::from_secs(60);

/// A redirect leads to `body`, which is then a string.
pub fn answer(status: u16, body: &Value) -> BufferedResponse {
    let response = Response::builder()
        .status(status)
        .header("location", body.as_str().unwrap_or_default());
    let (head, body) = response.body(body.to_string().into()).unwrap().into_parts();
    BufferedResponse { head, body }
}

pub fn repository(id: u64, full_name: &str, visibility: &str) -> BufferedResponse {
    let private = visibility == "private";
    answer(
        200,
        &json!({ "id": id, "full_name": full_name, "private": private, "visibility": visibility }),
    )
}

#[test]
fn whatever_order_answers_come_in_a_proof_rests_on_the_newest_and_is_recent() {
    let (key, serves) = (RepoKey::named("acme", "web").unwrap(), |it: &str| {
        it == "acme"
    });
    let mut reused = 0;
    for seed in 0..300 {
        let (mut rng, mut now) = (Rng::with_seed(seed), Instant::now());
        let mut findings = Findings::new(Default::default(), MAX_AGE);
        // The latest inquiry that has had a clear answer: when it began, and whether that was "public".
        let (mut newest, mut open) = (None::<(Instant, bool)>, Vec::new());
        for _ in 0..60 {
            now += Duration::from_secs(rng.u64(1..20));
            let proof = [Proof::Recent, Proof::Fresh, Proof::StillPublic(1)][rng.usize(..3)];
            match findings.begin(&key, proof, now, serves) {
                Command::Ask(inquiry) => open.push((inquiry, proof, now, 0)),
                command => {
                    let (asked, is_public) = newest.unwrap();
                    assert!(
                        proof == Proof::Recent && now < asked + MAX_AGE,
                        "seed {seed}"
                    );
                    assert!(
                        is_public || !matches!(command, Command::Done(Ok(_))),
                        "seed {seed}"
                    );
                    reused += 1;
                }
            }
            while !open.is_empty() && rng.bool() {
                let (inquiry, proof, began, redirects) = open.swap_remove(rng.usize(..open.len()));
                let id = rng.u64(1..=2);
                let (given, is_public) = match rng.u8(..12) {
                    0 => (repository(id, "acme/web", "private"), Some(false)),
                    1 => (repository(id, "acme/web", "internal"), Some(false)),
                    2 => (repository(id, "other/web", "public"), Some(false)),
                    3 => (answer(404, &json!({})), Some(false)),
                    4 => (
                        answer(301, &json!("https://example.com/repositories/1")),
                        Some(false),
                    ),
                    5 | 6 => (answer(301, &json!("/repositories/1")), None),
                    7 => (answer(502, &json!({})), None),
                    _ => (repository(id, "acme/web", "public"), Some(true)),
                };
                newest = newest.max(is_public.map(|is_public| (began, is_public)));
                let is_replaced = proof == Proof::StillPublic(1) && id != 1;
                let is_proven = is_public.map(|is_public| is_public && !is_replaced);
                match findings.on_answer(inquiry, &given, serves) {
                    Command::Ask(inquiry) => {
                        assert_eq!((is_proven, redirects), (None, 0), "seed {seed}");
                        open.push((inquiry, proof, began, 1));
                    }
                    Command::InvalidateAndDeny(_) => {
                        assert_eq!(is_proven, Some(false), "seed {seed}")
                    }
                    Command::Done(result) => {
                        assert_eq!(is_proven, result.ok().map(|_| true), "seed {seed}")
                    }
                }
            }
        }
    }
    assert!(reused > 300);
}
