//! The baker from outside: through the library, and through the `polybake` binary.

mod broken;
mod browser;
mod command;
mod compressed;
mod conversion;
mod corpus;
mod cost;
mod deletion;
mod depfile;
mod faults;
mod files;
mod fit;
mod imports;
mod merging;
mod meter;
mod overwrite;
mod prediction;
mod probe;
mod properties;
mod proxy;
mod released;
mod report;
mod rigs;
mod scale;
mod scenes;
mod schedule;
#[path = "../support/solids.rs"]
mod solids;
mod sparsify;
#[path = "../support/spectra.rs"]
mod spectra;
mod split;
mod strips;
#[path = "../support/mod.rs"]
mod support;
mod surfaces;
mod survival;
mod textures;
mod watch;
