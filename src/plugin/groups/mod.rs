//! Selects the level of each node group of each spawned scene, and assigns its draws to the members.
//!
//! A group whose members the game has changed draws level 0, which leaves each member to its own chain.

mod part;
mod select;
mod validate;

pub(super) use self::part::{ChangedModels, ModelInstance, ModelNode, ModelPart};
pub(super) use self::select::{GroupStates, select_group_levels};
