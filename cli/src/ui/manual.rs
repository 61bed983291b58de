//! Completion scripts and the man page, both made from the definition of the command line.

use std::io::{self, Write};

use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

pub fn completions(shell: Shell, mut program: Command) -> io::Result<()> {
    // The generator panics if its writer fails, as a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "ghpace", &mut script);
    io::stdout().write_all(&script)
}

/// One page for the whole program, with a section for each command.
pub fn man(program: Command) -> io::Result<()> {
    let mut program = program.disable_help_subcommand(true);
    program.build();
    let (man, mut page) = (Man::new(program.clone()), Vec::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    Roff::new()
        .control("SH", ["SYNOPSIS"])
        .text([roman("ghpace [OPTIONS] COMMAND")])
        .to_writer(&mut page)?;
    man.render_description_section(&mut page)?;
    notes(&program, &mut page)?;
    for command in program.get_subcommands() {
        section(command, &mut page)?;
    }
    man.render_options_section(&mut page)?;
    io::stdout().write_all(&page)
}

fn section(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    if command.has_subcommands() {
        let mut shown = command.get_subcommands().filter(|it| !it.is_hide_set());
        return shown.try_for_each(|command| section(command, page));
    }
    let mut own = command.clone().mut_args(|arg| {
        let is_everywhere = arg.is_global_set() || arg.get_id() == "help";
        if is_everywhere { arg.hide(true) } else { arg }
    });
    let name = own.get_bin_name().unwrap_or_default().to_uppercase();
    let about = own.get_long_about().or(own.get_about()).cloned();
    Roff::new()
        .control("SH", [name.as_str()])
        .text([roman(own.render_usage().to_string())])
        .control("PP", [])
        .text([roman(about.unwrap_or_default().to_string())])
        .to_writer(page)?;
    if own.get_arguments().any(|arg| !arg.is_hide_set()) {
        let mut options = Vec::new();
        Man::new(own).render_options_section(&mut options)?;
        let options = String::from_utf8_lossy(&options);
        page.extend(options.replace("\n.SH ", "\n.SS ").bytes());
    }
    notes(command, page)
}

/// What follows the options in `--help`, with its lines kept as they are.
fn notes(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    let notes = command.get_after_long_help().or(command.get_after_help());
    let mut roff = Roff::new();
    roff.control("PP", []).control("nf", []);
    for line in notes.cloned().unwrap_or_default().to_string().lines() {
        roff.text([roman(line)]);
    }
    roff.control("fi", []).to_writer(page)
}
