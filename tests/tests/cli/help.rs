use ghpace_tests::{Finished, Program};

use crate::{start, words};

fn help(program: &Program, command: &str, flag: &str) -> String {
    // `help COMMAND`, since some commands pass their flags on to another program.
    let line = match flag {
        "--help" => format!("help {command}"),
        _ => format!("{command} {flag}"),
    };
    program.run(words(&line)).exits(0).stdout
}

/// `command` and all below it, as its help lists them.
fn commands(program: &Program, command: &str) -> Vec<String> {
    let text = help(program, command, "--help");
    let listed = text.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed
        .take_while(|line| !line.is_empty())
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| words(line).next().filter(|name| *name != "help"));
    let below = names.flat_map(|name| commands(program, format!("{command} {name}").trim()));
    below.chain([command.to_owned()]).collect()
}

#[test]
fn every_help_has_an_example_of_its_own_command() {
    let (_sandbox, program) = start();
    let all = commands(&program, "");
    assert!(all.contains(&"cache clear".to_owned()), "{all:?}");
    for command in all {
        let text = help(&program, &command, "--help");
        let examples = text.split_once("\nExample").unwrap_or_default().1;
        assert!(examples.contains(&format!("ghpace {command}")), "{text}");
    }
}

#[test]
fn short_help_is_short_and_long_help_has_the_rest() {
    let (_sandbox, program) = start();
    for command in ["", "batch", "status"] {
        let short = help(&program, command, "-h");
        assert!(short.lines().count() <= 50, "{short}");
        assert!(!short.contains("--sandbox-") && !short.contains("--rest-points"));
    }
    for command in ["", "batch", "exec", "cache clear"] {
        let long = help(&program, command, "--help");
        assert!(long.lines().count() <= 110, "{long}");
        assert!(long.contains("--max-wait") && long.contains("`ghpace help options`"));
        assert!(!long.contains("--rest-points") && !long.contains("--write-rate"));
    }
    let sandbox = help(&program, "sandbox", "-h");
    assert!(sandbox.contains("--sandbox-penalty") && !sandbox.contains("--max-wait"));
}

#[test]
fn every_option_for_every_command_is_on_one_page() {
    let (_sandbox, program) = start();
    let first = program.run(["--help"]).exits(0).stdout;
    assert!(first.contains("`ghpace help limits`"), "{first}");
    let pages = ["options", "limits", "sandbox"].map(|it| help(&program, it, "--help"));
    let page_of = |flag: &str| {
        let lists = |page: &String| page.lines().any(|line| words(line).next() == Some(flag));
        pages.iter().position(lists)
    };
    assert_eq!(page_of("--identity"), Some(0));
    assert_eq!(page_of("--write-rate"), Some(1));
    assert!(pages[1].contains("GHPACE_REST_POINTS"), "{}", pages[1]);

    let script = program.run(["completions", "bash"]).exits(0).stdout;
    let offered = script.lines().find(|line| line.contains("--max-wait"));
    let flags = words(offered.unwrap()).filter(|word| word.starts_with("--"));
    for flag in flags.filter(|flag| !["--help", "--version"].contains(flag)) {
        assert!(page_of(flag).is_some(), "{flag}");
    }
    let mistaken = program.run(["limits"]).exits(2).stderr;
    assert!(mistaken.contains("ghpace help limits"), "{mistaken}");
}

#[test]
fn the_man_page_has_every_command_and_each_shared_option_once() {
    let (_sandbox, program) = start();
    let page = program.run(["man"]).exits(0).stdout.replace(r"\-", "-");
    assert!(page.contains(".TH ghpace 1"));
    for command in commands(&program, "") {
        assert!(
            page.contains(&format!("Usage: ghpace {command}")),
            "{command}"
        );
    }
    for option in ["--fail-fast", "--rest-points", "--sandbox-penalty"] {
        assert_eq!(
            page.matches(&format!(r"\fB{option}\fR")).count(),
            1,
            "{option}"
        );
    }
}

#[test]
fn each_shell_is_told_of_commands_and_options() {
    let (_sandbox, program) = start();
    for shell in ["bash", "zsh", "fish", "PowerShell", "elvish"] {
        let script = program.run(["completions", shell]).exits(0).stdout;
        assert!(
            script.contains("batch") && script.contains("max-wait"),
            "{shell}"
        );
    }
}

#[cfg(unix)]
#[test]
fn bash_completes_an_option() {
    let (_sandbox, program) = start();
    program.write("script", program.run(words("completions bash")).stdout);
    let ask = r#". ./script; COMP_WORDS=(ghpace batch --jour); COMP_CWORD=2
        _ghpace ghpace --jour batch; echo "${COMPREPLY[@]}""#;
    let output = program.other("bash").args(["-c", ask]).output().unwrap();
    assert_eq!(Finished::from(output).exits(0).stdout, "--journal\n");
}
