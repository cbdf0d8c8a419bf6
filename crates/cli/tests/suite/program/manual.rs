//! Runs the commands that the guide and the reference pages show, and compares what they print.
//!
//! A block that is fenced as `console` is a transcript: a line that starts with `$ ` is a command, and
//! the lines up to the next one are its stdout and stderr. The transcripts of one page run in order, in
//! one folder that starts with `libsample.so`. Output from files that are not in the repository is
//! fenced as `text`, and is not run.

use kernpress_fixtures::*;
use std::fs;

/// How an error begins. A command that shows one must exit with 1, and any other with 0.
const ERROR: &str = "kernpress: error: ";

/// One command of a transcript.
struct Step {
    line_number: usize,
    command: String,
    output: String,
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::<Step>::new();
    let mut in_transcript = false;
    for (index, line) in page.lines().enumerate() {
        if line.starts_with("```") {
            in_transcript = line == "```console";
        } else if !in_transcript {
            continue;
        } else if let Some(command) = line.strip_prefix("$ ") {
            steps.push(Step { line_number: index + 1, command: command.into(), output: String::new() });
        } else {
            let step = steps.last_mut().expect("a transcript starts with a command");
            step.output.push_str(line);
            step.output.push('\n');
        }
    }
    steps
}

/// Runs the transcripts of the page at `path`, and reports every command that does something else.
fn check_page(path: &str) {
    let steps = steps(&fs::read_to_string(format!("{ROOT}/{path}")).unwrap());
    assert!(!steps.is_empty(), "{path} has no transcript");
    let dir = Dir::new();
    dir.write("libsample.so", sample());
    let mut differences = Vec::new();
    for Step { line_number, command, output } in steps {
        // One pipe for both streams keeps the order in which a terminal shows them.
        let result = dir.command(&format!("exec 2>&1; {command}")).output().unwrap();
        let printed = String::from_utf8_lossy(&result.stdout);
        let expected_code = if output.contains(ERROR) { 1 } else { 0 };
        if printed != output || result.status.code() != Some(expected_code) {
            differences.push(format!(
                "{path}:{line_number}: $ {command}\nThe page shows:\n{output}It ends with {} and prints:\n{printed}",
                result.status
            ));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
#[ignore = "needs the peers"]
fn the_guide_shows_what_its_commands_print() {
    // Python zips the guide's wheel.
    check_page("docs/guide.md");
    check_page("docs/split.md");
}

#[test]
fn the_reference_pages_show_what_their_commands_print() {
    for page in [
        "commands",
        "hip",
        "loose-files",
        "runtimes",
        "packages",
        "packaging",
        "bundler",
        "archives",
        "archive-format",
    ] {
        check_page(&format!("docs/{page}.md"));
    }
}
