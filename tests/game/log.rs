//! What Bevy and the plugin have logged, in any test of this program.

use std::io::{self, Write};
use std::sync::{Mutex, Once};

use bevy::log::{Level, tracing_subscriber};

static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Pen;

impl Write for Pen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Returns the errors that hold `word`, since the first call.
pub fn errors_about(word: &str) -> Vec<String> {
    static START: Once = Once::new();
    START.call_once(|| {
        tracing_subscriber::fmt().with_max_level(Level::ERROR).with_writer(|| Pen).init()
    });
    let log = String::from_utf8(LOG.lock().unwrap().clone()).unwrap();
    log.lines().filter(|line| line.contains(word)).map(Into::into).collect()
}
