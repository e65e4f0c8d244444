//! The points in leaves of a few hundred that lie together: a k-d tree of their projections.
//!
//! A leaf is what a filter is centred on, and what a query can skip. Points that the index
//! shares with others stay where they are.

use std::ops::Range;
use std::sync::Arc;

use spanwood_core::parallel::*;
use spanwood_core::{Frame, Lazy, Norm, Result, UniquePoints, release, reserve, stop};

use super::filter::value_bytes;
use super::framing::local_frame;
use super::group_bounds::GroupBounds;
use super::projection::{AXES, Extent, Projected, Projection};
use crate::simd::{InstructionSet, Isa, Kernel, PANEL, Scalar};

/// The most bytes in a leaf's panels, which should stay in the second-level cache.
const LEAF_BYTES: usize = 512 << 10;
/// The most points in a leaf.
pub const LEAF_POINTS: usize = 512;
/// From this many columns on it may have twice as many, since a query is fetched and rounded anew for
/// each leaf that it meets.
const WIDE: usize = 256;

pub struct Partition<T> {
    pub frame: Frame<T>,
    pub projection: Projection,
    /// The point at each place, a leaf after another, and its projection.
    pub order: Vec<u32>,
    pub projected: Vec<Projected>,
    pub leaves: Vec<Leaf<T>>,
    /// Filled by the first search for every point's list.
    pub group_bounds: Lazy<GroupBounds>,
    root: Node,
}

pub struct Leaf<T> {
    pub places: Range<usize>,
    pub extent: Extent,
    pub frame: Frame<T>,
}

enum Node {
    Leaf(Range<usize>),
    /// An axis, and the coordinate at which the second child starts.
    Split(usize, f32, Box<[Node; 2]>),
}

impl<T: Scalar> Partition<T> {
    pub fn new(
        instructions: InstructionSet,
        points: &mut Arc<UniquePoints<T>>,
        norm: Norm,
    ) -> Result<Self> {
        let (count, stride) = (points.len(), points.stride);
        reserve(count * 2 * size_of::<Projected>(), format_args!("an index of {count} rows"))?;
        let frame = Frame::new(&points.coordinates, stride);
        let most = if stride < WIDE { LEAF_POINTS } else { 2 * LEAF_POINTS };
        let most = (LEAF_BYTES / (stride * value_bytes(norm))).clamp(2 * PANEL, most);
        let projection = match count > most {
            true => Projection::new(norm, &frame, points),
            false => Projection::none(norm, &frame),
        };
        let mut order = Vec::from_iter(0..count as u32);
        let unordered = project(instructions, &projection, &frame, points, &order);
        let root = Node::new(&unordered, &mut order, 0, most);
        let projected = spanwood_core::table(count, |place| unordered[order[place] as usize]);

        drop(unordered);
        if let Some(points) = Arc::get_mut(points) {
            permute(points, &mut order);
        }

        let mut ranges = Vec::new();
        root.list_leaves(&mut ranges);
        let leaves = ranges.into_par_iter().map(|places| {
            stop::check();
            let own = order[places.clone()].iter().map(|&point| points.point(point as usize));
            let extent = Extent::of(projected[places.clone()].iter());
            Leaf { places, extent, frame: local_frame(&frame, own) }
        });
        let leaves = leaves.collect();
        Ok(Self { frame, projection, order, projected, leaves, group_bounds: Lazy::new(), root })
    }

    /// The projections of some new points.
    pub fn project(
        &self,
        instructions: InstructionSet,
        points: &UniquePoints<T>,
        which: &[u32],
    ) -> Vec<Projected> {
        project(instructions, &self.projection, &self.frame, points, which)
    }

    /// The leaf that a new point falls in.
    pub fn leaf_of(&self, point: &Projected) -> usize {
        let mut node = &self.root;
        loop {
            match node {
                Node::Split(axis, at, children) => {
                    node = &children[usize::from(point.coordinates[*axis] >= *at)];
                }
                Node::Leaf(places) => {
                    return self.leaves.partition_point(|leaf| leaf.places.start < places.start);
                }
            }
        }
    }
}

impl<T> Drop for Partition<T> {
    fn drop(&mut self) {
        release(std::mem::take(&mut self.projected));
    }
}

impl Node {
    /// Orders the points that take the places from `first` on.
    ///
    /// It splits the axis of most variance at its mean, which tends to fall between groups.
    fn new(projected: &[Projected], points: &mut [u32], first: usize, most: usize) -> Self {
        let count = points.len();
        if count <= most {
            points.sort_unstable();
            return Self::Leaf(first..first + count);
        }
        stop::check();
        let (means, variances) = moments(projected, points);
        let axis = (0..AXES).fold(0, |a, b| if variances[b] > variances[a] { b } else { a });
        let value = |point: u32| projected[point as usize].coordinates[axis];
        let mut keyed = Vec::from_iter(points.iter().map(|&point| (value(point), point)));
        let below = keyed.iter().filter(|(value, _)| f64::from(*value) < means[axis]).count();
        let mut split_at = |place: usize| {
            (place, keyed.select_nth_unstable_by(place, |a, b| a.0.total_cmp(&b.0)).1.0)
        };
        // Neither side is tiny, which bounds the depth. Whole panels waste no lanes, so the first
        // side fills them, unless that would move the split far.
        let least = (count / 64).max(PANEL / 4);
        let below = below.clamp(least, count - least);
        let whole = ((below + PANEL / 2) / PANEL).clamp(1, (count - least) / PANEL) * PANEL;
        let (mut middle, mut at) = split_at(whole);
        if (f64::from(at) - means[axis]).powi(2) > variances[axis] / 16.0 {
            (middle, at) = split_at(below);
        }
        points.iter_mut().zip(keyed).for_each(|(point, keyed)| *point = keyed.1);
        let (low, high) = points.split_at_mut(middle);
        let children = join(
            || Self::new(projected, low, first, most),
            || Self::new(projected, high, first + middle, most),
        );
        Self::Split(axis, at, Box::new(children.into()))
    }

    fn list_leaves(&self, leaves: &mut Vec<Range<usize>>) {
        match self {
            Self::Leaf(places) => leaves.push(places.clone()),
            Self::Split(.., children) => children.iter().for_each(|node| node.list_leaves(leaves)),
        }
    }
}

/// Moves each point to its place, with no second copy. The order then counts up.
fn permute<T: Scalar>(points: &mut UniquePoints<T>, order: &mut [u32]) {
    for values in [&mut points.weights, &mut points.rows] {
        *values = order.iter().map(|&point| values[point as usize]).collect();
    }
    let stride = points.stride;
    for start in 0..order.len() {
        let mut place = start;
        loop {
            stop::check_at(place);
            let from = std::mem::replace(&mut order[place], place as u32) as usize;
            if from == start || from == place {
                break;
            }
            let rows = [place, from].map(|point| point * stride..(point + 1) * stride);
            let [a, b] = points.coordinates.get_disjoint_mut(rows).expect("the points differ");
            a.swap_with_slice(b);
            place = from;
        }
    }
}

/// The mean and the variance of some points along each axis.
fn moments(projected: &[Projected], points: &[u32]) -> ([f64; AXES], [f64; AXES]) {
    let origin = projected[points[0] as usize].coordinates.map(f64::from);
    let (mut sums, mut squares, count) = ([0.0; AXES], [0.0; AXES], points.len() as f64);
    for &point in points {
        for (axis, &value) in projected[point as usize].coordinates.iter().enumerate() {
            let offset = f64::from(value) - origin[axis];
            sums[axis] += offset;
            squares[axis] += offset * offset;
        }
    }
    let means = std::array::from_fn(|axis| origin[axis] + sums[axis] / count);
    (means, std::array::from_fn(|axis| squares[axis] / count - (sums[axis] / count).powi(2)))
}

fn project<T: Scalar>(
    instructions: InstructionSet,
    projection: &Projection,
    frame: &Frame<T>,
    points: &UniquePoints<T>,
    which: &[u32],
) -> Vec<Projected> {
    struct Project<'a, T>(
        (&'a Projection, &'a Frame<T>, &'a UniquePoints<T>),
        &'a [u32],
        &'a mut [Projected],
    );
    impl<T: Scalar> Kernel for Project<'_, T> {
        type Output = ();

        #[inline(always)]
        fn run<S: Isa>(self, isa: S) {
            let Self((projection, frame, points), which, out) = self;
            projection.project(isa, frame, points, which, out);
        }
    }
    let mut projected = vec![Projected::ORIGIN; which.len()];
    projected.par_chunks_mut(LEAF_POINTS).zip(which.par_chunks(LEAF_POINTS)).for_each(
        |(out, which)| {
            stop::check();
            instructions.run(Project((projection, frame, points), which, out));
        },
    );
    projected
}
