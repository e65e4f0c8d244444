//! The stage model of a stage whose errors do not add up.
//!
//! A stage with encoders misses each stop by an error of its own. Then all the tiles of a measured
//! group tell where it lies, and not just those on its border, and all tell the step.

use std::collections::BTreeSet;

use super::Placement;
use super::layout::{Plan, difference, sum};
use super::measure::Plate;
use super::model::Model;

/// With fewer measured offsets, the kind of a stage's errors cannot be told.
const LEAST_OFFSETS: usize = 6;
/// The F statistic above which the two axes have each their own scale and angle.
const SIGNIFICANT: f64 = 4.0;
/// The correlation of neighbours' errors above which they predict a tile better than the lattice.
const CORRELATED: f64 = 0.2;

/// A linear map from the layout to the tiles' true places: the images of (1, 0) and (0, 1).
pub struct Lattice([[f64; 2]; 2]);

impl Lattice {
    /// Fits it by least squares, with an intercept for each measured group of each sound well.
    /// `None` if neighbours err alike, as after a slip, with backlash, or when moved by hand.
    pub fn fit(plate: &Plate, placements: &[Placement], model: &Model) -> Option<Self> {
        let wells = || plate.wells.iter().flatten().map(|well| &well.plan).zip(placements);
        let touches = wells().any(|(plan, _)| plan.pairs.iter().any(|pair| model.only_touch(pair)));
        let (mut points, mut seams, mut offsets) = (Vec::new(), [Vec::new(), Vec::new()], 0);
        for (plan, Placement { positions, groups, seams: placed, .. }) in wells() {
            for (pair, _) in plan.pairs.iter().zip(placed).filter(|(_, seam)| seam.is_kept()) {
                seams[pair.axis].push(pair.tiles.map(|tile| points.len() + tile));
            }
            let [from, to] = [&plan.positions, positions].map(|all| {
                let centres = group_means(all, groups);
                all.iter().zip(centres).map(|(&at, centre)| difference(at, centre))
            });
            points.extend(from.zip(to));
            offsets += groups.len() - groups.iter().collect::<BTreeSet<_>>().len();
        }
        if touches || plate.is_a_line() || offsets < LEAST_OFFSETS {
            return None;
        }
        let moments = |k: usize| {
            let moment =
                |l: usize| points.iter().map(|(from, to)| from[k] * [from, to][l / 2][l % 2]).sum();
            [0, 1, 2, 3].map(moment)
        };
        let [[xx, xy, xu, xv], [_, yy, yu, yv]]: [[f64; 4]; 2] = [0, 1].map(moments);
        let (cos, sin) = ((xu + yv) / (xx + yy), (xv - yu) / (xx + yy));
        let similar = Self([[cos, sin], [-sin, cos]]);
        let determinant = xx * yy - xy * xy;
        let affine = Self(
            [[xu * yy - yu * xy, xv * yy - yv * xy], [yu * xx - xu * xy, yv * xx - xv * xy]]
                .map(|image| image.map(|value| value / determinant)),
        );
        let error = |map: &Self, tile: usize| difference(points[tile].1, map.apply(points[tile].0));
        let dot = |a: [f64; 2], b: [f64; 2]| a[0] * b[0] + a[1] * b[1];
        let [strict, loose] = [&similar, &affine].map(|map| {
            (0..points.len()).map(|tile| dot(error(map, tile), error(map, tile))).sum::<f64>()
        });
        let is_affine = seams.iter().all(|seams| !seams.is_empty())
            && (strict - loose) * (offsets - 2) as f64 > SIGNIFICANT * loose;
        let lattice = if is_affine { affine } else { similar };
        let is_independent = |seams: &Vec<[usize; 2]>| {
            let errors = seams.iter().map(|tiles| tiles.map(|tile| error(&lattice, tile)));
            let shared: f64 = errors.clone().map(|[a, b]| dot(a, b)).sum();
            let energy: f64 = errors.map(|[a, b]| (dot(a, a) + dot(b, b)) / 2.0).sum();
            shared <= energy * (CORRELATED + (seams.len().max(1) as f64).sqrt().recip())
        };
        seams.iter().all(is_independent).then_some(lattice)
    }

    /// For each tile, the shift that brings its group nearest to the lattice.
    pub fn shifts(&self, plan: &Plan, placement: &Placement) -> Vec<[f64; 2]> {
        let places = plan.positions.iter().zip(&placement.positions);
        let shifts: Vec<_> = places.map(|(&from, &at)| difference(self.apply(from), at)).collect();
        group_means(&shifts, &placement.groups)
    }

    fn apply(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|k| x * self.0[0][k] + y * self.0[1][k])
    }
}

/// For each tile, the mean over its group.
fn group_means(values: &[[f64; 2]], groups: &[u32]) -> Vec<[f64; 2]> {
    let mut totals = vec![([0.0; 2], 0.0); values.len()];
    for (&value, &group) in values.iter().zip(groups) {
        let (total, count) = &mut totals[group as usize];
        (*total, *count) = (sum(*total, value), *count + 1.0);
    }
    let totals = groups.iter().map(|&group| totals[group as usize]);
    totals.map(|(total, count)| total.map(|total| total / count)).collect()
}
