use super::*;

const GOOD: &str = r#"org = "acme"
webhook_secret_env = "HOOK_SECRET"

[[identity]]
name = "bot"
token_env = "BOT_TOKEN"
owners = ["acme"]
"#;

fn load(text: &str) -> Result<Vec<String>, String> {
    let environment = |name: &str| {
        ["HOOK_SECRET", "BOT_TOKEN"]
            .contains(&name)
            .then(|| "value".into())
    };
    let secrets = TeamFile::parse(text, Path::new("")).and_then(|file| file.secrets(environment));
    Ok(secrets
        .map_err(|error| error.to_string())?
        .identities
        .into_iter()
        .map(|(identity, _)| identity.name)
        .collect())
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    assert_eq!(
        load(&format!("\u{feff}{}\r\n", GOOD.replace('\n', "\r\n"))).unwrap(),
        ["bot"]
    );
}

#[test]
fn a_mistake_names_its_line_and_its_cause() {
    let app = "app_id = 1\ninstallation_id = 2\nkey_file = \"absent.pem\"";
    for (from, to, expected) in [
        ("org = \"acme\"", "", "line 1: `org` is missing"),
        ("org = \"acme\"", "org = acme", "line 1: not TOML"),
        (
            "\n\n",
            "\nrecheck_membership = \"25h\"\n",
            "line 3: `recheck_membership` must be a time",
        ),
        (
            "[[identity]]",
            "[identity]",
            "line 4: `identity` must be one or more tables",
        ),
        (
            "token_env",
            "token",
            "line 6: a team file names its secrets",
        ),
        (
            "token_env",
            "Token-Env",
            "line 6: unknown key; the keys here are name, owners, token_env",
        ),
        (
            "BOT_TOKEN",
            "UNSET",
            "line 6: the environment variable named here is not set",
        ),
        (
            "token_env = \"BOT_TOKEN\"",
            "app_id = 1",
            "line 4: an identity has either",
        ),
        (
            "token_env = \"BOT_TOKEN\"",
            app,
            "line 8: cannot read the key file",
        ),
        ("[\"acme\"]", "[]", "line 7: `owners` must be a list"),
        (
            "[\"acme\"]",
            "[\"acme/web\"]",
            "line 7: `owners` must be a list",
        ),
        (
            "[\"acme\"]\n",
            "[\"*\"]\n[[identity]]\nname = \"bot\"\ntoken_env = \"X\"\nowners = [\"*\"]",
            "line 9: an earlier identity",
        ),
    ] {
        let error = load(&GOOD.replace(from, to)).unwrap_err();
        assert!(error.starts_with(expected), "{to}: {error}");
    }
}

#[test]
fn a_secret_pasted_anywhere_is_never_printed() {
    for secret in [
        "ghp_Zq7SECRETxSECRETxSECRETxSECRETxSECRET1",
        "0A1B2C3D4E5F0A1B2C3D4E5F0A1B2C3D4E5F0A1B",
    ] {
        let pasted = [
            secret.to_owned(),
            format!("\n{secret} = 1\n"),
            format!("\n{secret} = 1\n{secret} = 1\n"),
            format!("\n[{secret}]\n"),
        ];
        let everywhere = pasted.iter().flat_map(|text| {
            (0..=GOOD.len()).map(move |place| [&GOOD[..place], text, &GOOD[place..]].concat())
        });
        let as_values =
            ["acme", "HOOK_SECRET", "bot", "BOT_TOKEN"].map(|value| GOOD.replace(value, secret));
        for text in everywhere.chain(as_values) {
            let error = load(&text).unwrap_err();
            assert!(
                error.starts_with("line ") && !error.contains(&secret[4..20]),
                "{error}"
            );
        }
    }
}
