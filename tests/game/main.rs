//! The plugin in headless Bevy apps. The ignored tests need a Vulkan driver or the corpus.

mod authored;
mod budget;
mod compression;
mod corpus;
mod groups;
mod harness;
mod interfaces;
mod levels;
mod loading;
mod log;
mod made;
mod queue;
mod rendered;
mod saves;
mod shading;
mod shipping;
#[path = "../support/mod.rs"]
mod support;
mod turntable;
mod unnoticed;
