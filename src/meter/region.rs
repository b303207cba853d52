//! The part of a picture that has to be drawn again.

use super::camera::Camera;
use super::difference::PATCH;
use super::raster::BLOCKS;

/// For each tile, a bit for each block of each row.
pub struct Region {
    pub tiles: Vec<[u16; BLOCKS]>,
}

impl Region {
    /// Returns the region with the `stale` patches of a picture, and `apron` pixels around them.
    pub fn new(camera: &Camera, stale: &[bool], apron: usize) -> Self {
        let [columns, rows] = camera.tiles();
        let mut tiles = vec![[0; BLOCKS]; columns * rows];
        // The blocks along one axis that reach into a range of patches.
        let blocks = |first: usize, end: usize, tiles: usize| {
            let low = (first * PATCH).saturating_sub(apron) << camera.cell_shift;
            let high = (end * PATCH + apron) << camera.cell_shift;
            low / 2..high.div_ceil(2).min(tiles * BLOCKS)
        };
        for (y, patches) in stale.chunks(camera.width / PATCH).enumerate() {
            let mut x = 0;
            while let Some(first) =
                patches[x..].iter().position(|&stale| stale).map(|skip| x + skip)
            {
                x = first + patches[first..].iter().take_while(|&&stale| stale).count();
                let across = blocks(first, x, columns);
                for column in across.start / BLOCKS..across.end.div_ceil(BLOCKS) {
                    let below =
                        |end: usize| (1u32 << end.saturating_sub(column * BLOCKS).min(BLOCKS)) - 1;
                    let bits = (below(across.end) & !below(across.start)) as u16;
                    for row in blocks(y, y + 1, rows) {
                        tiles[row / BLOCKS * columns + column][row % BLOCKS] |= bits;
                    }
                }
            }
        }
        Self { tiles }
    }

    /// Returns the number of samples in it.
    pub fn samples(&self) -> u64 {
        self.tiles.as_flattened().iter().map(|row| 16 * u64::from(row.count_ones())).sum()
    }
}
