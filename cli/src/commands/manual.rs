//! `ghpace completions` and `ghpace man`.

use super::parse::full_command;
use crate::ui::{Exit, manual};

pub const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  source <(ghpace completions bash)    In ~/.bashrc
  source <(ghpace completions zsh)     In ~/.zshrc, after compinit
  ghpace completions fish | source     In ~/.config/fish/config.fish";

pub const MAN_EXAMPLES: &str = "\
Examples:
  ghpace man | man -l -
  mkdir -p ~/.local/share/man/man1 && ghpace man > ~/.local/share/man/man1/ghpace.1";

pub fn completions(shell: clap_complete::Shell) -> anyhow::Result<Exit> {
    manual::completions(shell, full_command())?;
    Ok(Exit::Done)
}

pub fn man() -> anyhow::Result<Exit> {
    manual::man(full_command())?;
    Ok(Exit::Done)
}
