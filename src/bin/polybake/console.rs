//! All that the command prints: results on standard output, and the rest on standard error.
//!
//! A reader that has gone, as `head` does, is no fault of the command, so a broken pipe is ignored.

use std::fmt::Display;
use std::io::{self, Write, stderr, stdout};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressStyle};

#[derive(Clone, Copy, PartialEq)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

static VERBOSITY: OnceLock<Verbosity> = OnceLock::new();
static HAS_STDOUT_FAILED: AtomicBool = AtomicBool::new(false);

pub fn set_verbosity(verbosity: Verbosity) {
    _ = VERBOSITY.set(verbosity);
}

pub fn is_verbose() -> bool {
    VERBOSITY.get() == Some(&Verbosity::Verbose)
}

fn is_quiet() -> bool {
    VERBOSITY.get() == Some(&Verbosity::Quiet)
}

/// Returns `text` on one line, and without the terminal's control codes that a name could hold.
pub fn plain(text: impl Display) -> String {
    text.to_string().replace(char::is_control, " ")
}

/// Prints on standard output, quiet or not.
pub fn answer(text: &str) {
    if !text.is_empty() {
        record_stdout_result(writeln!(stdout(), "{text}"));
    }
}

/// Reports the first write to standard output that fails.
pub fn record_stdout_result(result: io::Result<()>) {
    if let Err(cause) = result.and_then(|()| stdout().flush())
        && cause.kind() != io::ErrorKind::BrokenPipe
        && !HAS_STDOUT_FAILED.swap(true, Ordering::Relaxed)
    {
        error(format!("cannot write to standard output: {cause}"));
    }
}

pub fn has_stdout_failed() -> bool {
    HAS_STDOUT_FAILED.load(Ordering::Relaxed)
}

/// Prints on standard output, unless quiet.
pub fn result(text: &str) {
    if !is_quiet() {
        answer(text);
    }
}

pub fn error(message: impl Display) {
    diagnose(format!("error: {message}"));
}

pub fn warn(path: &Path, message: impl Display) {
    diagnose(format!("warning: {}: {message}", path.display()));
}

/// Tells what is going on, unless quiet.
pub fn note(message: impl Display) {
    if !is_quiet() {
        diagnose(message);
    }
}

/// Tells what is going on, if verbose.
pub fn detail(message: impl Display) {
    if is_verbose() {
        diagnose(message);
    }
}

fn diagnose(message: impl Display) {
    _ = writeln!(stderr(), "{}", plain(message));
}

/// Returns a bar, which is hidden if quiet or if standard error is not a terminal.
pub fn bar(template: &str) -> ProgressBar {
    let bar = if is_quiet() { ProgressBar::hidden() } else { ProgressBar::new(0) };
    bar.with_style(ProgressStyle::with_template(template).expect("the template is valid"))
}
