//! The models in `$POLYBAKE_CORPUS`.

use std::process::Command;

use crate::support::Scratch;

impl Scratch {
    /// Bakes a file or a folder of the corpus into this one, and returns the command's report.
    pub fn bake_corpus(&self, path: &str, flags: &[&str]) -> serde_json::Value {
        let corpus = std::env::var("POLYBAKE_CORPUS").expect("POLYBAKE_CORPUS is not set");
        let cache = std::env::var_os("POLYBAKE_CACHE").unwrap_or(self.path("cache").into());
        let mut bake = Command::new(env!("CARGO_BIN_EXE_polybake"));
        bake.env("POLYBAKE_CACHE", cache)
            .args(["bake", &format!("{corpus}/{path}"), "--json"])
            .args(flags);
        serde_json::from_slice(&bake.arg("-o").arg(self.path("")).output().unwrap().stdout).unwrap()
    }
}
