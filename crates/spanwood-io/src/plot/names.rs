//! The names of clusters, and where they stand among the points.

use std::cmp::Reverse;

use super::legend::colour_of;
use super::raster::{can_draw, width_of};
use super::shape::{Anchor, Shape};
use super::{INK, ImageFormat};
use crate::describe::Words;
use crate::statistics::{median, quantile};

/// The most names that are drawn among the points.
const MOST_DRAWN: usize = 40;
const TEXT_SIZE: f32 = 17.0;
/// The height of a name's box, in pixels.
const HEIGHT: f32 = 26.0;

/// The least and the greatest pixel on each axis.
type Extent = [[f32; 2]; 2];

/// Each cluster's name, which may be empty.
#[derive(Default)]
pub struct Names {
    names: Vec<String>,
    pub omits_words: bool,
}

impl Names {
    pub fn new(words: Option<&Words>, format: ImageFormat) -> Self {
        let all = words.map_or(&[][..], |words| &words.of_clusters);
        let is_drawn = |word: &&String| format == ImageFormat::Svg || can_draw(word);
        let names =
            Vec::from_iter(all.iter().map(|words| Words::name(words.iter().filter(is_drawn))));
        let omits_words = all.iter().zip(&names).any(|(words, name)| Words::name(words) != *name);
        Self { names, omits_words }
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }

    /// A cluster's label, and then any name.
    pub fn with_label(&self, cluster: usize) -> String {
        match self.names.get(cluster).filter(|name| !name.is_empty()) {
            Some(name) => format!("{cluster}: {name}"),
            None => cluster.to_string(),
        }
    }

    /// Puts each name on its cluster's `places`, within `area`. The largest clusters
    /// go first, and a name that would cover another wherever it went is left out.
    pub fn draw(&self, places: &[Vec<[f32; 2]>], area: Extent, shapes: &mut Vec<Shape>) {
        let is_named = |&at: &usize| !self.names[at].is_empty() && !places[at].is_empty();
        let mut clusters: Vec<usize> = (0..self.count()).filter(is_named).collect();
        clusters.sort_by_key(|&cluster| Reverse(places[cluster].len()));
        let mut taken: Vec<Extent> = Vec::new();
        for cluster in clusters {
            let name = &self.names[cluster];
            let size = [(width_of(name, TEXT_SIZE) + 18.0).round(), HEIGHT];
            let is_free = |extent: &Extent| {
                let covers = |other: &Extent| {
                    extent.iter().zip(other).all(|(a, b)| a[0] < b[1] + 4.0 && b[0] < a[1] + 4.0)
                };
                taken.len() < MOST_DRAWN && !taken.iter().any(covers)
            };
            if let Some(extent) = choices(size, &places[cluster], area).into_iter().find(is_free) {
                taken.push(extent);
                let [x, y] = extent.map(|[start, _]| start);
                shapes.push(Shape::Rect { at: [x, y], size, colour: colour_of(cluster as i32) });
                let inner = [size[0] - 8.0, size[1] - 2.0];
                shapes.push(Shape::Rect { at: [x + 7.0, y + 1.0], size: inner, colour: [255; 3] });
                shapes.push(Shape::text(name, [x + 12.0, y + 19.0], TEXT_SIZE, Anchor::Start, INK));
            }
        }
    }
}

/// Where a box of that `size` may go within `area`, the best first. It is on the place nearest to the
/// median, which for a ring is itself outside the cluster, or above or below most of the `places`.
fn choices(size: [f32; 2], places: &[[f32; 2]], area: Extent) -> Vec<Extent> {
    let around = |centre: [f32; 2]| {
        [0, 1].map(|axis| {
            let [low, high] = area[axis];
            let start = (centre[axis] - size[axis] / 2.0).min(high - size[axis]).max(low).round();
            [start, start + size[axis]]
        })
    };
    let along = |axis: usize| Vec::from_iter(places.iter().map(|place| f64::from(place[axis])));
    let [x, y] = [0, 1].map(|axis| median(&mut along(axis)) as f32);
    let away = |place: &[f32; 2]| (place[0] - x).hypot(place[1] - y);
    let middle =
        places.iter().copied().min_by(|a, b| away(a).total_cmp(&away(b))).unwrap_or([x, y]);
    let extent = around(middle);
    let is_hidden =
        |place: &&[f32; 2]| (0..2).all(|k| (extent[k][0]..extent[k][1]).contains(&place[k]));
    let hides_few = 3 * places.iter().filter(is_hidden).count() < places.len();
    // A few stray rows must not draw the name away.
    let [top, bottom] = [0.15, 0.85].map(|share| quantile(&mut along(1), share) as f32);
    let above = (top - 2.0 * HEIGHT > area[1][0]).then_some(top - HEIGHT);
    let beside = above.into_iter().chain([bottom + HEIGHT]).map(|y| around([middle[0], y]));
    hides_few.then_some(extent).into_iter().chain(beside).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_on_a_wide_cluster_and_beside_a_small_one() {
        let heights = |ys: &[f32]| {
            let places = Vec::from_iter(ys.iter().map(|&y| [500.0, y]));
            choices([100.0, HEIGHT], &places, [[0.0, 1000.0]; 2])[0][1]
        };
        assert_eq!(heights(&[100.0, 200.0, 300.0, 400.0, 500.0]), [287.0, 313.0]);
        assert_eq!(heights(&[300.0; 3]), [261.0, 287.0]);
        assert_eq!(heights(&[[300.0; 9].as_slice(), &[60.0]].concat()), [261.0, 287.0]);
        assert_eq!(heights(&[10.0; 3]), [23.0, 49.0]);
    }
}
