//! Finding a row's two best scores.

use cubecl::prelude::*;

/// Below every score.
pub const LOWEST: f32 = -3e38;

/// A row's two best scores, and the centre that has the best if they differ.
#[derive(CubeType, Clone, Copy)]
pub struct BestScores {
    pub best: f32,
    pub second: f32,
    pub centre: u32,
}

/// The two best of both.
#[cube]
pub fn merge(a: &BestScores, b: &BestScores) -> BestScores {
    BestScores {
        best: max(a.best, b.best),
        second: max(max(a.second, b.second), min(a.best, b.best)),
        centre: select(b.best > a.best, b.centre, a.centre),
    }
}

/// The best scores of a few rows, which are inserted in runs of eight.
///
/// Any score but the best is in another run or at another place in its run. So it is enough to know
/// the best at each place and the two best runs, which takes fewer steps than ranking every score.
#[derive(CubeType)]
pub struct Top2 {
    places: Array<f32>,
    best: Array<f32>,
    second: Array<f32>,
    runs: Array<u32>,
}

#[cube]
impl Top2 {
    pub fn new(#[comptime] rows: usize) -> Top2 {
        let mut places = Array::<f32>::new(8 * rows);
        let mut best = Array::<f32>::new(rows);
        let mut second = Array::<f32>::new(rows);
        let mut runs = Array::<u32>::new(rows);
        #[unroll]
        for row in 0..rows {
            best[row] = LOWEST;
            second[row] = LOWEST;
            runs[row] = 0;
            #[unroll]
            for place in 0..8usize {
                places[8 * row + place] = LOWEST;
            }
        }
        Top2 { places, best, second, runs }
    }

    /// Returns the best of the run.
    pub fn insert(&mut self, row: usize, run: usize, scores: &Array<f32>) -> f32 {
        let mut top = scores[0];
        #[unroll]
        for place in 0..8usize {
            if comptime!(place > 0) {
                top = max(top, scores[place]);
            }
            self.places[8 * row + place] = max(self.places[8 * row + place], scores[place]);
        }
        let best = self.best[row];
        self.second[row] = max(self.second[row], min(best, top));
        self.runs[row] = select(top > best, run as u32, self.runs[row]);
        self.best[row] = max(best, top);
        top
    }

    /// A row's two best scores, with the scores numbered by run and place.
    pub fn best_scores(&self, row: usize) -> BestScores {
        let mut best = self.places[8 * row];
        let mut second = self.second[row];
        let mut chosen = 0u32.runtime();
        #[unroll]
        for place in 1..8usize {
            let score = self.places[8 * row + place];
            second = max(second, min(best, score));
            chosen = select(score > best, place as u32, chosen);
            best = max(best, score);
        }
        BestScores { best, second, centre: 8 * self.runs[row] + chosen }
    }
}
