//! Looking before and after a write.

use ghpace::sandbox::Action;
use serde_json::json;

use crate::{ISSUES, Scene, assert_says};

#[test]
fn skip_unchanged_prints_what_it_found_and_writes_only_a_difference() {
    let scene = Scene::new();
    let path = "repos/acme/web/labels/bug";
    scene.github.model().set(path, json!({"color": "aaaaaa"}));
    for (colour, writes) in [("aaaaaa", 0), ("bbbbbb", 1), ("bbbbbb", 1)] {
        let field = format!("color={colour}");
        let run = scene.api(&["-X", "PATCH", path, "-f", &field, "--skip-unchanged"]);
        assert_eq!(run.exits(0).results()[0]["color"], colour);
        assert_eq!(scene.github.summary().writes, writes);
    }
}

#[test]
fn a_write_in_doubt_is_looked_for_and_resent_only_if_asked() {
    let cases = [
        (Action::FailAfterEffect, None, 1),
        (Action::DropAfterEffect, Some("--resend-missing"), 1),
        (Action::Drop, Some("--resend-missing"), 1),
        (Action::Drop, None, 0),
    ];
    for (fault, flag, made) in cases {
        let scene = Scene::new();
        scene.github.model().seed(ISSUES, []);
        scene.script([fault]);
        let mut args = vec![
            ISSUES,
            "-f",
            "title=Crash",
            "--minute=600ms",
            "--notify-spacing=0",
        ];
        args.extend(flag);
        let run = scene.api(&args);
        match made {
            0 => assert_says(&run.exits(1), "write may have happened"),
            _ => assert_eq!(run.exits(0).results()[0]["title"], "Crash"),
        }
        assert_eq!(scene.github.summary().writes, made);
    }
}
