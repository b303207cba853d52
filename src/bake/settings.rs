//! What users can set, in `polybake.ron` or in code.

use std::borrow::Cow;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use ron::value::RawValue;
use serde::{Deserialize, Serialize};

use super::BakeError;
use crate::decimate::Borders;
use crate::fit::MAX_TRIANGLES;
use crate::format::{Files, Folder, FormatError, WriteGuard, decode_text};
use crate::mesh::Model;
use crate::predict::Network;
use crate::strip::Topology;

/// The name of the settings file in an asset root.
pub const SETTINGS_FILE: &str = "polybake.ron";

/// How models are baked. Shared by the library, the command and the plugin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How far a level may differ from its source: above 0, up to 0.1. Default 0.001.
    ///
    /// At a size of `P` pixels, NMSE may reach `tolerance × 1024 / P`, and the patch error `tolerance × 100`.
    pub tolerance: f32,
    /// Whether levels are strips or lists.
    pub topology: Topology,
    /// Which open borders stay where they are.
    pub borders: Borders,
    /// The most triangles of each mesh's hull for collision, from 4 up. Default 0, for none.
    pub proxy: u32,
    /// Other values for some files or meshes. Later ones win.
    pub overrides: Vec<Override>,
    /// Where finished bakes are kept.
    pub cache: CacheSettings,
    /// A file of weights from `polybake train`, to predict with. Default: the shipped weights.
    pub network: Option<PathBuf>,
}

/// Values for the meshes that match both patterns. Patterns are globs, in any letter case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Override {
    /// Matches a file's path under the asset root, such as `props/**`. Default: all.
    pub path: Option<String>,
    /// Matches the name of a mesh, or of a node that draws it. Default: all.
    pub mesh: Option<String>,
    /// See [`Settings::tolerance`].
    pub tolerance: Option<f32>,
    /// See [`Settings::topology`].
    pub topology: Option<Topology>,
    /// See [`Settings::borders`].
    pub borders: Option<Borders>,
    /// See [`Settings::proxy`].
    pub proxy: Option<u32>,
    /// Whether to leave the meshes as they are.
    pub skip: Option<bool>,
}

/// The cache is safe to delete, and to share between processes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CacheSettings {
    /// Default: `$POLYBAKE_CACHE`, or else `polybake` in the user's cache folder.
    pub folder: Option<PathBuf>,
    /// Past this size, the entries that were used longest ago go. 0 turns the cache off. Default 2048.
    pub megabytes: u64,
}

/// The settings of one mesh, with the overrides applied.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct MeshSettings {
    /// See [`Settings::tolerance`].
    pub tolerance: f32,
    /// See [`Settings::topology`].
    pub topology: Topology,
    /// See [`Settings::borders`].
    pub borders: Borders,
    /// See [`Settings::proxy`]. No chain depends on it, so it is no part of their keys.
    #[serde(skip)]
    pub proxy: u32,
    /// See [`Override::skip`].
    pub skip: bool,
}

impl Default for Settings {
    fn default() -> Self {
        let MeshSettings { tolerance, topology, borders, .. } = MeshSettings::default();
        Self {
            tolerance,
            topology,
            borders,
            proxy: 0,
            overrides: Vec::new(),
            cache: CacheSettings::default(),
            network: None,
        }
    }
}

impl Default for MeshSettings {
    fn default() -> Self {
        Self {
            tolerance: 0.001,
            topology: Topology::Auto,
            borders: Borders::Auto,
            proxy: 0,
            skip: false,
        }
    }
}

impl Default for CacheSettings {
    fn default() -> Self {
        Self { folder: None, megabytes: 2048 }
    }
}

impl Settings {
    /// Reads [`SETTINGS_FILE`] from an asset root. Without one, returns the defaults.
    pub fn read(root: &dyn Files) -> Result<Self, BakeError> {
        Self::parse(&read_text(root)?)
    }

    /// Returns the path of the settings file of `root`, in the letter case that it has on disk.
    pub fn locate_file(root: &Folder) -> PathBuf {
        root.0.join(root.match_case(Path::new(SETTINGS_FILE)).unwrap_or(SETTINGS_FILE.into()))
    }

    /// Returns the line number of each override in the settings file of `root`.
    pub fn locate_overrides(root: &dyn Files) -> Vec<usize> {
        #[derive(Deserialize)]
        #[serde(rename = "Settings")]
        struct RawSettings<'a> {
            #[serde(borrow)]
            overrides: Vec<&'a RawValue>,
        }
        let text = normalize_line_ends(&read_text(root).unwrap_or_default());
        let find_line = |raw: &&RawValue| {
            let offset = raw.trim().get_ron().as_ptr().addr() - text.as_ptr().addr();
            text[..offset].matches('\n').count() + 1
        };
        let raw = ron::from_str::<RawSettings>(&text);
        raw.map_or(Vec::new(), |raw| raw.overrides.iter().map(find_line).collect())
    }

    /// Protects the settings file of `root`, and the weights that these settings name.
    pub fn protect_files(&self, root: &Folder, guard: &mut WriteGuard) {
        guard.protect_file(&Self::locate_file(root));
        self.network.iter().for_each(|path| guard.protect_file(path));
    }

    /// Parses the text of a settings file, in which `Some(..)` may be left out.
    pub fn parse(text: &str) -> Result<Self, BakeError> {
        let text = &normalize_line_ends(text);
        let is_garbled = |line: &str| {
            line.split("//").next().is_some_and(|code| code.contains(char::REPLACEMENT_CHARACTER))
        };
        if let Some(index) = text.lines().position(is_garbled) {
            let fault = "it has letters that are not UTF-8; save the file as UTF-8".into();
            return Err(BakeError::Settings { path: SETTINGS_FILE.into(), line: index + 1, fault });
        }
        if text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with("//")) {
            return Ok(Self::default());
        }
        let options = ron::Options::default()
            .with_default_extension(ron::extensions::Extensions::IMPLICIT_SOME);
        options.from_str(text).map_err(|error| BakeError::Settings {
            path: SETTINGS_FILE.into(),
            line: error.span.end.line,
            fault: error.code.to_string(),
        })
    }

    /// Makes the paths in them start from the asset root `folder`, and not from the working folder.
    pub fn rooted(mut self, folder: &Path) -> Self {
        for path in self.cache.folder.iter_mut().chain(&mut self.network) {
            *path = folder.join(&path);
        }
        self
    }

    /// Returns the network that they name.
    pub(super) fn read_network(&self) -> Result<Cow<'static, Network>, BakeError> {
        let Some(path) = &self.network else { return Ok(Cow::Borrowed(Network::shipped())) };
        let bytes = Folder(PathBuf::new())
            .read(path)
            .map_err(|cause| FormatError::Read { path: path.clone(), cause })?;
        let network = Network::from_bytes(&bytes)
            .map_err(|cause| BakeError::Network { path: path.clone(), cause })?;
        Ok(Cow::Owned(network))
    }

    /// Checks the values and the patterns.
    pub fn validate(&self) -> Result<(), BakeError> {
        let tolerances =
            self.overrides.iter().filter_map(|rule| rule.tolerance).chain([self.tolerance]);
        if let Some(wrong) =
            tolerances.into_iter().find(|&tolerance| !(tolerance > 0.0 && tolerance <= 0.1))
        {
            return Err(BakeError::Tolerance(wrong));
        }
        let mut proxies = self.overrides.iter().filter_map(|rule| rule.proxy).chain([self.proxy]);
        if let Some(wrong) = proxies.find(|&count| !matches!(count as usize, 0 | 4..=MAX_TRIANGLES))
        {
            return Err(BakeError::Proxy(wrong));
        }
        self.overrides.iter().try_for_each(|rule| rule.matchers().map(drop))
    }

    /// Returns the settings of each mesh of the model at `path` under the asset root.
    pub fn for_meshes(&self, path: &Path, model: &Model) -> Result<Vec<MeshSettings>, BakeError> {
        let Self { tolerance, topology, borders, proxy, .. } = *self;
        let mut all = vec![
            MeshSettings { tolerance, topology, borders, proxy, skip: false };
            model.meshes.len()
        ];
        for rule in &self.overrides {
            let [paths, names] = rule.matchers()?;
            if paths.is_some_and(|paths| !paths.is_match(path)) {
                continue;
            }
            for (mesh, _) in model
                .names()
                .filter(|(_, name)| names.as_ref().is_none_or(|names| names.is_match(name)))
            {
                let own = &mut all[mesh];
                own.tolerance = rule.tolerance.unwrap_or(own.tolerance);
                own.topology = rule.topology.unwrap_or(own.topology);
                own.borders = rule.borders.unwrap_or(own.borders);
                own.proxy = rule.proxy.unwrap_or(own.proxy);
                own.skip = rule.skip.unwrap_or(own.skip);
            }
        }
        Ok(all)
    }

    /// Returns the indices of the overrides that apply to some mesh of the `model` at `path`.
    /// Without the model, only their path patterns are matched.
    pub fn find_matching_overrides(
        &self,
        path: &Path,
        model: Option<&Model>,
    ) -> Result<Vec<usize>, BakeError> {
        let mut indices = Vec::new();
        for (index, rule) in self.overrides.iter().enumerate() {
            let [paths, names] = rule.matchers()?;
            let matches_mesh = |(names, model): (GlobMatcher, &Model)| {
                model.names().any(|(_, name)| names.is_match(name))
            };
            if paths.is_none_or(|paths| paths.is_match(path))
                && names.zip(model).is_none_or(matches_mesh)
            {
                indices.push(index);
            }
        }
        Ok(indices)
    }
}

/// Returns the text of the settings file of `root`, which is empty if there is none.
fn read_text(root: &dyn Files) -> Result<String, FormatError> {
    match root.match_case(Path::new(SETTINGS_FILE)).and_then(|path| root.read(&path)) {
        Ok(bytes) => Ok(decode_text(&bytes).into_owned()),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(String::new()),
        Err(cause) => Err(FormatError::Read { path: SETTINGS_FILE.into(), cause }),
    }
}

/// RON ends a comment only at a line feed, and would take all after a carriage return for more of it.
fn normalize_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

impl Override {
    fn matchers(&self) -> Result<[Option<GlobMatcher>; 2], BakeError> {
        let compile = |pattern: &str| GlobBuilder::new(pattern).case_insensitive(true).build();
        let path = self
            .path
            .as_ref()
            .map(|path| compile(path.replace('\\', "/").trim_start_matches("./")));
        let globs = [path.transpose()?, self.mesh.as_deref().map(compile).transpose()?];
        Ok(globs.map(|glob| Some(glob?.compile_matcher())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mesh::Mesh;

    #[test]
    fn later_overrides_win_where_both_patterns_match() {
        let settings = Settings::parse(
            r#"(tolerance: 0.002, overrides: [
                (path: "Props/**", tolerance: 0.003, topology: Lists),
                (path: "props/*.glb", mesh: "door*", tolerance: 0.004),
                (mesh: "window", skip: true),
            ])"#,
        );
        let mut model = Model::from(Mesh::default());
        model.nodes[0].name = "Door.001".into();
        let of = |path| settings.as_ref().unwrap().for_meshes(Path::new(path), &model).unwrap()[0];
        assert_eq!(of("ship.glb"), MeshSettings { tolerance: 0.002, ..MeshSettings::default() });
        assert_eq!(of("props/a.obj").tolerance, 0.003);
        assert_eq!(
            of("props/a.glb"),
            MeshSettings { tolerance: 0.004, topology: Topology::Lists, ..MeshSettings::default() }
        );
    }

    #[test]
    fn an_unknown_key_is_named_with_its_line() {
        let message =
            Settings::parse("(\n  tolerance: 0.002,\n  tolerence: 1,\n)").unwrap_err().to_string();
        assert!(
            message.starts_with("polybake.ron, line 3:") && message.contains("tolerence"),
            "{message}"
        );
    }

    #[test]
    fn a_tolerance_must_be_positive_and_small() {
        for tolerance in [0.0, -1.0, 1.0, f32::NAN] {
            let overrides = vec![Override { tolerance: Some(tolerance), ..Override::default() }];
            assert!(matches!(
                Settings { overrides, ..Settings::default() }.validate(),
                Err(BakeError::Tolerance(_))
            ));
        }
    }
}
