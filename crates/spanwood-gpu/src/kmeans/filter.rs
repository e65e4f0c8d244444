//! Bounds on a row's distances to the centres, from dot products of rounded rows.
//!
//! With `a` and `b` a row and a centre as stored, and `na` and `nb` their shrunk half-norms as in
//! [`crate::neighbours::brute::filter`], a centre's score is `a·b - nb`. If `A` is the allowance and `D` is
//! `|a - b|`, then
//!
//! ```text
//! 2 (na - score)  <=  D²  <=  2 (na - score) + 2 A (|a|² + |b|²)
//! ```
//!
//! Rounding moved `a` by its own `ea`, and no centre by more than `blur |b| + floor`. Since `|b|` is
//! at most `|a| + D`, both bounds follow from the row and the score alone. So the panels need only
//! find each row's two best scores, and a far centre costs the other rows nothing.

use cubecl::prelude::*;

use super::bands::BANDS;
use super::top2::BestScores;
use crate::neighbours::brute::filter::{OPEN, RANGE, allowance, framed_distance, framed_value};

/// The centres whose marks make a word. Their number is padded to a multiple of it.
pub const GROUP: usize = 32;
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
    pub floor: f32,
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
        quad[lane] = framed_value::<F>(values[lane], origin[lane], scale);
    }
    quad
}

/// More than the framed distance whose square was measured as this.
#[cube]
pub fn beyond<F: Float>(frame: &Frame<F>, squared: F) -> f32 {
    (framed_distance::<F>(squared, scale(frame)) + 2.0 * frame.floor)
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

/// The row at a place in a queue. Places past its end, which only pad a panel, repeat the last.
#[cube]
pub fn row_at(queue: &Queue, place: usize) -> usize {
    queue.rows[queue.from + min(place, length(queue) - 1)] as usize
}

/// What a sweep of the centres needs, and where it writes. It either settles rows, or marks centres.
#[derive(CubeType, CubeLaunch)]
pub struct Pass {
    pub queue: Queue,
    pub groups: usize,
    /// The panels in a band, and the set of all the bands.
    pub span: usize,
    all: u32,
    /// The centres, in the order of the sweep.
    order: Array<u32>,
    /// Whether each cube has a row block. Their code is left out otherwise, since it takes registers.
    #[cube(comptime)]
    pub in_row_blocks: bool,
    /// [`super::bands::RowBlocks`] describes these two.
    routes: Array<u32>,
    margins: Array<Atomic<u32>>,
    /// For each row of the table, its rounding distance and its shrunk half-norm.
    terms: Array<f32>,
    blur: Array<f32>,
    labels: Array<u32>,
    /// For each row, less than how much farther any other centre is than its own. Row blocks keep
    /// none.
    gaps: Array<f32>,
    /// For each close call, more than its distance to some centre. Those within that are marked.
    reaches: Array<f32>,
    close: List,
    /// For each group, a word for each place in the queue.
    pub marks: Array<u32>,
}

/// The bands that this cube is to sweep.
#[cube]
pub fn route(pass: &Pass) -> u32 {
    if comptime!(pass.in_row_blocks) { pass.routes[CUBE_POS] } else { pass.all }
}

/// Lowers the margin of this cube's row block for a band.
#[cube]
pub fn narrow(pass: &mut Pass, band: usize, margin: f32) {
    pass.margins[CUBE_POS * BANDS + band].fetch_min(u32::reinterpret(select(
        margin > 0.0,
        margin,
        0.0,
    )));
}

/// What is unknown about a row's distances. One whose stored rows are `D` apart is measured as at
/// least `D (1 - relative) - absolute`, and at most `(D + absolute) (1 + relative)`.
#[derive(CubeType)]
pub struct Doubt {
    half_norm: f32,
    /// More than `|a|`.
    length: f32,
    absolute: f32,
    relative: f32,
}

#[cube]
pub fn doubt<F: Float>(frame: &Frame<F>, pass: &Pass, row: usize) -> Doubt {
    let (half_norm, blur, allowed) =
        (pass.terms[2 * row + 1], pass.blur[0], allowance(frame.width));
    let length = f32::sqrt(2.0 * half_norm) * (1.0 + allowed);
    let absolute = (pass.terms[2 * row] + blur * length + 2.0 * frame.floor) * (1.0 + allowed);
    Doubt { half_norm, length, absolute, relative: blur + allowed }
}

/// The least score of any centre within a row's reach.
#[cube]
pub fn threshold<F: Float>(frame: &Frame<F>, pass: &Pass, row: usize) -> f32 {
    let doubt = doubt(frame, pass, row);
    let gate = (pass.reaches[row] + doubt.absolute) / (1.0 - doubt.relative);
    doubt.half_norm - 0.5 * gate * gate
}

/// What a row's best score says of it.
#[derive(CubeType)]
pub struct ScoreBounds {
    doubt: Doubt,
    /// More than its distance to the nearest centre.
    above: f32,
}

#[cube]
pub fn standing<F: Float>(frame: &Frame<F>, doubt: Doubt, best: f32) -> ScoreBounds {
    let allowed = allowance(frame.width);
    let (least, square) = (2.0 * (doubt.half_norm - best), doubt.length * doubt.length);
    // This takes |b|² as 2 |a|² + 2 D², for a first bound on D and so on |b|.
    let rough = f32::sqrt(max(least + 6.0 * allowed * square, 0.0) / (1.0 - 4.0 * allowed));
    let centre = doubt.length + rough;
    let most = f32::sqrt(max(least + 2.0 * allowed * (square + centre * centre), 0.0));
    // Clamping keeps the lower bounds alone, and what it has touched is at least this long.
    let above = select(centre < RANGE, (most + doubt.absolute) * (1.0 + doubt.relative), OPEN);
    ScoreBounds { doubt, above }
}

/// Less than how much farther a centre with this score is than the nearest.
#[cube]
pub fn margin(standing: &ScoreBounds, score: f32) -> f32 {
    let distance = f32::sqrt(max(2.0 * (standing.doubt.half_norm - score), 0.0));
    distance * (1.0 - standing.doubt.relative) - standing.doubt.absolute - standing.above
}

/// Labels a row if no other centre can be as near as its best, and otherwise lists it as close.
#[cube]
pub fn settle(
    pass: &mut Pass,
    first: usize,
    row: usize,
    lead: &BestScores,
    standing: &ScoreBounds,
) {
    let gap = margin(standing, lead.second);
    if comptime!(!pass.in_row_blocks) {
        pass.gaps[first + row] = gap;
    }
    if gap > 0.0 {
        pass.labels[first + row] = pass.order[lead.centre as usize];
    } else {
        pass.reaches[first + row] = standing.above;
        pass.close.rows[pass.close.count[0].fetch_add(1) as usize] = row as u32;
    }
}
