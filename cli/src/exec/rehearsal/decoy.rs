//! The tokens that a rehearsed child gets. GitHub does not know them, so a request that gets past the
//! relay can change nothing.

use std::cmp::Reverse;
use std::env;
use std::ffi::{OsStr, OsString};

use ghpace_core::unstable::{CallOptionsExt, reveals};
use ghpace_tokio::{ApiUrl, CallOptions, Token};
use http::header::AUTHORIZATION;
use http::request;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::process::Command;

use crate::exec::environment::TOKEN_VARIABLES;
use crate::http_syntax::{secrets_offered, tokens_in};
use crate::relay::random_secret;
use crate::session::Session;
use crate::settings::Options;

/// It has no `Debug`, since a decoy buys its real token's reads.
pub struct Decoy {
    /// What every decoy starts with. Alone, it stands for `real`.
    text: String,
    real: Option<Token>,
    /// Each is stood for by `text` and its index.
    others: Mutex<Vec<Token>>,
}

impl Decoy {
    /// For the token that ghpace would use itself.
    pub fn of(options: &Options) -> anyhow::Result<Self> {
        let real = Session::token(options, &options.api()?)?;
        if real.is_none() && !options.names_app() {
            let message = "no token was found, so the dry run reads anonymously (60 an hour): set GH_TOKEN, or run `gh auth login`";
            options.console().warn("anonymous", message);
        }
        Self::new(real)
    }

    fn new(real: Option<Token>) -> anyhow::Result<Self> {
        // The form of a personal token, which some scripts check.
        let text = format!("ghp_0000{}", random_secret()?);
        let others = Mutex::default();
        Ok(Self { text, real, others })
    }

    /// What the child gets in place of `secret`. Each token has its own, since they may be of different users.
    pub fn standing_for(&self, secret: &str) -> String {
        let token = Token::new(secret).ok();
        let is_it = |it: &Token| Some(it.account()) == token.as_ref().map(Token::account);
        let mut others = self.others.lock();
        let index = others.iter().position(is_it).unwrap_or(others.len());
        if token.is_none() || self.real.as_ref().is_some_and(is_it) {
            return self.text.clone();
        }
        if index == others.len() {
            others.extend(token);
        }
        format!("{}{index}", self.text)
    }

    /// The same command, with a decoy wherever its arguments or environment had a token.
    pub fn plant_in(&self, command: &Command) -> Command {
        let given = TOKEN_VARIABLES.map(|name| env::var(name).unwrap_or_default());
        let command = command.as_std();
        let mut planted = Command::new(command.get_program());
        let swapped = |text: &OsStr| self.swapped(text, &given);
        planted.args((command.get_args()).map(|it| swapped(it).unwrap_or_else(|| it.into())));
        planted.envs(env::vars_os().filter_map(|(name, value)| Some((name, swapped(&value)?))));
        let decoys = given.iter().map(|secret| self.standing_for(secret));
        planted.envs(TOKEN_VARIABLES.into_iter().zip(decoys));
        planted
    }

    /// `None` if `text` holds no token: none of `given`, none of GitHub's form, and not gh's.
    fn swapped(&self, text: &OsStr, given: &[String]) -> Option<OsString> {
        let text = text.to_string_lossy();
        let holds = |text: &str, token: &Token| reveals(text.as_bytes(), token);
        let given = given.iter().map(|secret| secret.trim());
        let given = given.filter(|it| Token::new(it).is_ok_and(|token| holds(&text, &token)));
        let formed = tokens_in(text.as_bytes()).map(|place| &text[place]);
        // gh's login may be older than the prefixes.
        let words = text.split(|it: char| !it.is_ascii_alphanumeric());
        let own = words.filter(|word| self.real.as_ref().is_some_and(|real| holds(word, real)));
        let mut secrets = Vec::from_iter(given.chain(formed).chain(own));
        // One may be the start of another.
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        let swap = |text: String, secret: &&str| text.replace(secret, &self.standing_for(secret));
        (!secrets.is_empty()).then(|| secrets.iter().fold(text.to_string(), swap).into())
    }

    /// Gives a request that has a decoy the real token in its place, if it is for GitHub's API.
    pub fn exchange(&self, head: &mut request::Parts, api: &ApiUrl) {
        let secrets = secrets_offered(&head.headers);
        let options = secrets.iter().find_map(|it| self.options_for(it));
        if let Some(options) = options.filter(|_| api.owns(&head.uri)) {
            head.headers.remove(AUTHORIZATION);
            head.extensions.insert(options);
        }
    }

    fn options_for(&self, decoy: &[u8]) -> Option<CallOptions> {
        let (start, index) = decoy.split_at_checked(self.text.len())?;
        // Digests are compared, so that the time taken says nothing of the decoy.
        if Sha256::digest(start) != Sha256::digest(&self.text) {
            return None;
        }
        if index.is_empty() {
            return Some(self.options());
        }
        let index: usize = str::from_utf8(index).ok()?.parse().ok()?;
        Some(CallOptions::new().token(self.others.lock().get(index)?.clone()))
    }

    /// Those of a request that is to have the real token.
    pub fn options(&self) -> CallOptions {
        let real = self.real.iter().cloned();
        real.fold(CallOptions::new(), CallOptions::token)
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::prelude::BASE64_STANDARD;

    use super::*;

    const REAL: &str = "a-real-token-of-some-length";

    #[test]
    fn each_token_is_replaced_wherever_it_stands() {
        let (old, other) = ("0a1b".repeat(10), format!("ghs_{}", "A1b2".repeat(9)));
        let decoy = Decoy::new(Token::new(&old).ok()).unwrap();
        let given = [format!("{REAL}\n"), "short".into(), String::new()];
        let swapped = |text: &str| decoy.swapped(text.as_ref(), &given);
        for (secret, index) in [(&*old, ""), (REAL, "0"), (&other, "1")] {
            for form in ["@", "--token=@", "é @,@ https://x:@/é"] {
                let expected = form.replace('@', &format!("{}{index}", decoy.text));
                assert_eq!(swapped(&form.replace('@', secret)), Some(expected.into()));
            }
        }
        assert_eq!(swapped("a-real-token ghp_short"), None);
    }

    #[test]
    fn only_the_decoy_buys_the_real_token_and_only_for_the_api() {
        let decoy = Decoy::new(Token::new(REAL).ok()).unwrap();
        let basic = BASE64_STANDARD.encode(format!("x:{}", decoy.text));
        let (bearer, basic) = (format!("Bearer {}", decoy.text), format!("Basic {basic}"));
        for (url, credential, is_exchanged) in [
            ("https://api.github.com/user", &*bearer, true),
            ("https://api.github.com/user", &basic, true),
            ("https://api.github.com/user", "token another", false),
            ("https://other.test/user", &bearer, false),
            ("http://api.github.com/user", &bearer, false),
        ] {
            let request = http::Request::get(url).header(AUTHORIZATION, credential);
            let (mut head, ()) = request.body(()).unwrap().into_parts();
            decoy.exchange(&mut head, &ApiUrl::default());
            assert_eq!(head.extensions.get::<CallOptions>().is_some(), is_exchanged);
            assert_eq!(head.headers.contains_key(AUTHORIZATION), !is_exchanged);
        }
    }
}
