//! The `kernpress` program: parse the flags, call the engine, print the result.

mod commands;
mod console;
mod environment;
mod flags;
mod folders;
mod page;
mod pipes;
mod side_output;
mod text;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use commands::Command;
use console::Console;
use flags::WrongUsage;
use kernpress_engine::internal::Printable;
use std::num::NonZeroUsize;
use std::process::ExitCode;

/// Makes GPU code small wherever it ships.
#[derive(Debug, Parser)]
#[command(name = "kernpress", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON, one object on a line for each file
    #[arg(long, global = true)]
    json: bool,
    /// How many threads to use [default: one for each core]
    #[arg(short = 'j', long, global = true, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

fn main() -> ExitCode {
    environment::show_all_gpus();
    let cli = Cli::parse();
    let console = Console::new(cli.json, cli.jobs);
    let Err(error) = cli.command.run(&console, Cli::command) else { return console.exit_code() };
    if let Some(wrong_usage) = error.downcast_ref::<WrongUsage>() {
        Cli::command().error(ErrorKind::ArgumentConflict, Printable(wrong_usage)).exit();
    }
    console::complain("error", describe(&error));
    ExitCode::FAILURE
}

/// The error and its causes, each once. The text of an engine's error already includes its source.
fn describe(error: &anyhow::Error) -> String {
    let mut causes = Vec::new();
    for cause in error.chain() {
        causes.push(cause.to_string());
        if cause.is::<kernpress_engine::Error>() {
            break;
        }
    }
    causes.join(": ")
}

#[test]
fn a_cause_is_described_once() {
    let error = kernpress_engine::Error::from(std::io::Error::other("disk full"));
    assert_eq!(describe(&anyhow::Error::new(error).context("report.html")), "report.html: disk full");
}
