//! Triangles against size on screen, as SVG. Both axes are logarithmic.

use maud::{Html, html};

use super::{Baked, number};

const WIDTH: f32 = 600.0;
const HEIGHT: f32 = 280.0;
/// The ends of the axes, from the smallest value to the largest.
const ACROSS: [f32; 2] = [84.0, WIDTH - 24.0];
const UP: [f32; 2] = [HEIGHT - 44.0, 12.0];
/// The sizes at the ends of the axis, as powers of two.
const OCTAVES: [u32; 2] = [3, 12];
/// Up to this many models get a colour and a name each.
const NAMED: usize = 6;

/// Draws a stepped line for each model, which leads to its section.
pub fn plot(models: &[Baked]) -> Html {
    let sizes = || (OCTAVES[0]..=OCTAVES[1]).map(|octave| 1u32 << octave);
    let drawn = || models.iter().filter(|baked| baked.preview.triangles > 0);
    let counts = || drawn().flat_map(|baked| sizes().map(|size| baked.triangles_at(size).max(1)));
    let decades = [counts().min().unwrap_or(1).ilog10(), counts().max().unwrap_or(1).ilog10() + 1];
    let x = |size: u32| place((size as f32).log2(), OCTAVES, ACROSS);
    let y = |triangles: usize| place((triangles.max(1) as f32).log10(), decades, UP);
    let line = |baked: &Baked| -> String {
        let start = format!("M{} {}", ACROSS[0], y(baked.triangles_at(1 << OCTAVES[0])));
        let step = |size| format!("V{}H{}", y(baked.triangles_at(size)), x(size));
        [start].into_iter().chain(sizes().skip(1).map(step)).collect()
    };
    let is_named = (2..=NAMED).contains(&models.len());
    let color = |index: usize| format!("color-{}", if is_named { index } else { 0 });
    // The more lines there are, the fainter each is, so that their density shows.
    let opacity = (NAMED as f32 / models.len() as f32).powf(0.6).clamp(0.04, 1.0);
    html! {
        figure.plot style=(format!("--opacity: {opacity:.2}")) {
            svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label="Triangles against size on screen" {
                @for size in sizes() {
                    path.grid d={ "M" (x(size)) " " (UP[0]) "V" (UP[1]) } {}
                    text x=(x(size)) y=(UP[0] + 16.0) text-anchor="middle" { (size) }
                }
                @for triangles in (decades[0]..=decades[1]).map(|decade| 10usize.saturating_pow(decade)) {
                    path.grid d={ "M" (ACROSS[0]) " " (y(triangles)) "H" (ACROSS[1]) } {}
                    text x=(ACROSS[0] - 6.0) y=(y(triangles) + 4.0) text-anchor="end" { (number(triangles)) }
                }
                text x=(ACROSS[0].midpoint(ACROSS[1])) y=(HEIGHT - 6.0) text-anchor="middle" {
                    "Size on screen, in pixels"
                }
                text transform={ "translate(12 " (UP[0].midpoint(UP[1])) ") rotate(-90)" } text-anchor="middle" {
                    "Triangles drawn"
                }
                @for (index, baked) in drawn().enumerate() {
                    a href={ "#" (baked.id) } {
                        path class={ "line " (color(index)) } d=(line(baked)) { title { (baked.name) } }
                    }
                }
            }
            @if is_named {
                figcaption { @for (index, baked) in drawn().enumerate() { span class=(color(index)) { (baked.name) } } }
            }
        }
    }
}

/// Returns where `value` lies on an axis whose `ends` stand for `range`.
fn place(value: f32, range: [u32; 2], ends: [f32; 2]) -> f32 {
    let share = (value - range[0] as f32) / (range[1] - range[0]) as f32;
    (ends[0] + share * (ends[1] - ends[0])).round()
}
