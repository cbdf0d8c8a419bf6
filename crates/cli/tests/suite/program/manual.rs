//! Runs the commands that the manual shows, compares what they print, and follows its links.
//!
//! A block that is fenced as `console` is a transcript: a line that starts with `$ ` is a command, and
//! the lines up to the next one are its stdout and stderr. The transcripts of one page run in order, in
//! one directory that starts with `libsample.so`. Output from files that are not in the repository is
//! fenced as `shell-session`, and `bench/transcripts.py` writes it.

use kernpress_fixtures::*;
use std::fs;
use std::path::Path;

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

/// Each page's path in the checkout, and its text.
fn pages() -> Vec<(String, String)> {
    let docs = fs::read_dir(format!("{ROOT}/docs")).unwrap();
    let docs = docs.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    let paths =
        docs.filter(|path| path.ends_with(".md")).chain(["README.md", "CHANGELOG.md"].map(String::from));
    let pages = Vec::from_iter(paths.map(|path| {
        let text = fs::read_to_string(format!("{ROOT}/{path}")).unwrap();
        (path, text)
    }));
    assert!(pages.len() > 10);
    pages
}

/// Runs the transcripts of one page, and describes every command that does something else.
fn differences(path: &str, page: &str) -> Vec<String> {
    let dir = Dir::new();
    dir.write("libsample.so", sample());
    let mut differences = Vec::new();
    for Step { line_number, command, output } in steps(page) {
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
    differences
}

#[test]
#[ignore = "needs the peers"]
fn the_manual_shows_what_its_commands_print() {
    let all = Vec::from_iter(pages().iter().flat_map(|(path, page)| differences(path, page)));
    assert!(all.is_empty(), "{}", all.join("\n"));
}

#[test]
fn every_transcript_is_tested_or_generated() {
    for (path, page) in pages() {
        let (mut previous, mut is_checked) = ("", false);
        for line in page.lines() {
            if line.starts_with("```") {
                let is_generated = line == "```shell-session" && previous.starts_with("<!-- Generated from ");
                is_checked = line == "```console" || is_generated;
            }
            assert!(is_checked || !line.starts_with("$ "), "{path}: nothing runs {line}");
            previous = line;
        }
    }
}

/// The name that GitHub gives a heading in a link.
fn anchor(heading: &str) -> String {
    let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    title.chars().filter(|&c| c.is_alphanumeric() || c == '-' || c == '_').collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for (path, page) in pages() {
        let own = Path::new(ROOT).join(&path);
        let links = page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { own.clone() } else { own.with_file_name(file) };
            let text = fs::read_to_string(&target).unwrap_or_default();
            let has_heading = text.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            if !target.exists() || !(heading.is_empty() || has_heading) {
                broken.push(format!("{path}: {link}"));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
#[ignore = "needs the peers"]
#[cfg(feature = "sdk")]
fn the_guides_c_function_reads_an_embedded_kernel() {
    let page = fs::read_to_string(format!("{ROOT}/docs/embedding.md")).unwrap();
    let block =
        |language| page.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap();
    let dir = Dir::new();
    let main = "int main(void) { size_t n; void *p = load_kernel(\"a.cl\", &n); fwrite(p, 1, n, stdout); \
                return load_kernel(\"b.cl\", &n) != NULL; }";
    dir.write("main.c", format!("#include <stdio.h>\n{}{main}", block("c")));
    let project = "cmake_minimum_required(VERSION 3.21)\nproject(test C)\nadd_executable(mylib main.c)";
    dir.write("CMakeLists.txt", format!("{project}\n{}", block("cmake")));
    dir.write("kernels/a.cl", "kernel void a() {}");
    dir.run(r#"kernpress sdk sdk; cmake -B build -DCMAKE_PREFIX_PATH="$PWD/sdk"; cmake --build build"#);
    assert_eq!(dir.run("build/mylib"), "kernel void a() {}");
}
