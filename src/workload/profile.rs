//! What a calibration has found out about one machine, as a RON file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Attribute, Estimator, Renderer};

/// The version of the format that this crate reads and writes.
const VERSION: u32 = 1;

/// Predicts frame times on the machine that it was made on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "plugin", derive(bevy::asset::Asset, bevy::reflect::TypePath))]
#[serde(deny_unknown_fields)]
pub struct CostProfile {
    polybake_profile: u32,
    /// The graphics adapter and its API, as Bevy names them.
    pub adapter: String,
    /// One for each renderer that was timed.
    pub renderers: BTreeMap<Renderer, Calibration>,
}

/// The part of a [`CostProfile`] for one renderer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Calibration {
    /// The mean relative error on generated scenes that a fit had not seen.
    pub error: f64,
    /// The mean relative difference between two measurements of one scene.
    pub noise: f64,
    /// Predicts milliseconds.
    pub estimator: Estimator<Attribute>,
}

/// Why a [`CostProfile`] cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum ProfileError {
    #[error("it cannot be read: {0}")]
    Read(#[from] std::io::Error),
    #[error("it is not a profile that `polybake calibrate` wrote")]
    NotAProfile,
    #[error("it is a profile of version {0}, and this release reads {VERSION}")]
    Version(u32),
    #[error("line {line}: {fault}")]
    Malformed { line: usize, fault: String },
    #[error("its weights for the {0:?} renderer are damaged; calibrate again")]
    Damaged(Renderer),
    #[error("it has no times for the {0:?} renderer; calibrate again with that one")]
    NoRenderer(Renderer),
    #[error("it was made on {made}, but this is {found}; calibrate on this machine")]
    OtherMachine { made: String, found: String },
}

/// What every version of the format starts with.
#[derive(Deserialize)]
struct Heading {
    #[serde(default)]
    polybake_profile: u32,
}

impl CostProfile {
    /// Returns a profile in the current format.
    pub fn new(adapter: String, renderers: BTreeMap<Renderer, Calibration>) -> Self {
        Self { polybake_profile: VERSION, adapter, renderers }
    }

    /// Checks a file's content.
    pub fn parse(bytes: &[u8]) -> Result<Self, ProfileError> {
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let malformed = |error: ron::error::SpannedError| match text.contains("polybake_profile") {
            true => {
                ProfileError::Malformed { line: error.span.end.line, fault: error.code.to_string() }
            }
            false => ProfileError::NotAProfile,
        };
        let profile: Self =
            match ron::from_str::<Heading>(&text).map_err(malformed)?.polybake_profile {
                0 => return Err(ProfileError::NotAProfile),
                VERSION => ron::from_str(&text).map_err(malformed)?,
                other => return Err(ProfileError::Version(other)),
            };
        match profile.renderers.iter().find(|own| !own.1.estimator.is_sound()) {
            Some((&renderer, _)) => Err(ProfileError::Damaged(renderer)),
            None => Ok(profile),
        }
    }

    /// Returns a file's content.
    pub fn to_ron(&self) -> String {
        super::to_ron(self, 5)
    }

    /// Returns the part for one renderer.
    pub fn renderer(&self, renderer: Renderer) -> Result<&Calibration, ProfileError> {
        self.renderers.get(&renderer).ok_or(ProfileError::NoRenderer(renderer))
    }
}
