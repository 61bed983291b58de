//! Scripts on real clients.

use crate::{ISSUES, Stage};

#[test]
#[ignore = "needs gh"]
fn a_script_of_gh_and_ghpace_api_calls_resumes() {
    const SCRIPT: &str = "export GH_REPO=acme/web
        gh api repos/acme/web/issues -f title=Rest -q .number
        gh label create fresh --color ff0000
        gh issue create --title GraphQL --body Text
        gh issue comment 2 --body Again
        gh issue list --json title -q '.[].title'
        test -e mended
        gh issue close 2
        issue Last";
    let stage = Stage::new();
    stage.kill_in_flight(SCRIPT);
    let first = stage.run("", SCRIPT).exits(1);
    assert!(first.stdout.ends_with("GraphQL\nRest\n"), "{first:?}");
    stage.program.write("mended", "");
    assert_eq!(stage.run("", SCRIPT).exits(0).stdout, first.stdout + "3\n");
    assert_eq!(stage.titles(), ["GraphQL", "Last", "Rest"]);
    assert_eq!(
        stage.texts(&format!("{ISSUES}/2/comments"), "body"),
        ["Again"]
    );
    assert_eq!(stage.github.summary().writes, 6);
}
