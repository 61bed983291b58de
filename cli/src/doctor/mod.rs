//! `ghpace doctor`: tries what ghpace assumes of GitHub and of this machine, by reading only.

mod clients;
mod github;
mod machine;
mod pull;
mod reader;

use serde_json::{Value, json};

pub use self::pull::PullRequest;
use self::reader::Reader;
use crate::session::GitHub;
use crate::settings::Options;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Each holds what to tell the user.
enum Verdict {
    Ok(String),
    Failed(String),
    /// It does not apply here, or needs something that another check found wanting.
    Skipped(String),
}

impl Verdict {
    fn parts(&self) -> (&'static str, &str) {
        match self {
            Self::Ok(message) => ("ok", message),
            Self::Failed(message) => ("failed", message),
            Self::Skipped(message) => ("skipped", message),
        }
    }
}

pub struct Report {
    api: String,
    checks: Vec<(&'static str, Verdict)>,
}

impl Report {
    pub async fn take(options: &Options, pull: Option<&PullRequest>) -> anyhow::Result<Self> {
        let github = GitHub::of(options)?;
        let remote = async {
            let reader = Reader::log_in(options, &github.api).await;
            let checks = github::check(&reader).await;
            (checks, pull::check(&reader, pull).await)
        };
        // The store is timed before the other programs are started, which would slow it.
        let local = async {
            let store = machine::store(options).await;
            let (gh, intercept) = tokio::join!(clients::gh(), clients::intercepted());
            [
                ("store", store),
                ("gh", gh),
                ("shim", machine::shim()),
                ("intercept", intercept),
            ]
        };
        let ((remote, probes), local) = tokio::join!(remote, local);
        let checks = remote.into_iter().chain(local).chain([("probes", probes)]);
        Ok(Self {
            api: github.api.to_string(),
            checks: checks.collect(),
        })
    }

    pub fn has_failed(&self) -> bool {
        (self.checks.iter()).any(|(_, verdict)| matches!(verdict, Verdict::Failed(_)))
    }

    pub fn text(&self) -> String {
        let lines = self.checks.iter().map(|(name, verdict)| {
            let (outcome, message) = verdict.parts();
            format!("{outcome:<8} {name:<10} {}\n", message.replace('\n', " "))
        });
        let lines = String::from_iter(lines);
        format!(
            "ghpace {VERSION} on {}, for {}\n{lines}",
            platform(),
            self.api
        )
    }

    pub fn json(&self) -> Value {
        let checks = self.checks.iter().map(|(name, verdict)| {
            let (outcome, message) = verdict.parts();
            json!({ "name": name, "outcome": outcome, "message": message })
        });
        json!({
            "version": VERSION,
            "platform": platform(),
            "api": self.api,
            "ok": !self.has_failed(),
            "checks": Value::from_iter(checks),
        })
    }
}

fn platform() -> String {
    format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH)
}
