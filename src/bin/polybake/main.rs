//! The `polybake` command: parses arguments, calls the library, and prints.

mod arguments;
mod bake;
mod calibrate;
mod console;
mod cost;
mod depfile;
mod examples;
mod fit;
mod model;
mod output;
mod report;
mod search;
mod sparsify;
mod strip;
mod table;
#[cfg(feature = "train")]
mod train;
mod watch;

use std::fmt::Display;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use serde_json::{Value, json};

use self::arguments::{Arguments, Command};
use self::console::Verbosity;

/// What a command has to say.
pub struct Outcome {
    /// For people.
    text: String,
    /// For `--json`.
    json: Value,
    succeeded: bool,
}

/// A message that names a file and its fault.
pub struct Failure(String);

/// Adds the file that an error is about.
trait About<T> {
    fn about(self, path: &Path) -> Result<T, Failure>;
}

impl<T, E: Display> About<T> for Result<T, E> {
    fn about(self, path: &Path) -> Result<T, Failure> {
        self.map_err(|error| Failure(format!("{}: {error}", path.display())))
    }
}

/// Prints a command's result, and returns whether it succeeded.
fn print(result: Result<Outcome, Failure>, as_json: bool) -> bool {
    let outcome = result.unwrap_or_else(|Failure(message)| {
        console::error(&message);
        Outcome { text: String::new(), json: json!({ "error": message }), succeeded: false }
    });
    if as_json {
        console::answer(&outcome.json.to_string());
    } else if outcome.succeeded {
        console::result(&outcome.text);
    } else {
        console::answer(&outcome.text);
    }
    outcome.succeeded
}

fn completions(shell: clap_complete::Shell) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "polybake", &mut script);
    let text = String::from_utf8_lossy(&script).trim_end().to_owned();
    Outcome { json: json!({ "script": text }), text, succeeded: true }
}

fn run(command: Command, jobs: Option<u16>, json: bool) -> Result<Outcome, Failure> {
    if let Some(jobs) = jobs {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.into());
        pool.build_global().about(Path::new("--jobs"))?;
    }
    if console::is_verbose() {
        console::detail(format!("Threads: {}", rayon::current_num_threads()));
    }
    match command {
        Command::Bake(arguments) if arguments.watch => watch::run(&arguments, json),
        Command::Bake(arguments) => {
            bake::run(&arguments, json, bake::Unchanged::List, &Default::default())
        }
        Command::Simplify(arguments) => model::simplify(&arguments),
        Command::Compare(arguments) => model::compare(&arguments),
        Command::Predict(arguments) => model::predict(&arguments),
        #[cfg(feature = "train")]
        Command::Train(arguments) => train::run(&arguments),
        Command::Strip(arguments) => strip::run(&arguments),
        Command::Inspect(arguments) => model::inspect(&arguments),
        Command::Fit(arguments) => fit::run(&arguments),
        Command::Sparsify(arguments) => sparsify::run(&arguments),
        Command::Calibrate(arguments) => calibrate::run(&arguments),
        Command::Cost(arguments) => cost::run(&arguments),
        Command::Completions { shell } => Ok(completions(shell)),
    }
}

fn main() -> ExitCode {
    let succeeded = match Arguments::try_parse() {
        Ok(arguments) => run_and_print(arguments),
        Err(error) if error.use_stderr() => error.exit(),
        Err(help) => {
            console::record_stdout_result(help.print());
            true
        }
    };
    if succeeded && !console::has_stdout_failed() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Returns whether the command has succeeded.
fn run_and_print(Arguments { command, json, jobs, quiet, verbose }: Arguments) -> bool {
    console::set_verbosity(match (quiet && !command.is_question(), verbose) {
        (true, _) => Verbosity::Quiet,
        (_, true) => Verbosity::Verbose,
        _ => Verbosity::Normal,
    });
    print(run(command, jobs, json), json)
}
