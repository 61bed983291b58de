//! `ghpace shim`, in a scratch home. The PATH holds only that home's folders.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use ghpace::sandbox::Sandbox;
use ghpace_tests::{Finished, Program};

use crate::exec::finish;
use crate::support::{script, start};

const SHOWS_ITSELF: &str = r#"
test -S "$GH_CONFIG_DIR/ghpace.sock" && printf relayed || printf direct
printf ' [%s]' "$@"
exit 3"#;
const USUAL: &str = ".local/bin/gh";
const OWN: &str = ".local/share/ghpace/bin/gh";

struct Account {
    sandbox: Sandbox,
    program: Program,
    folders: Vec<PathBuf>,
}

impl Account {
    /// `folders` are those of the PATH, within the home. gh is in `real`.
    fn new(folders: &[&str]) -> Self {
        let (sandbox, program) = start();
        script(&program, "real/gh", SHOWS_ITSELF);
        let folders = folders.iter().map(|it| program.home().join(it)).collect();
        Self {
            sandbox,
            program,
            folders,
        }
    }

    fn with_shim() -> Self {
        let account = Self::new(&[".local/bin", "real"]);
        account.shim("install").exits(0);
        account
    }

    fn path(&self, name: &str) -> PathBuf {
        self.program.home().join(name)
    }

    /// `$0` in the line is ghpace.
    fn shell(&self, line: &str) -> Command {
        let mut command = self.program.other("/bin/sh");
        command.args(["-c", line]).arg(self.program.binary());
        command.env("PATH", std::env::join_paths(&self.folders).unwrap());
        // A real gh that ran without the relay would still stay on loopback.
        command.env("HTTPS_PROXY", self.sandbox.url());
        command
    }

    fn run(&self, line: &str) -> Finished {
        finish(&mut self.shell(line))
    }

    fn shim(&self, verb: &str) -> Finished {
        self.run(&format!("\"$0\" shim {verb}"))
    }

    fn configure(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        self.program.write(name, text);
    }
}

#[test]
fn install_relays_every_gh_and_remove_undoes_it() {
    let account = Account::new(&[".local/bin", "real"]);
    let said = account.shim("install").exits(0).stdout;
    for part in [
        &format!("Created {}", account.path(USUAL).display()),
        "The PATH needs no change",
        "--revalidate-graphql 5m",
        "up to 5 minutes old",
    ] {
        assert!(said.contains(part), "{part} in {said}");
    }
    let ran = account.run("gh -- 'a  b' '' --sandbox --help '$HOME'");
    let ran = ran.exits(3);
    assert_eq!(
        ran.stdout,
        "relayed [--] [a  b] [] [--sandbox] [--help] [$HOME]"
    );
    assert_eq!(ran.stderr, "");
    assert_eq!(account.run("gh").stdout, "relayed []");
    assert_eq!(account.run("gh auth token").stdout, "direct [auth] [token]");
    assert_eq!(account.run("\"$0\" gh api").stdout, "relayed [api]");
    assert!(account.shim("install").stdout.starts_with("Updated"));

    assert!(account.shim("remove").exits(0).stdout.contains(USUAL));
    assert_eq!(account.run("gh api").stdout, "direct [api]");
    assert!(account.shim("remove").exits(0).stdout.contains("No shim"));
}

#[test]
fn the_line_that_it_prints_for_the_path_works() {
    let account = Account::new(&["real", ".local/bin"]);
    let data = account.path("it's $HOME `x` \\");
    let shim = |verb: &str| {
        let mut command = account.shell(&format!("\"$0\" shim {verb}"));
        command.env("XDG_DATA_HOME", &data).env("SHELL", "/bin/zsh");
        finish(&mut command).exits(0).stdout
    };
    let said = shim("install");
    assert!(said.contains("needs a line") && said.contains("~/.zshrc"));
    assert_eq!(account.run("gh api").stdout, "direct [api]");
    let line = said.lines().find(|line| line.contains("export")).unwrap();
    let ran = account.run(&format!("{line}; gh api"));
    assert_eq!(ran.stdout, "relayed [api]");

    assert!(shim("remove").contains("on the PATH can go too"));
    assert!(!data.join("ghpace").exists());
}

#[test]
fn no_other_gh_is_replaced_or_removed() {
    let account = Account::new(&[".local/bin"]);
    script(&account.program, USUAL, SHOWS_ITSELF);
    let said = account.shim("install").exits(0).stdout;
    assert!(
        said.contains(OWN) && said.contains("needs a line"),
        "{said}"
    );
    account.shim("remove").exits(0);
    assert_eq!(account.run("gh api").stdout, "direct [api]");

    account.configure(OWN, "mine");
    assert!(account.shim("install").exits(2).stderr.contains(OWN));
    account.shim("remove").exits(0);
    assert_eq!(fs::read_to_string(account.path(OWN)).unwrap(), "mine");
}

#[test]
fn a_second_install_leaves_one_shim_where_the_path_leads() {
    let mut account = Account::new(&["real"]);
    account.shim("install").exits(0);
    account.folders.insert(0, account.path(".local/bin"));
    symlink(".local/bin", account.path("bin")).unwrap();
    account.shim("install").exits(0);
    assert!(!account.path(OWN).exists());
    account.shim("install").exits(0);
    assert_eq!(account.run("gh api").stdout, "relayed [api]");
    account.shim("remove").exits(0);
}

#[test]
fn without_gh_nothing_is_installed() {
    let account = Account::new(&[".local/bin"]);
    let refused = account.shim("install").exits(2);
    assert!(refused.stderr.contains("gh is not on the PATH"));
    assert!(!account.path(".local").exists());
}

#[test]
fn gh_runs_once_whatever_keeps_the_relay_from_starting() {
    let account = Account::with_shim();
    let runs_directly = |line: &str, cause: &str| {
        let ran = account.run(line).exits(3);
        assert_eq!(ran.stdout, "direct [api] [a b]", "{line}");
        assert!(
            ran.stderr.contains(cause) && ran.stderr.contains("without ghpace"),
            "{ran:?}"
        );
    };
    account
        .program
        .write("notes", "not a database, ".repeat(99));
    runs_directly("TMPDIR=$HOME/missing gh api 'a b'", "temporary folder");
    runs_directly("GHPACE_STORE=notes gh api 'a b'", "store");
    runs_directly("GHPACE_MAX_WAIT=soon gh api 'a b'", "--max-wait");
    account.configure(".config/gh/config.yml", "aliases: [\n");
    runs_directly("gh api 'a b'", "config.yml");
    account.configure(".config/ghpace/config.toml", "sandbox = false\nmax-wait =");
    runs_directly("gh api 'a b'", "config.toml, line 2");
}

#[test]
fn a_rehearsal_never_falls_back_on_the_real_gh() {
    let account = Account::with_shim();
    let is_stopped = |line: &str| {
        let ran = account.run(line);
        assert!(ran.code != Some(0) && ran.stdout.is_empty(), "{ran:?}");
    };
    is_stopped("GHPACE_SANDBOX=1 TMPDIR=$HOME/missing gh api");
    is_stopped("GHPACE_SANDBOX=1 GHPACE_MAX_WAIT=soon gh api");
    account.configure(".config/ghpace/config.toml", "\u{feff}Sandbox = true\r\n[");
    is_stopped("gh api");
}

#[test]
fn gh_runs_after_ghpace_is_deleted() {
    let account = Account::new(&[".local/bin", "it's here", "real"]);
    let link = account.path("it's here/ghpace");
    fs::create_dir(link.parent().unwrap()).unwrap();
    symlink(account.program.binary(), &link).unwrap();
    account.run("ghpace shim install").exits(0);
    assert_eq!(account.run("gh api").stdout, "relayed [api]");
    fs::remove_file(link).unwrap();
    let ran = account.run("gh api").exits(3);
    assert_eq!(ran.stdout, "direct [api]");
    assert!(ran.stderr.contains("ghpace is gone"), "{ran:?}");
}
