//! `Goal::Triangles`: the best look within a count of triangles.

use super::SimplifyInput;
use crate::bake::BakeError;
use crate::bake::level::{FEWEST, Passed, start};
use crate::decimate::Decimator;
use crate::mesh::ImageError;
use crate::meter::{Meter, Query};

/// Each visible mesh keeps a face or two if that takes no more than this fraction of the budget.
const MAX_RESERVED_FRACTION: f32 = 0.25;
const REFINEMENT_ITERATIONS: usize = 6;

impl SimplifyInput<'_> {
    /// Finds the size at which `budget` triangles about meet the limits, and the best look there.
    pub(super) fn simplify_to_count(&self, budget: usize) -> Result<(u32, Passed), BakeError> {
        // A stricter mesh takes a larger part of the budget. It does not lower the size, at which
        // small meshes beside it would vanish.
        let tolerance = self.list_tolerances().fold(0.0, f32::max);
        let clamp_size = |pixels: f32| pixels.clamp(16.0, 1024.0) as u32;
        let (trial, mut decimator) =
            self.prepare_decimator(clamp_size(budget as f32 / 8.0), tolerance, budget);
        self.collapse_to_count(&mut decimator, budget)?;
        // A level's NMSE, as a fraction of its limit, grows a little faster than its size.
        let errors = trial.errors(&self.scene.with_meshes(decimator.candidate().meshes));
        let headroom = ImageError::limits(tolerance, trial.pixels() as f32).nmse / errors.nmse;
        let pixels = clamp_size(trial.pixels() as f32 * headroom.powf(0.7));

        let (meter, mut decimator) = self.prepare_decimator(pixels, tolerance, budget);
        let limits = ImageError::limits(tolerance, pixels as f32);
        let score = |errors: ImageError| {
            errors.nmse / limits.nmse + 0.05 * (errors.patch / limits.patch).sqrt()
        };
        let mut results = Vec::new();
        for _ in 0..REFINEMENT_ITERATIONS {
            let triangles = self.collapse_to_count(&mut decimator, budget)?;
            let candidate = decimator.candidate();
            let query = Query { alarm: limits.patch, advice: true, ..Query::ERRORS };
            let reading =
                meter.read(&self.scene.with_meshes(candidate.meshes.clone()), query, None);
            decimator.refit(&candidate, &reading.advice);
            decimator.repair(&candidate, &reading.faults, 1);
            results.push(Passed { meshes: candidate.meshes, triangles, errors: reading.errors });
        }
        let best = results.into_iter().min_by(|a, b| score(a.errors).total_cmp(&score(b.errors)));
        Ok((pixels, best.expect("there is at least one iteration")))
    }

    fn prepare_decimator(
        &self,
        pixels: u32,
        tolerance: f32,
        budget: usize,
    ) -> (Meter<'_>, Decimator<'_>) {
        let mut meter = Meter::new(&self.scene, pixels, 0);
        let exposed = self.occlusion.expose_meshes(self.model, &self.scene, &self.kept, &mut meter);
        let is_visible = |mesh: usize| {
            meter.get_mesh_exposure(mesh).iter().any(|triangle| triangle.pixels > 0.0)
        };
        let is_affordable =
            (FEWEST * self.scene.instances.len()) as f32 <= MAX_RESERVED_FRACTION * budget as f32;
        let mut is_required: Vec<bool> =
            (0..self.kept.len()).map(|mesh| is_affordable && is_visible(mesh)).collect();
        exposed.iter().for_each(|mesh| is_required[mesh.index] = true);
        let cost_scales: Vec<f32> =
            self.per_mesh.iter().map(|settings| tolerance / settings.tolerance).collect();

        let mut decimator = start(&self.scene, &self.locks, &meter, tolerance)
            .with_required_meshes(is_required)
            .with_cost_scales(&cost_scales);
        decimator.aim_at(pixels, meter.exposure());
        (meter, decimator)
    }

    /// Returns the number of triangles that are drawn then, or what keeps it above `budget`.
    fn collapse_to_count(
        &self,
        decimator: &mut Decimator,
        budget: usize,
    ) -> Result<usize, BakeError> {
        let skipped = self.scene.instances.iter().filter(|&&mesh| self.kept[mesh]);
        // A skipped mesh is written as it is, with any triangles that the decimator has left out.
        let skipped_count: usize =
            skipped.map(|&mesh| self.model.meshes[mesh].triangle_count()).sum();
        let omitted_count = skipped_count - decimator.count_triangles_in(&self.kept);
        decimator.spend(f64::INFINITY, budget.saturating_sub(omitted_count).max(FEWEST));
        let triangles = decimator.triangle_count() + omitted_count;
        if (1..=budget).contains(&triangles) {
            return Ok(triangles);
        }
        let has_locked_borders =
            (self.locks.0.iter().zip(&self.kept)).any(|(locks, kept)| !kept && !locks.is_empty());
        let card_count = decimator.count_card_triangles();
        let causes = [
            (card_count > 0)
                .then(|| format!("{card_count} are cut-out cards, which are never collapsed")),
            (skipped_count > 0)
                .then(|| format!("{skipped_count} are in meshes that the settings skip")),
            (has_locked_borders && card_count + skipped_count <= budget)
                .then(|| "locked borders hold their vertices, unless `borders` is `Free`".into()),
        ];
        let mut causes: Vec<String> = causes.into_iter().flatten().collect();
        if causes.is_empty() {
            causes.push("any further collapse would flip a triangle or remove a mesh".into());
        }
        Err(BakeError::Unreachable {
            triangles: triangles.max(budget + 1),
            cause: causes.join("; "),
        })
    }
}
