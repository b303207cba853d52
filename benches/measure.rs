//! Time and memory. Processor time and peaks are read from Linux.

use std::hint::black_box;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Fallible;

/// Holds the input of a process that [`apart`] has started.
const INPUT: &str = "POLYBAKE_BENCH_INPUT";

/// Returns the result of `work`, and its seconds.
pub fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (black_box(work()), start.elapsed().as_secs_f64())
}

/// Returns the value that a `share` of `values` lie below.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

/// Returns the most memory that this process has had.
pub fn peak_bytes() -> Fallible<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.split_once("VmHWM:").and_then(|own| own.1.split_whitespace().next());
    Ok(1024.0 * peak.ok_or("Linux tells no peak")?.parse::<f64>()?)
}

/// Returns the processor time of this process, and that of its children that have ended.
pub fn processor_seconds() -> Fallible<[f64; 2]> {
    let status = std::fs::read_to_string("/proc/self/stat")?;
    let ticks = status.split(' ').skip(13).take(4).map(str::parse::<f64>);
    let ticks = ticks.collect::<Result<Vec<_>, _>>()?;
    Ok([0, 2].map(|first| (ticks[first] + ticks[first + 1]) / 100.0))
}

/// Returns the processor time of the calling thread.
#[cfg(feature = "bench")]
pub fn read_thread_seconds() -> Fallible<f64> {
    // Yielding brings the scheduler's count up to date.
    std::thread::yield_now();
    let statistics = std::fs::read_to_string("/proc/thread-self/schedstat")?;
    Ok(statistics.split(' ').next().unwrap_or_default().parse::<f64>()? / 1e9)
}

/// Returns what `command` prints, unless it fails.
pub fn output(command: &mut Command) -> Fallible<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("cannot run {program}: {error}"))?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into()),
    }
}

/// Runs `command`, and returns its processor time.
pub fn processor_time(command: &mut Command) -> Fallible<f64> {
    let [_, before] = processor_seconds()?;
    output(command)?;
    Ok(processor_seconds()?[1] - before)
}

/// Returns what this section [`serve`]s for `input`, in a process of its own, which so has its own
/// peak of memory. With 0 `threads` it has one for each core.
pub fn apart<T: DeserializeOwned>(input: impl Serialize, threads: usize) -> Fallible<T> {
    let mut child = Command::new(std::env::current_exe()?);
    child.args(std::env::args_os().skip(1)).stderr(Stdio::inherit());
    child.env(INPUT, serde_json::to_string(&input)?).env("RAYON_NUM_THREADS", threads.to_string());
    Ok(serde_json::from_slice(&output(&mut child)?)?)
}

/// If [`apart`] has started this process, answers with the result of `work`, and ends it.
pub fn serve<I: DeserializeOwned, T: Serialize>(work: impl FnOnce(I) -> Fallible<T>) -> Fallible {
    let Ok(input) = std::env::var(INPUT) else { return Ok(()) };
    println!("{}", serde_json::to_string(&work(serde_json::from_str(&input)?)?)?);
    std::process::exit(0)
}
