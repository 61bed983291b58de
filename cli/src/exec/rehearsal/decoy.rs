//! The token that a rehearsed child gets. GitHub does not know it, so a request that gets past the
//! relay can change nothing.

use std::env;
use std::ffi::{OsStr, OsString};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ghpace_core::unstable::{CallOptionsExt, reveals};
use ghpace_tokio::{ApiUrl, CallOptions, Token};
use http::header::AUTHORIZATION;
use http::request;
use tokio::process::Command;

use crate::relay::random_secret;
use crate::session::Session;
use crate::settings::Options;

const TOKEN_VARIABLES: [&str; 4] = [
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
];

/// It has no `Debug`, since the decoy buys the real token's reads.
pub struct Decoy {
    text: String,
    token: Token,
    real: Option<Token>,
}

impl Decoy {
    /// For the token that ghpace would use itself.
    pub fn of(options: &Options) -> anyhow::Result<Self> {
        let real = Session::token(options, &options.api()?)?;
        if real.is_none() {
            let message = "no token was found, so the dry run reads anonymously (60 an hour): set GH_TOKEN, or run `gh auth login`";
            options.console().warn("anonymous", message);
        }
        Self::new(real)
    }

    fn new(real: Option<Token>) -> anyhow::Result<Self> {
        // The form of a personal token, which some scripts check.
        let text = format!("ghp_0000{}", random_secret()?);
        let token = Token::new(&text)?;
        Ok(Self { text, token, real })
    }

    /// The same command, with the decoy wherever its arguments or environment had the real token.
    pub fn plant_in(&self, command: &Command) -> Command {
        let command = command.as_std();
        let mut planted = Command::new(command.get_program());
        let swap = |text: &OsStr| self.swapped(text).unwrap_or_else(|| text.into());
        planted.args(command.get_args().map(swap));
        let holding =
            env::vars_os().filter_map(|(name, value)| Some((name, self.swapped(&value)?)));
        planted.envs(holding);
        planted.envs(TOKEN_VARIABLES.map(|name| (name, &self.text)));
        planted
    }

    /// `None` if `text` does not hold the real token.
    fn swapped(&self, text: &OsStr) -> Option<OsString> {
        let real = self.real.as_ref();
        let real = real.filter(|real| reveals(text.as_encoded_bytes(), real))?;
        let mut text = text.to_string_lossy().into_owned();
        // The token's text cannot be read from it, so its place is found by trying.
        while reveals(text.as_bytes(), real) {
            let cuts = Vec::from_iter((0..=text.len()).filter(|at| text.is_char_boundary(*at)));
            let holds = |part: &str| reveals(part.as_bytes(), real);
            let end = *cuts.get(cuts.partition_point(|end| !holds(&text[..*end])))?;
            let after = cuts.partition_point(|start| *start < end && holds(&text[*start..end]));
            let start = *cuts.get(after.checked_sub(1)?)?;
            text.replace_range(start..end, &self.text);
        }
        Some(text.into())
    }

    /// Gives a request that has the decoy the real token in its place, if it is for GitHub's API.
    pub fn exchange(&self, head: &mut request::Parts, api: &ApiUrl) {
        let has_decoy = head.headers.get(AUTHORIZATION).is_some_and(|value| {
            let credential = value.as_bytes().rsplit(|byte| *byte == b' ').next();
            let basic = credential.and_then(|it| BASE64_STANDARD.decode(it).ok());
            reveals(
                &basic.unwrap_or_else(|| value.as_bytes().into()),
                &self.token,
            )
        });
        if has_decoy && api.owns(&head.uri) {
            head.headers.remove(AUTHORIZATION);
            head.extensions.insert(self.options());
        }
    }

    /// Those of a request that is to have the real token.
    pub fn options(&self) -> CallOptions {
        let real = self.real.iter().cloned();
        real.fold(CallOptions::new(), CallOptions::token)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REAL: &str = "a-real-token-of-some-length";

    #[test]
    fn the_real_token_is_replaced_wherever_it_stands() {
        let decoy = Decoy::new(Token::new(REAL).ok()).unwrap();
        for form in ["@", "-t@", "é @@, https://x:@/é"] {
            let swapped = decoy.swapped(form.replace('@', REAL).as_ref());
            assert_eq!(swapped, Some(form.replace('@', &decoy.text).into()));
        }
        assert_eq!(decoy.swapped("a-real-token".as_ref()), None);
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
