use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use ghpace_tests::{Finished, Program};
use serde_json::Value;

use crate::{start, words};

fn status_of(command: &mut Command) -> Value {
    let output = command.args(["status", "--json"]).output().unwrap();
    Finished::from(output).exits(0).results().remove(0)
}

fn save(program: &Program, content: impl AsRef<[u8]>) {
    fs::create_dir_all(program.home().join(".config/ghpace")).unwrap();
    program.write(".config/ghpace/config.toml", content);
}

#[test]
fn flags_beat_the_environment_which_beats_the_file() {
    let (_sandbox, program) = start();
    let window = |flags, variable| {
        let mut command = program.command(words(flags));
        status_of(command.env("GHPACE_WRITE_WINDOW", variable))["writes"]["limit"].take()
    };
    assert_eq!(window("", ""), 80);
    save(&program, "write-window = 11");
    assert_eq!(window("", ""), 11);
    assert_eq!(window("", "22"), 22);
    assert_eq!(window("--write-window 33", "22"), 33);
}

#[test]
fn that_order_holds_between_two_options_that_say_the_same() {
    let (sandbox, program) = start();
    save(&program, "hostname = 'file.invalid'\nno-cache = true");
    assert_eq!(
        status_of(&mut program.command(words("")))["api"],
        sandbox.url()
    );
    for (line, requests) in [("api user", 2), ("api user --cache 1h", 3)] {
        program.run(words(line)).exits(0);
        program.run(words(line)).exits(0);
        assert_eq!(sandbox.summary().requests, requests, "{line}");
    }
    assert_eq!(sandbox.summary().not_modified, 0);
}

#[test]
fn a_rehearsal_that_was_not_typed_says_so_and_can_be_turned_off() {
    let (sandbox, program) = start();
    save(&program, "sandbox = true");
    for (variable, origin, requests) in [
        ("", Some("config.toml, line 1"), 0),
        ("1", Some("GHPACE_SANDBOX"), 0),
        ("0", None, 1),
    ] {
        let mut command = program.command(words("api user"));
        let output = command.env("GHPACE_SANDBOX", variable).output().unwrap();
        let warning = Finished::from(output).exits(0).stderr;
        let is_right = origin.map_or(warning.is_empty(), |origin| warning.contains(origin));
        assert!(is_right, "{warning}");
        assert_eq!(sandbox.summary().requests, requests);
    }
}

#[cfg(unix)]
#[test]
fn a_sandbox_flag_that_would_go_to_the_child_must_be_set_apart() {
    let (_sandbox, program) = start();
    let refused = program.run(words("exec echo --sandbox")).exits(2);
    assert!(refused.stdout.is_empty() && refused.stderr.contains("before the command"));
    let passed = program.run(words("exec -- echo --sandbox")).exits(0);
    assert_eq!(passed.stdout, "--sandbox\n");
}

#[test]
fn a_named_file_replaces_the_usual_one_and_must_exist() {
    let (_sandbox, program) = start();
    save(&program, "identity = 'usual'");
    program.write("a.toml", "identity = 'a'");
    program.write("b.toml", "identity = 'b'");
    for (flags, identity) in [("", "a"), ("--config b.toml", "b")] {
        let status = status_of(program.command(words(flags)).env("GHPACE_CONFIG", "a.toml"));
        assert_eq!(status["identity"], identity);
    }
    let missing = program.run(words("status --config c.toml")).exits(2);
    assert!(missing.stderr.contains("c.toml"), "{missing:?}");
}

#[test]
fn nothing_is_read_from_the_working_directory() {
    let (_sandbox, program) = start();
    save(&program, "identity = 'planted'");
    program.write("ghpace.toml", "identity = 'planted'");
    program.write("config.toml", "identity = 'planted'");
    let mut command = program.command(words("--store memory"));
    command.env("HOME", ".").env("XDG_CONFIG_HOME", ".config");
    assert_eq!(status_of(&mut command)["identity"], Value::Null);
}

#[test]
fn a_plan_takes_its_options_from_the_file() {
    let (sandbox, program) = start();
    program.write("plan", r#"{"path":"/no/such/route"}"#);
    save(&program, "strict = true\njobs = 2");
    let refused = program.run(words("batch plan")).exits(2);
    assert!(refused.stderr.contains("--strict refuses"), "{refused:?}");
    assert_eq!(sandbox.summary().requests, 0);
}

#[cfg(unix)]
#[test]
fn a_childs_relay_takes_its_options_from_the_file() {
    let (_sandbox, program) = start();
    save(&program, "intercept = true\nmax-body = '10B'");
    let has_proxy = |flags| {
        let line = format!("exec {flags} -- printenv HTTPS_PROXY");
        !program.run(words(&line)).stdout.is_empty()
    };
    assert!(has_proxy("") && !has_proxy("--no-intercept"));

    let write = "api repos/acme/web/labels -f name=longer-than-ten-bytes";
    for (flags, code) in [("", 1), ("--max-body 1KiB", 0)] {
        let mut command = program.command(words(&format!("exec --no-intercept {flags} --")));
        let output = command.arg(program.binary()).args(words(write)).output();
        Finished::from(output.unwrap()).exits(code);
    }
}

#[cfg(unix)]
#[test]
fn a_served_relay_takes_its_options_from_the_file() {
    let (_sandbox, program) = start();
    save(&program, "listen = 0\ntls-cert = 'cert.pem'");
    let refused = program.run(["serve"]).exits(2);
    assert!(refused.stderr.contains("--tls-key"), "{refused:?}");

    let urls = "public-url = ['http://a.example', 'http://b.example']";
    save(
        &program,
        format!("listen = 0\nsocket = 'relay.sock'\n{urls}"),
    );
    let mut serve = program.command(["serve"]);
    serve.stdout(Stdio::piped()).stderr(Stdio::null());
    let mut relay = serve.spawn().unwrap();
    let mut lines = BufReader::new(relay.stdout.take().unwrap()).lines();
    let url = lines.next().unwrap().unwrap();
    let is_served = |host: &str| {
        let mut stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
        let head = format!("Host: {host}\r\nConnection: close");
        write!(stream, "GET /rate_limit HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        answer.starts_with("HTTP/1.1 200")
    };
    let served = ["a.example", "b.example", "c.example"].map(is_served);
    let has_socket = program.home().join(".config/ghpace/relay.sock").exists();
    relay.kill().unwrap();
    relay.wait().unwrap();
    assert_eq!(served, [true, true, false]);
    assert!(has_socket && !url.ends_with(":7223"), "{url}");
}

#[cfg(unix)]
#[test]
fn a_typed_socket_replaces_the_files_port() {
    let (sandbox, program) = start();
    let taken = sandbox.url().replace("http://", "");
    save(&program, format!("listen = '{taken}'"));
    let mut serve = program.command(["serve", "--socket", "relay.sock"]);
    serve.stdout(Stdio::piped()).stderr(Stdio::null());
    let mut relay = serve.spawn().unwrap();
    let ready = BufReader::new(relay.stdout.take().unwrap()).lines().next();
    relay.kill().unwrap();
    relay.wait().unwrap();
    assert!(ready.unwrap().unwrap().ends_with("relay.sock"));
}

#[test]
fn every_key_that_help_lists_is_taken() {
    let (_sandbox, program) = start();
    let help = program.run(words("help options")).exits(0).stdout;
    let table = help.split_once(", and:\n").unwrap().1;
    let keys = words(table).map(|word| word.trim_end_matches(','));
    for key in keys.filter(|word| !["batch", "exec", "serve", "revoke"].contains(word)) {
        save(&program, format!("{key} = 1979-05-27"));
        let message = program.run(["status"]).exits(2).stderr;
        assert!(message.contains(&format!("`{key}`: write")), "{message}");
    }
}

#[test]
fn a_file_is_read_as_people_save_it() {
    let (_sandbox, program) = start();
    for text in [
        "max_wait = 0\nwrite_window = 11",
        "\u{feff}max-wait = \"1h\"\r\n\r\n# mine\r\nwrite-window = 11\r\n",
        "WRITE_WINDOW = '11'",
        "--write-window = 11",
    ] {
        save(&program, text);
        let status = status_of(&mut program.command(words("")));
        assert_eq!(status["writes"]["limit"], 11, "{text}");
    }
}

#[test]
fn a_stores_path_does_not_depend_on_where_ghpace_runs() {
    let (_sandbox, program) = start();
    for (spec, place) in [("a.db", ".config/ghpace/a.db"), ("~/b.db", "b.db")] {
        save(&program, format!("store = '{spec}'"));
        program.run(words("api user")).exits(0);
        assert!(program.home().join(place).exists(), "{spec}");
    }
}

#[test]
fn an_error_names_its_line_and_cause_and_shows_no_secret() {
    let (sandbox, program) = start();
    for (line, cause) in [
        ("max-wiat = '1h'", "did you mean `max-wait`?"),
        ("zzz = 1", "ghpace help options"),
        ("config = 'other.toml'", "pass --config"),
        ("journal = 'j'", "pass --journal"),
        ("resend-missing = true", "pass --resend-missing"),
        ("max-bdoy = '1MiB'", "did you mean `max-body`?"),
        ("hold = 5", "such as 90s"),
        ("jobs = 101", "from 1 to 100"),
        ("public-url = ['https://a.example', 'hunter2']", "no path"),
        ("max-wait = 15", "such as 90s"),
        ("max-wait = 15m", "quoted"),
        ("cache-size = 512", "such as 512MiB"),
        ("store = 'localhost:6379'", "redis://"),
        ("write-rate = 0", "`write-rate`"),
        ("write-rate = [1]", "one number"),
        ("progress = 'hunter2'", "auto, log, json, none"),
        ("no-cache = 'yes'", "true or false"),
        ("RETRIES = 2", "set twice"),
        ("[limits]", "no sections"),
        ("github_token = 'hunter2'", "GH_TOKEN"),
        ("store = redis://:hunter2@localhost", "line 3"),
        ("store = 'redis://:hunter2@localhost", "line 3"),
        ("stor = 'redis://:hunter2@localhost'", "`store`"),
        ("store = 'reddis://:hunter2@localhost'", "redis://"),
        ("api-url = 'ftp://me:hunter2@localhost'", "line 3"),
        ("api-url = 'me:hunter2@localhost'", "write the whole URL"),
    ] {
        save(&program, format!("retries = 1\r\n\r\n{line}\r\n"));
        let mut command = program.command(["status"]);
        let output = command.env_remove("GITHUB_API_URL").output().unwrap();
        let message = Finished::from(output).exits(2).stderr;
        assert!(message.contains("config.toml, line 3: "), "{message}");
        assert!(
            message.contains(cause) && !message.contains("hunter2"),
            "{message}"
        );
    }
    save(&program, "zzz = 1");
    program.run(words("api user")).exits(2);
    assert_eq!(sandbox.summary().requests, 0);
}

#[test]
fn a_file_that_is_no_configuration_is_refused() {
    let (_sandbox, program) = start();
    for (content, cause) in [(vec![b'#'; 2 << 20], "1 MiB"), (vec![0xff, 0xfe], "UTF-8")] {
        save(&program, content);
        assert!(program.run(["status"]).exits(2).stderr.contains(cause));
    }
}

#[test]
fn help_shows_nothing_of_the_file_or_the_environment() {
    let (_sandbox, program) = start();
    save(&program, "store = 'redis://:hunter2@localhost'");
    for line in ["--help", "status --help", "man", "completions zsh"] {
        let mut command = program.command(words(line));
        command.env("GHPACE_STORE", "redis://:hunter2@localhost");
        let help = Finished::from(command.output().unwrap()).exits(0);
        assert!(!help.stdout.contains("hunter2"), "{line}");
    }
}

#[test]
fn progress_json_in_the_file_covers_usage_errors_too() {
    let (_sandbox, program) = start();
    save(&program, "zzz = 1\nprogress = 'json'");
    for line in ["status", "status --zzz"] {
        assert_eq!(
            program.run(words(line)).exits(2).events()[0]["event"],
            "usage"
        );
    }
}
