//! The stage model: what the good seams say of the others.
//!
//! A stage repeats its steps to within a few pixels (Chalfoun et al., "MIST", Scientific Reports
//! 2017). So the seams of one direction depart from the layout by nearly the same amount, which
//! takes in the true overlap and the angle of the camera.

use super::layout::{AGREEMENT, Pair, difference, sum};
use super::seam::{Evidence, Match, Window, only_touch};
use super::statistics::median;

/// The most seams that are tried as the centre of the largest group that agrees.
const CENTRES: usize = 256;

/// How the seams of one direction depart from the layout.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// The usual departure.
    pub departure: [f64; 2],
    /// How far from that a sound seam may lie.
    pub bound: [f64; 2],
    /// How far from it the furthest sound seam does lie.
    pub repeatability: f64,
    /// The seams that it rests on. With none, it is a guess.
    pub seams: usize,
}

/// The steps to the right and downwards.
#[derive(Clone, Copy, Debug)]
pub struct Model {
    pub steps: [Step; 2],
    /// Whether nothing but a guess gives the overlap.
    pub is_guessed: bool,
    size: [f64; 2],
}

impl Model {
    pub fn guessed(self) -> Self {
        Self { is_guessed: true, ..self }
    }

    pub fn fit<'a>(
        seams: impl Iterator<Item = (&'a Pair, Option<Match>)> + Clone,
        size: [f64; 2],
    ) -> Self {
        let fitted = [0, 1].map(|axis| {
            let seams = seams.clone().filter(|(pair, _)| pair.axis == axis);
            Step::fit(&departures(&seams.collect::<Vec<_>>(), size), size)
        });
        let steps = [0, 1].map(|axis| {
            fitted[axis].unwrap_or_else(|| {
                // A stage is set to overlap by the same share both ways, and its axes are square.
                let mut departure = [0.0; 2];
                if let Some(Step { departure: other, .. }) = fitted[1 - axis] {
                    departure[axis] = other[1 - axis] * size[axis] / size[1 - axis];
                    departure[1 - axis] = -other[axis] * size[axis] / size[1 - axis];
                }
                let bound = size.map(|side| side * AGREEMENT + 2.0);
                Step { departure, bound, repeatability: 0.0, seams: 0 }
            })
        });
        Self { steps, is_guessed: false, size }
    }

    pub fn expected(&self, pair: &Pair) -> [f64; 2] {
        sum(pair.nominal, self.steps[pair.axis].departure)
    }

    /// Whether the tiles are expected to overlap by too little to measure.
    pub fn only_touch(&self, pair: &Pair) -> bool {
        only_touch(self.expected(pair)[pair.axis], self.size, pair.axis)
    }

    /// Whether measured seams lead one to expect this offset.
    pub fn supports(&self, pair: &Pair, found: Match) -> bool {
        self.steps[pair.axis].seams > 0 && self.bounds(pair).contains(found.offset)
    }

    /// Where a sound seam lies.
    pub fn bounds(&self, pair: &Pair) -> Window {
        Window::around(self.expected(pair), self.steps[pair.axis].bound)
    }

    /// Where a seam lies even if the stage slipped.
    pub fn surroundings(&self, pair: &Pair) -> Window {
        let bound = self.steps[pair.axis].bound;
        let share = |k: usize| if k == pair.axis { 0.05 } else { 0.1 };
        let reach = [0, 1].map(|k| (share(k) * self.size[k]).max(1.5 * bound[k]));
        let mut window = Window::around(self.expected(pair), reach);
        // A smaller overlap costs nothing to look for.
        window.high[pair.axis] = self.size[pair.axis];
        window
    }
}

/// Windows for every overlap up to 90%. A thin overlap is lost in a deep band, so they deepen by
/// turns. None reaches the offset zero, where the dust on a camera matches itself.
pub fn everywhere(pair: &Pair, size: [f64; 2]) -> [Window; 4] {
    [0.125, 0.25, 0.5, 0.9].map(|depth| {
        let mut window = Window::around(pair.nominal, size.map(|side| side / 4.0));
        window.low[pair.axis] = size[pair.axis] * (1.0 - depth);
        window.high[pair.axis] =
            size[pair.axis] * if depth > 0.125 { 1.0 - depth / 3.0 } else { 1.0 };
        window
    })
}

/// The departures that the step of one direction rests on: of the seams that overlap, or of those
/// that only touch if they are more.
fn departures(seams: &[(&Pair, Option<Match>)], size: [f64; 2]) -> Vec<[f64; 2]> {
    let (mut touching, mut overlapping) = (Vec::new(), Vec::new());
    for &(pair, found) in seams {
        let Some(found) = found else { continue };
        let departure = difference(found.offset, pair.nominal);
        match found.evidence {
            Evidence::Touching => touching.push(departure),
            _ => overlapping.push((departure, found.is_strong())),
        }
    }
    let is_alone = seams.len() <= 3 && overlapping.is_empty();
    let overlapping = trusted(&overlapping, size);
    // One seam of many may be chance. It neither makes tiles touch, nor overrules a layout in
    // which they do.
    let is_stated =
        seams.iter().all(|(pair, _)| only_touch(pair.nominal[pair.axis], size, pair.axis));
    let votes = match touching.len() {
        count if is_stated => count + 2,
        1 if !is_alone => 0,
        count => count,
    };
    if votes > overlapping.len() { touching } else { overlapping }
}

/// The departures of the strong matches, and of weak ones that bear each other out.
fn trusted(departures: &[([f64; 2], bool)], size: [f64; 2]) -> Vec<[f64; 2]> {
    let agree =
        |a: [f64; 2], b: [f64; 2]| (0..2).all(|k| (a[k] - b[k]).abs() <= AGREEMENT * size[k]);
    let centres = departures.iter().step_by(departures.len().div_ceil(CENTRES).max(1));
    let crowd = centres
        .map(|&(centre, _)| {
            (departures.iter().filter(|seam| agree(seam.0, centre)).count(), centre)
        })
        .max_by_key(|&(count, _)| count)
        .filter(|&(count, _)| count >= 2 && 3 * count >= departures.len());
    let is_trusted = |&&(departure, is_strong): &&([f64; 2], bool)| {
        is_strong || crowd.is_some_and(|(_, centre)| agree(departure, centre))
    };
    departures.iter().filter(is_trusted).map(|seam| seam.0).collect()
}

impl Step {
    fn fit(departures: &[[f64; 2]], size: [f64; 2]) -> Option<Self> {
        if departures.is_empty() {
            return None;
        }
        let centre = [0, 1].map(|k| median(departures.iter().map(|at| at[k])));
        let errors: Vec<_> = departures.iter().map(|&at| difference(at, centre)).collect();
        // Backlash splits the steps into two tight groups, which a median deviation alone would
        // take for one group and its outliers.
        let limit = [0, 1].map(|k| {
            (6.0 * median(errors.iter().map(|error| error[k].abs()))).max(AGREEMENT * size[k])
        });
        let sound = errors.iter().filter(|error| (0..2).all(|k| error[k].abs() <= limit[k]));
        let count = sound.clone().count().max(1) as f64;
        let mean = [0, 1].map(|k| sound.clone().map(|error| error[k]).sum::<f64>() / count);
        let scatter = sound.map(|&error| difference(error, mean));
        let bound = [0, 1].map(|k| {
            let deviation = (scatter.clone().map(|at| at[k] * at[k]).sum::<f64>() / count).sqrt();
            // A few seams say little about the spread.
            4.0 * deviation + 2.0 + 2.0 * AGREEMENT * size[k] / count
        });
        let repeatability = scatter.flatten().map(f64::abs).fold(0.0, f64::max);
        Some(Self { departure: sum(centre, mean), bound, repeatability, seams: count as usize })
    }
}
