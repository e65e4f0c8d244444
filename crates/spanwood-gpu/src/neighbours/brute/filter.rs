//! Lower bounds on distances, from dot products of rounded rows.
//!
//! Let `a` and `b` be two framed rows as stored, and `ea` and `eb` how far rounding moved them. If
//! the true rows are within `t`, then `|a - b| <= u + eb`, where the query's gate `u` is `t + ea`.
//! Squared, with `n` for half a squared length, that is
//!
//! ```text
//! a·b + u eb + (eb² / 2 - nb)  >=  na - u² / 2
//! ```
//!
//! Summing `a·b` errs by a small multiple of `na + nb`, even on tensor cores, which truncate. So
//! each `n` is stored shrunk by that multiple, and a pair that fails the test is truly too far.
//!
//! The other norms have no product, so the stored rows' own distance is set against `u + eb`. By
//! them, rounding moves a row at most the root of its width times as far.

use cubecl::prelude::*;
use spanwood_core::Norm;

use crate::neighbours::Batch;

/// The points in a panel, which are multiplied together: four words of marks.
pub const PANEL: usize = 128;
/// A gate that lets every point through.
pub const OPEN: f32 = 1e12;
/// Framed coordinates are clamped to this, which f16 can hold.
pub const RANGE: f32 = 32768.0;
/// The half-norm of a row that only pads a panel. Not even an open gate lets it through.
pub const PADDING: f32 = 1e30;

/// What the filter needs beside the framed rows, and where it writes.
#[derive(CubeType, CubeLaunch)]
pub struct Filter {
    /// For each point, its rounding distance and its shrunk half-norm.
    pub terms: Array<f32>,
    pub components: Array<u32>,
    /// One for each query of the batch.
    pub gates: Array<f32>,
    /// For each query of the batch, `words` words with a bit for each point of the stretch.
    pub marks: Array<u32>,
    /// The length of a framed row.
    pub width: usize,
    /// The first point of the stretch.
    pub from: usize,
    pub words: usize,
    #[cube(comptime)]
    pub norm: Norm,
}

/// One end's part of the test.
#[derive(CubeType, Clone, Copy)]
pub struct Side {
    /// `u` for a query, `eb` for a point.
    pub factor: f32,
    /// `na - u² / 2` for a query, `eb² / 2 - nb` for a point.
    pub constant: f32,
    pub component: u32,
}

#[cube]
impl Side {
    pub fn take(&mut self, other: &Side) {
        self.factor = other.factor;
        self.constant = other.constant;
        self.component = other.component;
    }
}

/// The point of a row of the batch. Rows past its end, which only pad a panel, repeat the last.
#[cube]
pub fn query_point(batch: &Batch, row: usize) -> usize {
    batch.points[batch.first + min(row, batch.count - 1)] as usize
}

#[cube]
pub fn query_side(filter: &Filter, batch: &Batch, row: usize) -> Side {
    let point = query_point(batch, row);
    let gate = filter.gates[min(row, batch.count - 1)];
    Side {
        factor: gate,
        constant: filter.terms[2 * point + 1] - 0.5 * gate * gate,
        component: filter.components[point],
    }
}

#[cube]
pub fn point_side(filter: &Filter, point: usize) -> Side {
    let rounding = filter.terms[2 * point];
    Side {
        factor: rounding,
        constant: 0.5 * rounding * rounding - filter.terms[2 * point + 1],
        component: filter.components[min(point, filter.components.len() - 1)],
    }
}

/// The sides of a panel's points, in shared memory.
#[derive(CubeType)]
pub struct Sides {
    factors: SharedMemory<f32>,
    constants: SharedMemory<f32>,
    components: SharedMemory<u32>,
}

#[cube]
impl Sides {
    pub fn new(#[comptime] places: usize) -> Sides {
        Sides {
            factors: SharedMemory::<f32>::new(places),
            constants: SharedMemory::<f32>::new(places),
            components: SharedMemory::<u32>::new(places),
        }
    }

    pub fn set(&mut self, place: usize, side: &Side) {
        self.factors[place] = side.factor;
        self.constants[place] = side.constant;
        self.components[place] = side.component;
    }

    pub fn get(&self, place: usize) -> Side {
        Side {
            factor: self.factors[place],
            constant: self.constants[place],
            component: self.components[place],
        }
    }
}

/// The left side of the test, before the dot product is added to it.
#[cube]
pub fn start(query: &Side, point: &Side) -> f32 {
    fma(query.factor, point.factor, point.constant)
}

/// Whether a point is an outsider that may be within a query's gate, given the left side.
#[cube]
pub fn passes(sum: f32, query: &Side, point: &Side) -> bool {
    sum >= query.constant && query.component != point.component
}

/// [`passes`] under the other norms, given the distance between the stored rows.
#[cube]
pub fn is_near(distance: f32, query: &Side, point: &Side, width: usize) -> bool {
    let reach = query.factor + f32::sqrt(f32::cast_from(width)) * point.factor;
    distance * (1.0 - allowance(width)) <= reach
        && point.constant > -0.5 * PADDING
        && query.component != point.component
}

/// The relative error allowed for any sum over a row: a tensor core can lose 2.2 ε a column,
/// a half-norm 0.5 ε, and the one distance less than 0.1 ε.
#[cube]
pub fn allowance(width: usize) -> f32 {
    f32::cast_from(width + 64) * (3.0 * f32::EPSILON)
}

/// The gate of a point that has no use for anything beyond a squared distance.
#[cube]
pub fn gate<F: Float>(filter: &Filter, point: usize, limit: F, scale: F) -> f32 {
    let reach = if comptime!(filter.norm == Norm::SquaredL2) {
        framed_distance::<F>(limit, scale) + filter.terms[2 * point]
    } else {
        let rounding = f32::sqrt(f32::cast_from(filter.width)) * filter.terms[2 * point];
        f32::cast_from(min(limit * scale, F::new(OPEN))) + rounding
    };
    reach * (1.0 + allowance(filter.width))
}

/// The root of a squared distance, in the frame's units.
#[cube]
pub fn framed_distance<F: Float>(squared: F, scale: F) -> f32 {
    f32::sqrt(f32::cast_from(min(squared * scale * scale, F::new(OPEN * OPEN))))
}

#[cube]
pub fn framed_value<F: Float>(value: F, centre: F, scale: F) -> f32 {
    f32::cast_from(min(max((value - centre) * scale, F::new(-RANGE)), F::new(RANGE)))
}

/// How far rounding moved a row, given the sums of the squares of its stored values and its errors.
#[cube]
pub fn rounding(norm: f32, moved: f32, width: usize) -> f32 {
    // Framing itself rounds twice in f32, and the constant is far above anything that underflows.
    (f32::sqrt(moved) + f32::sqrt(norm) * (2.0 * f32::EPSILON) + 1e-15) * (1.0 + allowance(width))
}

#[cube]
pub fn half_norm(norm: f32, width: usize) -> f32 {
    0.5 * (1.0 - allowance(width)) * norm
}
