//! A model file, read and validated.

use std::path::{Path, PathBuf};

use super::files::require;
use super::gltf::AttributeSet;
use super::obj::{self, Obj};
use super::ply::{self, Ply};
use super::{Document, Files, FormatError, stl};
use crate::mesh::{Chain, Geometry, Material, Mesh, Model, Primitive, Texture};
use crate::schema::{Draw, LodGroup, SourceDraw};

/// The formats that are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// `.glb`, `.gltf`, or `.vrm`, which is GLB by another name.
    Gltf,
    /// Wavefront `.obj`, with its `.mtl`.
    Obj,
    /// `.stl`, as text or binary.
    Stl,
    /// `.ply`, as text or binary.
    Ply,
}

impl Kind {
    /// What files of any kind are called, in words for a person.
    pub const ENDINGS: &str = ".glb, .gltf, .vrm, .obj, .stl or .ply";

    /// Returns the format that `path` is named as, in any letter case.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "glb" | "gltf" | "vrm" => Some(Self::Gltf),
            "obj" => Some(Self::Obj),
            "stl" => Some(Self::Stl),
            "ply" => Some(Self::Ply),
            _ => None,
        }
    }

    /// Returns what a file of this kind at `path` is called once baked.
    pub fn baked_path(self, path: &Path) -> PathBuf {
        match self {
            Self::Gltf => path.to_owned(),
            Self::Obj | Self::Stl | Self::Ply => path.with_extension("glb"),
        }
    }
}

/// A file's content twice over: whole, to write again, and as the model to bake.
#[derive(Debug)]
pub struct Source {
    /// Everything in the file, as glTF.
    pub document: Document,
    /// What the bake needs of it.
    pub model: Model,
    /// The levels that it already has.
    pub groups: Vec<LodGroup>,
    /// For each mesh, the index of its group.
    mesh_groups: Vec<Option<usize>>,
    textures: Vec<(Option<String>, Texture)>,
}

impl Source {
    /// Reads the model at `path` among `files`, with the files that it names.
    pub fn read(path: &Path, files: &dyn Files) -> Result<Self, FormatError> {
        Self::new(Document::read(path, files)?)
    }

    /// Like [`Self::read`], but first removes the levels of an earlier bake.
    pub fn read_unbaked(path: &Path, files: &dyn Files) -> Result<Self, FormatError> {
        Self::without_levels(Document::read(path, files)?, AttributeSet::Generated)
    }

    /// Like [`Self::read_unbaked`], without the normals and tangents that a loader would generate.
    pub fn read_stored_attributes(path: &Path, files: &dyn Files) -> Result<Self, FormatError> {
        Self::without_levels(Document::read(path, files)?, AttributeSet::Stored)
    }

    fn without_levels(
        mut document: Document,
        attribute_set: AttributeSet,
    ) -> Result<Self, FormatError> {
        let stranded = document.remove_groups()?;
        let mut source = Self::with_attributes(document, attribute_set)?;
        stranded.into_iter().for_each(|mesh| source.model.meshes[mesh] = Mesh::default());
        Ok(source)
    }

    /// Validates `document` and extracts its model.
    pub fn new(document: Document) -> Result<Self, FormatError> {
        Self::with_attributes(document, AttributeSet::Generated)
    }

    fn with_attributes(
        document: Document,
        attribute_set: AttributeSet,
    ) -> Result<Self, FormatError> {
        let textures = document.textures();
        let model = document.model(&textures, attribute_set)?;
        let (groups, mut mesh_groups) = (document.read_groups()?, vec![None; model.meshes.len()]);
        for (index, group) in groups.iter().enumerate() {
            group.get_mesh().inspect(|&mesh| mesh_groups[mesh] = Some(index));
        }
        Ok(Self { document, model, groups, mesh_groups, textures })
    }

    /// Appends the levels of `chain` and any `proxy` to the document and the model, and their group to `groups`.
    ///
    /// `hosts` has for each primitive of a level the index of the one of `members` that draws it, in rising order.
    pub(crate) fn add_chain(
        &mut self,
        members: Vec<SourceDraw>,
        hosts: &[usize],
        chain: &Chain,
        proxy: Option<&Geometry>,
    ) {
        let mut group = self.document.add_levels(members, hosts, chain);
        let mut added = Vec::new();
        for (level, stored) in
            chain.levels.iter().zip(&group.levels).filter(|(_, stored)| !stored.draws.is_empty())
        {
            let create_primitive = |draw: &Draw| {
                let (host, index) =
                    (group.members[draw.host], hosts.partition_point(|&host| host < draw.host));
                let materials =
                    self.model.meshes[host.mesh].primitives[host.primitive].materials.clone();
                Primitive { geometry: level.primitives[index].geometry.clone(), materials }
            };
            added.push(Mesh { primitives: stored.draws.iter().map(create_primitive).collect() });
        }
        if let Some((mesh, proxy)) = group.get_mesh().zip(proxy) {
            group.proxy = Some(self.document.add_proxy(mesh, proxy));
            added.push(Primitive::new(proxy.clone(), Material::default()).into());
        }
        for mesh in added {
            let name = &self.document.json()["meshes"][self.model.meshes.len()]["name"];
            self.model.mesh_names.push(name.as_str().unwrap_or_default().into());
            self.model.meshes.push(mesh);
        }
        group.get_mesh().inspect(|&mesh| self.mesh_groups[mesh] = Some(self.groups.len()));
        self.groups.push(group);
    }

    /// Returns the group of `mesh`, if it is baked.
    pub fn get_mesh_group(&self, mesh: usize) -> Option<&LodGroup> {
        Some(&self.groups[(*self.mesh_groups.get(mesh)?)?])
    }

    /// Returns the merged and the authored groups.
    pub fn list_node_groups(&self) -> impl Iterator<Item = &LodGroup> {
        self.groups.iter().filter(|group| group.get_mesh().is_none())
    }

    /// Returns the faults that did not stop the work, among them textures that failed to decode.
    pub fn warnings(&self) -> Vec<String> {
        let undecoded = self.textures.iter().filter_map(|(name, texture)| {
            let (name, fault) = (name.as_ref()?, texture.fault()?);
            Some(format!("{name} cannot be shown ({fault}), so the meter draws noise in its place"))
        });
        self.document.warnings().iter().cloned().chain(undecoded).collect()
    }
}

impl Document {
    /// Reads a file of any [`Kind`] as glTF, without looking at its meshes.
    pub fn read(path: &Path, files: &dyn Files) -> Result<Self, FormatError> {
        match Kind::of(path).ok_or(FormatError::UnknownKind)? {
            Kind::Gltf => Self::parse(&require(files, path)?, path, files),
            Kind::Obj => {
                let obj = Obj::parse(&require(files, path)?)?;
                obj::convert(&obj, path, files)
            }
            Kind::Stl => stl::convert(&require(files, path)?, path, files),
            Kind::Ply => {
                let ply = Ply::parse(&require(files, path)?)?;
                ply::convert(&ply, path, files)
            }
        }
    }
}
