//! The plugin beside plain Bevy. All parts but `choice` need a Vulkan driver.

mod choice;
mod crowd;
mod lighting;
mod parts;
mod save;
#[path = "../../tests/game/turntable.rs"]
mod turntable;

use crate::{Fallible, picks};

pub fn run() -> Fallible {
    picks::run(&[
        ("choice", choice::run),
        ("crowd", crowd::run),
        ("parts", parts::run),
        ("save", save::run),
        ("lighting", lighting::run),
    ])
}
