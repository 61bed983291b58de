use std::collections::HashSet;
use std::path::Path;
use std::time::Instant;

use fastrand::Rng;
use ghpace_tokio::ApiUrl;
use serde_json::{Value, json};

use super::machine::MAX_REDIRECTS;
use super::*;
use crate::team::file::TeamFile;
use crate::team::token_free::FileHosts;
use crate::team::visibility::findings::{self, Findings};
use crate::team::visibility::tests::{MAX_AGE, answer, repository};
use crate::team_protocol::path::RepoKey;

const RUNS: &str = "/repos/acme/web/actions/runs";

/// One repository, which changes and may turn private or public between any two requests.
struct GitHub {
    rng: Rng,
    is_private: bool,
    version: u64,
    /// The last version that the public could see.
    published: u64,
}

impl GitHub {
    fn change(&mut self) {
        self.is_private ^= self.rng.u8(..6) == 0;
        self.version += self.rng.u64(..2);
        if !self.is_private {
            self.published = self.version;
        }
    }

    fn prove(
        &mut self,
        findings: &mut Findings,
        key: &RepoKey,
        proof: Proof,
        now: Instant,
    ) -> Result<PublicRepo, Denial> {
        let mut command = findings.begin(key, proof, now, |_| true);
        if let findings::Command::Ask(inquiry) = command {
            self.change();
            let visibility = if self.is_private { "private" } else { "public" };
            command = findings.on_answer(inquiry, &repository(1, "acme/web", visibility), |_| true);
        }
        match command {
            findings::Command::Done(result) => result,
            _ => Err(Denial::not_public()),
        }
    }

    /// The answer, and whether it is live. Any origin may give an old one from the cache.
    fn fetch(&mut self, origin: &Origin) -> Option<(BufferedResponse, bool)> {
        self.change();
        let body = |version| json!({ "version": version, "permissions": {} });
        Some(match (origin, self.rng.u8(..8)) {
            (_, 0) => return None,
            (_, 1 | 2) => (answer(301, &json!(RUNS)), true),
            (Origin::Cache, _) | (_, 3) => {
                (answer(200, &body(self.rng.u64(..=self.version))), false)
            }
            (Origin::Anonymous, _) if self.is_private => (answer(404, &json!({})), true),
            _ => (answer(200, &body(self.version)), true),
        })
    }
}

#[test]
fn nothing_is_served_that_the_public_could_not_have_seen() {
    let text = "org = 'a'\nidentity = [{ name = 'a', owners = ['a'], token_env = 'A' }]";
    let (api, now) = (ApiUrl::default(), Instant::now());
    let hosts = FileHosts::new(&api, &TeamFile::parse(text, Path::new("")).unwrap());
    let (head, ()) = Request::get(RUNS).body(()).unwrap().into_parts();
    let (mut served, mut withheld) = (0, 0);
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut github = GitHub {
            rng: rng.fork(),
            is_private: false,
            version: 0,
            published: 0,
        };
        let (mut findings, mut proven) = (Findings::new(api.clone(), MAX_AGE), HashSet::new());
        for second in 0..30 {
            let now = now + Duration::from_secs(20 * second);
            let (mut roster, is_closed) = (Roster::default(), rng.u8(..10) == 0);
            roster.set_closed(&[RepoKey::Id(1)], is_closed.then_some(0));
            let wants_newest = rng.u8(..4) == 0;
            let mut machine = ReadMachine {
                read: AllowedRead::of(&api, &head).unwrap(),
                api: &api,
                hosts: &hosts,
                roster: &roster,
                ttl: MAX_AGE,
                requested_max_age: wants_newest.then_some(Duration::ZERO),
                redirects: 0,
            };
            let mut command = Ok(Command::Prove(Proof::Recent));
            while let Ok(next) = command {
                command = match next {
                    Command::Prove(proof) => github
                        .prove(&mut findings, &machine.read.repo, proof, now)
                        .and_then(|repo| machine.on_proof(repo)),
                    Command::Fetch(repo, origin) => {
                        assert!(
                            !is_closed && machine.redirects <= MAX_REDIRECTS,
                            "seed {seed}"
                        );
                        assert!(!wants_newest || origin == Origin::Pool, "seed {seed}");
                        match github.fetch(&origin) {
                            Some((answer, is_live)) => {
                                machine.on_answer(repo, &origin, answer, is_live)
                            }
                            None => machine.on_no_answer(repo, &origin),
                        }
                    }
                    Command::Serve(it) => {
                        let proof = Proof::StillPublic(it.repo.id);
                        if it.needs_new_proof
                            && !proven.contains(&it.digest)
                            && github
                                .prove(&mut findings, &it.repo.name, proof, now)
                                .is_err()
                        {
                            withheld += 1;
                            break;
                        }
                        proven.insert(it.digest);
                        served += 1;
                        let body: Value = serde_json::from_slice(&it.answer.body).unwrap();
                        assert!(
                            body["version"].as_u64().unwrap() <= github.published,
                            "seed {seed}"
                        );
                        assert_eq!(body.get("permissions"), None);
                        break;
                    }
                };
            }
        }
    }
    assert!(served > 1000 && withheld > 100, "{served}, {withheld}");
}
