//! Where the rows of a table of any width go in a plot.

use spanwood_core::{CHAIN, Random};

use super::projection::Projection;
use crate::features::Features;
use crate::table::column::Column;

/// Two principal components that hold less than this share of the variance show little.
const LITTLE: f64 = 0.5;
/// Among fewer rows, each is a neighbour of a good share of all the others.
const FEWEST_MAPPED: usize = 100;
/// The rows of a map that takes a few seconds.
const SAMPLED: usize = 30_000;

/// Each row's position, and what the axes are.
pub struct Plane {
    /// The positions. Those that are not finite are not drawn.
    pub points: Vec<[f64; 2]>,
    /// The names of any axes. With only one, the points are spread out at random heights.
    pub names: Vec<String>,
    /// How the positions were found.
    pub kind: PlaneKind,
}

/// What the axes of a [`Plane`] are.
#[derive(Clone, Copy, PartialEq)]
pub enum PlaneKind {
    /// Columns.
    Columns,
    /// The first two principal components, with their share of the variance.
    Components(f64),
    /// Longitude and latitude, in degrees.
    Map,
    /// None: it is a map of neighbours. If that is of a sample, these are all the rows.
    Neighbours(Option<usize>),
}

impl Plane {
    /// The columns themselves, if there are at most two, and otherwise a projection.
    pub fn of(features: &Features<impl Fn(usize, usize) -> f64>) -> Self {
        let Features { rows, columns, value, turn } = features;
        let row = |row: usize| (0..columns.len()).map(move |column| value(row, column));
        let pair = |at: usize| {
            let mut row = row(at);
            [(); 2].map(|()| row.next().unwrap_or(0.0))
        };
        if let Some(turn) = turn {
            let place = |[latitude, longitude]: [f64; 2]| [longitude, latitude];
            let degrees = |at| place(pair(at)).map(|angle| angle * (360.0 / turn));
            return Self::map((0..*rows).map(degrees).collect());
        } else if columns.len() <= 2 {
            let names = columns.iter().map(Column::title).collect();
            return Self {
                points: (0..*rows).map(pair).collect(),
                names,
                kind: PlaneKind::Columns,
            };
        }
        let projection = Projection::fit(*rows, columns.len(), row);
        let [first, second] = projection.shares;
        let name = |(rank, share)| format!("principal component {rank} ({:.0}%)", 100.0 * share);
        Self {
            points: (0..*rows).map(|at| projection.apply(row(at))).collect(),
            names: [(1, first), (2, second)].map(name).into(),
            kind: PlaneKind::Components(first + second),
        }
    }

    /// The rows to draw on a map of neighbours instead, if this is a projection that shows little.
    ///
    /// They are a sample, unless the fit of these many `columns` took about as long as their map will,
    /// as one does that `has_searched` for every row's neighbours, and had no tree for that.
    pub fn rows_to_map(&self, columns: usize, has_searched: bool) -> Option<Vec<usize>> {
        let rows = self.finite_rows();
        let shows_little = matches!(self.kind, PlaneKind::Components(s) if 0.0 < s && s < LITTLE);
        let most = if has_searched && columns > CHAIN { usize::MAX } else { SAMPLED };
        (shows_little && rows.len() >= FEWEST_MAPPED).then(|| even_sample(rows, most))
    }

    /// A map of neighbours, given two coordinates for each row.
    pub fn of_neighbours(coordinates: &[f32]) -> Self {
        let points = coordinates.as_chunks().0.iter().map(|point| point.map(f64::from)).collect();
        Self { points, names: Vec::new(), kind: PlaneKind::Neighbours(None) }
    }

    /// The map of neighbours that replaces this plane, given the coordinates of its
    /// [rows to map](Self::rows_to_map).
    pub fn mapped(&self, rows: &[usize], coordinates: &[f32]) -> Self {
        let (map, finite) = (Self::of_neighbours(coordinates), self.finite_rows().len());
        let mut points = vec![[f64::NAN; 2]; self.points.len()];
        rows.iter().zip(&map.points).for_each(|(&row, &point)| points[row] = point);
        Self { points, kind: PlaneKind::Neighbours((rows.len() < finite).then_some(finite)), ..map }
    }

    pub(super) fn finite_rows(&self) -> Vec<usize> {
        let is_finite = |&row: &usize| self.points[row].iter().all(|value| value.is_finite());
        (0..self.points.len()).filter(is_finite).collect()
    }

    /// The globe is cut at the date line, unless another meridian would make the map much narrower.
    fn map(mut points: Vec<[f64; 2]>) -> Self {
        const MUCH_NARROWER: f64 = 45.0;
        let east_of = |cut: f64, longitude: f64| cut + (longitude - cut).rem_euclid(360.0);
        let finite = points.iter().map(|point| point[0]).filter(|value| value.is_finite());
        let mut sorted: Vec<f64> = finite.map(|longitude| east_of(-180.0, longitude)).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let at_date_line = sorted.first().zip(sorted.last()).map_or(0.0, |(a, b)| a + 360.0 - b);
        let gaps = sorted.windows(2).map(|pair| (pair[1] - pair[0], pair[0].midpoint(pair[1])));
        let widest = gaps.max_by(|a, b| a.0.total_cmp(&b.0));
        let cut = widest.filter(|gap| gap.0 > at_date_line + MUCH_NARROWER).map_or(-180.0, |g| g.1);
        points.iter_mut().for_each(|point| point[0] = east_of(cut, point[0]));
        Self { points, names: vec!["longitude".into(), "latitude".into()], kind: PlaneKind::Map }
    }
}

/// At most that many of the items, in order: one from each of as many equal stretches. Its place in
/// the stretch varies, so that no period of the items can bias the sample.
pub(super) fn even_sample<T: Copy>(items: Vec<T>, most: usize) -> Vec<T> {
    if items.len() <= most {
        return items;
    }
    let pick = |stretch: usize| {
        let [start, end] = [stretch, stretch + 1].map(|at| at * items.len() / most);
        items[start + (Random(0).branch(stretch).0 % (end - start) as u64) as usize]
    };
    (0..most).map(pick).collect()
}
