//! Runs each client that is installed under `exec --intercept --sandbox`, to see whether it is caught.

use std::env;
use std::ffi::OsStr;
use std::process::Stdio;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::Value;
use tokio::process::Command;
use tokio::time::timeout;

use super::Verdict;
use crate::exec::gh;
use crate::settings::APP_KEY_VARIABLE;

/// The name is reserved, so a client that gets past the relay reaches nobody.
const API: &str = "https://ghpace.invalid/api/v3";
const TIMEOUT: Duration = Duration::from_secs(30);
/// A shell's code for a program that is not there.
const ABSENT: i32 = 127;

/// Each is given a URL as its last argument, and prints the answer.
const CLIENTS: [(&str, &[&str]); 5] = [
    ("curl", &["curl", "--silent", "--max-time", "20"]),
    (
        "Node",
        &[
            "node",
            "-e",
            "fetch(process.argv[1]).then((it) => it.text()).then(console.log)",
        ],
    ),
    (
        "Python's urllib",
        &["python3", "-c", PYTHON, "urllib.request"],
    ),
    (
        "requests and PyGithub",
        &["python3", "-c", PYTHON, "requests"],
    ),
    ("httpx", &["python3", "-c", PYTHON, "httpx"]),
];
const PYTHON: &str = "\
import importlib, sys
try: client = importlib.import_module(sys.argv[1])
except ImportError: sys.exit(127)
print(client.urlopen(sys.argv[2]).read() if hasattr(client, 'urlopen') else client.get(sys.argv[2]).text)";

enum Trial {
    Caught,
    Absent,
    Missed(String),
}

pub async fn gh() -> Verdict {
    let Some(gh) = gh::find() else {
        return Verdict::Skipped("it is not on the PATH".into());
    };
    let mut command = Command::new(&gh);
    command
        .arg("--version")
        .env_remove(APP_KEY_VARIABLE)
        .kill_on_drop(true);
    let printed = timeout(TIMEOUT, command.output())
        .await
        .ok()
        .and_then(Result::ok);
    let printed = printed.map(|it| it.stdout).unwrap_or_default();
    let printed = String::from_utf8_lossy(&printed);
    let version = printed
        .strip_prefix("gh version ")
        .and_then(|it| it.split_whitespace().next());
    let name = format!(
        "{} ({})",
        gh.display(),
        version.unwrap_or("of no known version")
    );
    if !cfg!(unix) {
        return Verdict::Skipped(format!("{name} cannot be relayed on Windows"));
    }
    match try_client(&[gh.as_os_str(), "api".as_ref()]).await {
        Trial::Caught => Verdict::Ok(format!("{name} goes through the relay")),
        Trial::Absent => Verdict::Failed(format!("{name} cannot be run")),
        Trial::Missed(why) => {
            Verdict::Failed(format!("{name} does not go through the relay: {why}"))
        }
    }
}

pub async fn intercepted() -> Verdict {
    let trials = join_all(CLIENTS.map(|(_, words)| try_client(words))).await;
    let (mut caught, mut missed) = (Vec::new(), Vec::new());
    for ((name, _), trial) in CLIENTS.into_iter().zip(trials) {
        match trial {
            Trial::Caught => caught.push(name),
            Trial::Missed(why) => missed.push(format!("misses {name}: {why}")),
            Trial::Absent => {}
        }
    }
    let caught = (!caught.is_empty()).then(|| format!("catches {}", caught.join(", ")));
    match (caught, missed.is_empty()) {
        (None, true) => Verdict::Skipped("curl, Node and Python are not on the PATH".into()),
        (Some(caught), true) => Verdict::Ok(caught),
        (caught, false) => {
            Verdict::Failed(Vec::from_iter(missed.into_iter().chain(caught)).join("; "))
        }
    }
}

async fn try_client(words: &[impl AsRef<OsStr>]) -> Trial {
    let run = async {
        // The user's options for ghpace could fail the trial, and a file of theirs stand in for a module.
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("empty.toml"), "")?;
        let mut command = Command::new(env::current_exe()?);
        for (name, _) in
            env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"GHPACE_"))
        {
            command.env_remove(name);
        }
        command
            .args("exec --sandbox --intercept --config empty.toml --progress json".split(' '))
            .args(["--api-url", API, "--"])
            .args(words)
            .arg(format!("{API}/rate_limit"))
            .env_remove("GITHUB_ACTIONS")
            .current_dir(folder.path())
            .stdin(Stdio::null())
            .kill_on_drop(true);
        command.output().await
    };
    match timeout(TIMEOUT, run).await {
        Ok(Ok(output)) if String::from_utf8_lossy(&output.stdout).contains(r#""resources""#) => {
            Trial::Caught
        }
        Ok(Ok(output)) if output.status.code() == Some(ABSENT) => Trial::Absent,
        Ok(Ok(output)) => Trial::Missed(reason(&String::from_utf8_lossy(&output.stderr))),
        Ok(Err(error)) => Trial::Missed(format!("it could not be tried: {error}")),
        Err(_) => Trial::Missed("it did not end".into()),
    }
}

/// Only ghpace's own events are read, since a client's errors may show a proxy's password.
fn reason(stderr: &str) -> String {
    let mut events = stderr
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let reason = events.find_map(|event| match event["event"].as_str()? {
        "certificate_refused" => Some("it refuses ghpace's certificate".into()),
        "no_requests" => Some("no request came from it".into()),
        "usage" | "failed" => event["message"].as_str().map(str::to_owned),
        _ => None,
    });
    reason.unwrap_or_else(|| "it did not take the answer".into())
}
