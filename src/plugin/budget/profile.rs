//! Loads a [`CostProfile`], and checks that it is for this machine.

use bevy::asset::io::Reader;
use bevy::asset::{AssetLoader, LoadContext, LoadState};
use bevy::ecs::system::SystemParam;
use bevy::prelude::*;
use bevy::render::renderer::RenderAdapterInfo;

use crate::workload::{CostProfile, ProfileError};

#[derive(TypePath)]
pub(super) struct ProfileLoader;

impl AssetLoader for ProfileLoader {
    type Asset = CostProfile;
    type Settings = ();
    type Error = ProfileError;

    async fn load(
        &self,
        reader: &mut dyn Reader,
        _: &(),
        _: &mut LoadContext<'_>,
    ) -> Result<CostProfile, ProfileError> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).await?;
        CostProfile::parse(&bytes)
    }
}

/// Returns what a profile calls the machine.
pub(in crate::plugin) fn adapter_name(adapter: &RenderAdapterInfo) -> String {
    format!("{} on {}", adapter.name, adapter.backend)
}

#[derive(SystemParam)]
pub(super) struct Profiles<'w> {
    server: Res<'w, AssetServer>,
    profiles: Res<'w, Assets<CostProfile>>,
    adapter: Option<Res<'w, RenderAdapterInfo>>,
}

impl Profiles<'_> {
    /// Returns nothing while it loads.
    pub fn get(&self, handle: &Handle<CostProfile>) -> Result<Option<&CostProfile>, String> {
        let Some(profile) = self.profiles.get(handle) else {
            return match self.server.load_state(handle) {
                LoadState::Failed(fault) => Err(fault.to_string()),
                LoadState::NotLoaded if handle.path().is_none() => Err("it is no asset".into()),
                _ => Ok(None),
            };
        };
        match self.adapter.as_deref().map(adapter_name).filter(|found| *found != profile.adapter) {
            Some(found) => {
                Err(ProfileError::OtherMachine { made: profile.adapter.clone(), found }.to_string())
            }
            None => Ok(Some(profile)),
        }
    }
}
