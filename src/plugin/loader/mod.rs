//! Adds a [`LodChain`] to each mesh and each file that Bevy's glTF loader reads, and links their entities to them.

mod parts;

use std::collections::BTreeSet;

use bevy::asset::LoadContext;
use bevy::gltf::extensions::{
    ErasedGltfExtensionHandler, GltfExtensionHandler, GltfExtensionHandlers,
};
use bevy::gltf::{GltfLoaderSettings, GltfMesh, GltfPlugin, gltf};
use bevy::platform::collections::{HashMap, HashSet};
use bevy::prelude::*;

use self::parts::mark_parts;
use super::asset::{LodChain, LodDraw, LodLevel, NodeGroup, weighted_joints};
use super::drawn::Lod;
use super::layout::{turn, turned};
#[cfg(feature = "baker")]
use super::runtime_bake::{Order, hash_hierarchy};
use crate::schema::{Draw, EXTENSION, FileLayout, LodGroup, parse_groups};

/// The label of the chain that has a file's node groups.
const FILE_CHAIN_LABEL: &str = "Lod";

/// The loader works on a fresh clone for each file.
#[derive(Clone, Default)]
struct LodExtensionHandler {
    /// Whether the loader rotates meshes to Bevy's forward direction.
    rotates_meshes: bool,
    layout: FileLayout,
    mesh_groups: HashMap<usize, LodGroup>,
    node_groups: Vec<LodGroup>,
    /// The meshes that hold levels and proxies.
    added_meshes: HashSet<usize>,
    /// The weighted joints of each mesh that has been given a chain.
    chained_meshes: HashMap<usize, Vec<u16>>,
    has_file_chain: bool,
    /// The entity of each node of the scene that is being built.
    node_entities: HashMap<usize, Entity>,
    /// For a file that is not baked and draws several primitives, the hash of its nodes, and each mesh's request.
    #[cfg(feature = "baker")]
    unbaked: Option<(blake3::Hash, Vec<std::sync::Arc<Order>>)>,
}

pub(super) fn install(app: &mut App) {
    let plugins = app.get_added_plugins::<GltfPlugin>();
    let rotates_meshes = plugins.first().is_some_and(|gltf| gltf.convert_coordinates.rotate_meshes);
    if let Some(handlers) = app.world().get_resource::<GltfExtensionHandlers>() {
        let handler = Box::new(LodExtensionHandler { rotates_meshes, ..default() });
        bevy::tasks::block_on(handlers.0.write()).push(handler);
    }
}

fn format_chain_label(mesh: usize) -> String {
    format!("Mesh{mesh}/Lod")
}

fn format_primitive_label(mesh: usize, primitive: usize) -> String {
    GltfAssetLabel::Primitive { mesh, primitive }.to_string()
}

impl LodExtensionHandler {
    fn list_primitives<'a>(&self, context: &'a LoadContext, mesh: usize) -> Vec<&'a Mesh> {
        let get_primitive =
            |primitive| context.get_labeled(format_primitive_label(mesh, primitive))?.get();
        (0..self.layout.primitive_counts[mesh]).filter_map(get_primitive).collect()
    }

    /// Returns the bounds, the levels and the proxy of a baked `group`.
    fn load_group(&self, context: &mut LoadContext, group: &LodGroup) -> LodChain {
        let mut get_handle =
            |mesh, primitive| context.get_label_handle(format_primitive_label(mesh, primitive));
        let mut load_draw = |draw: Option<Draw>| match draw {
            Some(draw) if draw.is_source_of(&group.members[draw.host]) => LodDraw::Source,
            Some(draw) => LodDraw::Mesh(get_handle(draw.mesh, draw.primitive)),
            None => LodDraw::Hidden,
        };
        let levels = group.levels.iter().map(|level| LodLevel {
            max_pixels: level.max_pixels,
            draws: group.assign_draws(Some(level)).into_iter().map(&mut load_draw).collect(),
        });
        LodChain {
            levels: levels.collect(),
            bounds: turned(group.bounds, turn(self.rotates_meshes)),
            draft: group.draft,
            proxy: group.proxy.map(|mesh| get_handle(mesh, 0)),
            ..default()
        }
    }

    /// Returns the chain of `mesh`, unless it can never have levels.
    fn create_mesh_chain(&mut self, context: &mut LoadContext, mesh: usize) -> Option<LodChain> {
        let chain = match self.mesh_groups.remove(&mesh) {
            Some(group) => self.load_group(context, &group),
            #[cfg(feature = "baker")]
            None => {
                let primitives = self.list_primitives(context, mesh);
                let order = Order::for_mesh(context.path(), mesh, self.rotates_meshes, &primitives);
                self.unbaked.iter_mut().for_each(|(_, orders)| orders.push(order.clone()));
                LodChain { order: Some(order), ..default() }
            }
            #[cfg(not(feature = "baker"))]
            None => return None,
        };
        let get_id = |primitive| {
            context.get_label_handle::<Mesh>(format_primitive_label(mesh, primitive)).id()
        };
        Some(LodChain {
            sources: (0..self.layout.primitive_counts[mesh]).map(get_id).collect(),
            joints: weighted_joints(self.list_primitives(context, mesh)),
            just_loaded: true,
            ..chain
        })
    }

    /// Returns the chain with the file's node groups, unless it can never have any.
    fn create_file_chain(&mut self, context: &mut LoadContext) -> Option<LodChain> {
        #[cfg(feature = "baker")]
        if let Some((hierarchy, meshes)) = self.unbaked.take() {
            let order =
                Order::for_node_groups(context.path(), self.rotates_meshes, hierarchy, meshes);
            return Some(LodChain { order: Some(order), ..default() });
        }
        let load_group = |group: &LodGroup| {
            let member_joints =
                group.members.iter().filter_map(|member| self.chained_meshes.get(&member.mesh));
            let joints =
                member_joints.flatten().copied().collect::<BTreeSet<u16>>().into_iter().collect();
            NodeGroup {
                members: group.members.clone(),
                finest_member_count: group.finest_member_count,
                chain: LodChain { joints, ..self.load_group(context, group) },
            }
        };
        let node_groups = self.node_groups.iter().map(load_group).collect();
        Some(LodChain { node_groups, ..default() }).filter(|chain| !chain.node_groups.is_empty())
    }
}

impl GltfExtensionHandler for LodExtensionHandler {
    fn dyn_clone(&self) -> Box<dyn ErasedGltfExtensionHandler> {
        Box::new(self.clone())
    }

    fn on_root(
        &mut self,
        context: &mut LoadContext,
        file: &gltf::Gltf,
        settings: &GltfLoaderSettings,
    ) {
        self.rotates_meshes =
            settings.convert_coordinates.map_or(self.rotates_meshes, |axes| axes.rotate_meshes);
        self.layout = FileLayout {
            primitive_counts: file.meshes().map(|mesh| mesh.primitives().len()).collect(),
            node_meshes: file.nodes().map(|node| Some(node.mesh()?.index())).collect(),
        };
        let meshes: Vec<gltf::Mesh> = file.meshes().collect();
        let mesh_extensions = meshes.iter().map(|mesh| mesh.extension_value(EXTENSION));
        let groups = parse_groups(file.extension_value(EXTENSION), mesh_extensions, &self.layout)
            .inspect_err(|error| warn!("{}: {error}", context.path()))
            .unwrap_or_default();
        if groups.iter().any(|group| group.draft) {
            warn!(
                "{}: its levels are unchecked drafts; bake it without `--draft` to ship it",
                context.path()
            );
        }
        #[cfg(feature = "baker")]
        {
            let FileLayout { primitive_counts, node_meshes } = &self.layout;
            let draw_count: usize =
                node_meshes.iter().flatten().map(|&mesh| primitive_counts[mesh]).sum();
            self.unbaked =
                (groups.is_empty() && draw_count > 1).then(|| (hash_hierarchy(file), Vec::new()));
        }
        self.added_meshes = groups.iter().flat_map(LodGroup::list_added_meshes).collect();
        for group in groups {
            match group.get_mesh() {
                Some(mesh) => _ = self.mesh_groups.insert(mesh, group),
                None => self.node_groups.push(group),
            }
        }
    }

    fn on_gltf_mesh(&mut self, context: &mut LoadContext, mesh: &gltf::Mesh, _: Handle<GltfMesh>) {
        let mesh = mesh.index();
        if !self.added_meshes.contains(&mesh)
            && let Some(chain) = self.create_mesh_chain(context, mesh)
        {
            self.chained_meshes.insert(mesh, chain.joints.clone());
            context.add_labeled_asset(format_chain_label(mesh), chain);
        }
        if mesh + 1 == self.layout.primitive_counts.len()
            && let Some(chain) = self.create_file_chain(context)
        {
            context.add_labeled_asset(FILE_CHAIN_LABEL, chain);
            self.has_file_chain = true;
        }
    }

    fn on_spawn_mesh_and_material(
        &mut self,
        context: &mut LoadContext,
        primitive: &gltf::Primitive,
        mesh: &gltf::Mesh,
        _: &gltf::Material,
        entity: &mut EntityWorldMut,
        _: &str,
    ) {
        if self.chained_meshes.contains_key(&mesh.index()) {
            let chain = context.get_label_handle(format_chain_label(mesh.index()));
            entity.insert(Lod { chain, primitive: primitive.index() });
        }
    }

    fn on_gltf_node(
        &mut self,
        _: &mut LoadContext,
        node: &gltf::Node,
        entity: &mut EntityWorldMut,
    ) {
        self.node_entities.insert(node.index(), entity.id());
    }

    fn on_scene_completed(
        &mut self,
        context: &mut LoadContext,
        _: &gltf::Scene,
        root: Entity,
        scene: &mut World,
    ) {
        let nodes = std::mem::take(&mut self.node_entities);
        if self.has_file_chain {
            mark_parts(scene, root, &nodes, context.get_label_handle(FILE_CHAIN_LABEL));
        }
    }
}
