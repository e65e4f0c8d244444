//! Bounds on a row's distances to the centres, from dot products of rounded rows.
//!
//! With `a` and `b` a row and a centre as stored, and `na` and `nb` their shrunk half-norms as in
//! [`crate::points::frame`], a centre's score is `a·b - nb`. If `A` is the allowance and `D` is
//! `|a - b|`, then
//!
//! ```text
//! 2 (na - score)  <=  D²  <=  2 (na - score) + 2 A (|a|² + |b|²)
//! ```
//!
//! Rounding moved `a` by its own `ea`, and no centre by more than `centre_error |b| + underflow`.
//! Since `|b|` ≤ `|a| + D`, both bounds follow from the row and the score alone. So a sweep need
//! only find each row's two best scores, and a far centre costs the other rows nothing.

use cubecl::prelude::*;

use super::groups::GROUPS;
use super::top2::BestScores;
use crate::points::frame::{OPEN, allowance, framed_distance, framed_value};

/// Framed coordinates are clamped to this, which f16 can hold.
const RANGE: f32 = 32768.0;
/// A *word* of centres is as many as have their marks in one u32. They are padded to whole words.
pub const WORD: usize = 32;
/// The columns that a tensor core takes at once. A framed row is padded to a multiple of it.
pub const STEP: usize = 16;

#[derive(CubeType, CubeLaunch)]
pub struct Frame<F: Float> {
    /// The frame's centre, and then its scale.
    pub origin: Array<Vector<F, Const<4>>>,
    pub quads: usize,
    /// The length of a framed row.
    pub width: usize,
    /// More than any distance can lose to underflow, in a framed row or in the one distance.
    pub underflow: f32,
}

#[cube]
pub fn scale<F: Float>(frame: &Frame<F>) -> F {
    let quad = frame.origin[frame.quads];
    quad[0]
}

/// Four columns of a row, framed.
#[cube]
pub fn framed<F: Float>(
    values: Vector<F, Const<4>>,
    origin: Vector<F, Const<4>>,
    scale: F,
) -> Vector<f32, Const<4>> {
    let mut quad = Vector::<f32, Const<4>>::empty();
    #[unroll]
    for lane in 0..4usize {
        quad[lane] = framed_value::<F>(values[lane], origin[lane], scale, RANGE);
    }
    quad
}

/// An upper bound on the framed distance whose square was measured as this.
#[cube]
pub fn upper_bound<F: Float>(frame: &Frame<F>, squared: F) -> f32 {
    (framed_distance::<F>(squared, scale(frame)) + 2.0 * frame.underflow)
        * (1.0 + allowance(frame.width))
}

/// Some rows of a piece, in no order.
#[derive(CubeType, CubeLaunch)]
pub struct List {
    pub rows: Array<u32>,
    pub count: Array<Atomic<u32>>,
}

/// Part of a finished [`List`].
#[derive(CubeType, CubeLaunch)]
pub struct Queue {
    rows: Array<u32>,
    count: Array<u32>,
    from: usize,
    pub most: usize,
}

#[cube]
pub fn length(queue: &Queue) -> usize {
    min(max(queue.count[0] as usize, queue.from) - queue.from, queue.most)
}

/// The row at a place in a queue. Places past its end, which only pad a cube, repeat the last.
#[cube]
pub fn row_at(queue: &Queue, place: usize) -> usize {
    queue.rows[queue.from + min(place, length(queue) - 1)] as usize
}

/// What a sweep of the centres needs, and where it writes. It labels rows, or marks centres.
#[derive(CubeType, CubeLaunch)]
pub struct Pass {
    pub queue: Queue,
    pub words: usize,
    /// The words in a group, and the mask of all the groups.
    pub per_group: usize,
    all: u32,
    /// The centres, in the order of the sweep.
    order: Array<u32>,
    /// Whether each cube has a row block. Their code is left out otherwise, since it takes registers.
    #[cube(comptime)]
    pub in_row_blocks: bool,
    /// [`super::groups::RowBlocks`] describes these two.
    masks: Array<u32>,
    margins: Array<Atomic<u32>>,
    /// For each row of the table, its rounding distance and its shrunk half-norm.
    terms: Array<f32>,
    centre_error: Array<f32>,
    labels: Array<u32>,
    /// Hamerly's bound, without row blocks: at most d(row, any other centre) - d(row, its own).
    row_margins: Array<f32>,
    /// For each ambiguous row, at least d(row, nearest centre). Centres within it are marked.
    radii: Array<f32>,
    ambiguous: List,
    /// For each word of centres, the marks of each place in the queue.
    pub marks: Array<u32>,
}

/// The groups that this cube is to sweep.
#[cube]
pub fn group_mask(pass: &Pass) -> u32 {
    if comptime!(pass.in_row_blocks) { pass.masks[CUBE_POS] } else { pass.all }
}

/// Lowers the margin of this cube's row block for a group.
#[cube]
pub fn lower_margin(pass: &mut Pass, group: usize, margin: f32) {
    pass.margins[CUBE_POS * GROUPS + group].fetch_min(u32::reinterpret(select(
        margin > 0.0,
        margin,
        0.0,
    )));
}

/// The error in a row's distances. One whose stored rows are `D` apart is measured as at least
/// `D (1 - relative) - absolute`, and at most `(D + absolute) (1 + relative)`.
#[derive(CubeType)]
pub struct ErrorBound {
    half_norm: f32,
    /// More than `|a|`.
    length: f32,
    absolute: f32,
    relative: f32,
}

#[cube]
pub fn error_bound<F: Float>(frame: &Frame<F>, pass: &Pass, row: usize) -> ErrorBound {
    let (half_norm, centre_error, allowed) =
        (pass.terms[2 * row + 1], pass.centre_error[0], allowance(frame.width));
    let length = f32::sqrt(2.0 * half_norm) * (1.0 + allowed);
    let absolute =
        (pass.terms[2 * row] + centre_error * length + 2.0 * frame.underflow) * (1.0 + allowed);
    ErrorBound { half_norm, length, absolute, relative: centre_error + allowed }
}

/// The least score of any centre within a row's radius.
#[cube]
pub fn threshold<F: Float>(frame: &Frame<F>, pass: &Pass, row: usize) -> f32 {
    let error = error_bound(frame, pass, row);
    let gate = (pass.radii[row] + error.absolute) / (1.0 - error.relative);
    error.half_norm - 0.5 * gate * gate
}

/// The bounds that follow from a row's best score.
#[derive(CubeType)]
pub struct ScoreBounds {
    /// Those of its [`ErrorBound`], with `1 - relative` as the factor.
    pub half_norm: f32,
    pub factor: f32,
    pub absolute: f32,
    /// An upper bound on d(row, nearest centre).
    pub upper: f32,
}

#[cube]
pub fn score_bounds<F: Float>(frame: &Frame<F>, error: ErrorBound, best: f32) -> ScoreBounds {
    let allowed = allowance(frame.width);
    let (least, square) = (2.0 * (error.half_norm - best), error.length * error.length);
    // This takes |b|² as 2 |a|² + 2 D², for a first bound on D and so on |b|.
    let rough = f32::sqrt(max(least + 6.0 * allowed * square, 0.0) / (1.0 - 4.0 * allowed));
    let centre = error.length + rough;
    let most = f32::sqrt(max(least + 2.0 * allowed * (square + centre * centre), 0.0));
    // Clamping keeps the lower bounds alone, and what it has touched is at least this long.
    let upper = select(centre < RANGE, (most + error.absolute) * (1.0 + error.relative), OPEN);
    ScoreBounds {
        half_norm: error.half_norm,
        factor: 1.0 - error.relative,
        absolute: error.absolute,
        upper,
    }
}

/// A lower bound on d(row, a centre with this score) - d(row, nearest centre).
#[cube]
pub fn margin(bounds: &ScoreBounds, score: f32) -> f32 {
    let distance = f32::sqrt(max(2.0 * (bounds.half_norm - score), 0.0));
    distance * bounds.factor - bounds.absolute - bounds.upper
}

/// Labels a row if no other centre can be as near as its best, or else lists it as ambiguous.
#[cube]
pub fn label_or_defer(
    pass: &mut Pass,
    first: usize,
    row: usize,
    best_two: &BestScores,
    bounds: &ScoreBounds,
) {
    let row_margin = margin(bounds, best_two.second);
    if comptime!(!pass.in_row_blocks) {
        pass.row_margins[first + row] = row_margin;
    }
    if row_margin > 0.0 {
        pass.labels[first + row] = pass.order[best_two.centre as usize];
    } else {
        pass.radii[first + row] = bounds.upper;
        pass.ambiguous.rows[pass.ambiguous.count[0].fetch_add(1) as usize] = row as u32;
    }
}
