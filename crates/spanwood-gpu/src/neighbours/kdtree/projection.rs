//! Few coordinates for points that fill only a few of their many columns.
//!
//! With `A` the axes of a [`Subspace`] and `x` a point's offset from its origin, they are `Ax` and the
//! length of the residual `x - AᵀAx`. No eigenvalue `λ` of `AᵀA` is above 1, so neither is
//! `λ + (1 - λ)²`, and the map lengthens no distance. A tree of these coordinates therefore gives lower
//! bounds. They are close only while every residual is small, which the [`trial`](super::trial) checks.

use cubecl::prelude::*;
use spanwood_core::{Real, Result, Subspace};

use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::points::UniquePoints;

/// More than the root of what 65,536 squares can lose to underflow, three times over.
const UNDERFLOW: f32 = 1e-16;

/// Each point's coordinate along each axis, and then the length of its residual.
pub fn project<R: Runtime, F: Scalar>(
    device: &Device<R>,
    points: &UniquePoints<F>,
    Subspace { origin, axes }: &Subspace,
) -> Result<Buffer<F>> {
    // Rounding the axes then leaves no eigenvalue above 1.
    let shrink = 1.0 - 4.0 * f64::from(f32::EPSILON);
    let values = origin.iter().copied().chain(axes.iter().flatten().map(|value| value * shrink));
    let rows = Buffer::small(&device.client, &Vec::from_iter(values.map(<F as Real>::from_f64)));
    let projected = device.empty(points.len() * (axes.len() + 1))?;
    project_points::launch::<F, R>(
        &device.client,
        spread(points.len()),
        CUBE,
        points.coordinates.arg(),
        rows.arg(),
        points.stride / 4,
        projected.arg(),
        device.alarm.arg(),
        axes.len(),
    );
    Ok(projected)
}

/// The `rows` are the origin, and then each axis.
#[cube(launch)]
fn project_points<F: Float>(
    points: &Array<Vector<F, Const<4>>>,
    rows: &Array<Vector<F, Const<4>>>,
    quads: usize,
    projected: &mut Array<F>,
    alarm: &mut Array<u32>,
    #[comptime] axes: usize,
) {
    let (first, place) = (ABSOLUTE_POS * quads, ABSOLUTE_POS * (axes + 1));
    if place >= projected.len() {
        terminate!();
    }
    let mut sums = Array::<Vector<F, Const<4>>>::new(axes);
    #[unroll]
    for axis in 0..axes {
        sums[axis] = Vector::new(F::new(0.0));
    }
    for quad in 0..quads {
        let offset = points[first + quad] - rows[quad];
        #[unroll]
        for axis in 0..axes {
            sums[axis] = fma(offset, rows[(axis + 1) * quads + quad], sums[axis]);
        }
    }
    #[unroll]
    for axis in 0..axes {
        let along = total::<F>(sums[axis]);
        projected[place + axis] = along;
        sums[axis] = Vector::new(-along);
    }
    let mut squares = Vector::<F, Const<4>>::new(F::new(0.0));
    for quad in 0..quads {
        let mut residual = points[first + quad] - rows[quad];
        #[unroll]
        for axis in 0..axes {
            residual = fma(sums[axis], rows[(axis + 1) * quads + quad], residual);
        }
        squares = fma(residual, residual, squares);
    }
    projected[place + axes] = F::sqrt(total::<F>(squares));
    check_loops(alarm);
}

#[cube]
fn total<F: Float>(quad: Vector<F, Const<4>>) -> F {
    (quad[0] + quad[1]) + (quad[2] + quad[3])
}

/// What rounding can add to the projected distances from one query.
#[derive(CubeType)]
pub struct ErrorBound<F: Float> {
    relative: F,
    pub absolute: F,
}

/// That of a query whose projection has this squared length.
///
/// In `d` columns, projecting `x` errs by at most `a |x|`, with `a = (d + 64) ε`. A point at distance
/// `D` from the query `q` is within `|q| + D` of the origin, so their projections are at most
/// `(1 + a) D + 2 a |q|` apart. The projection of `q` has at least 0.86 of its length, and the rest of
/// the factors covers the rounding of both distances. `ε` is f32's, since Vulkan promises no more of f64.
#[cube]
pub fn error_bound<F: Float>(squared_length: F, quads: usize) -> ErrorBound<F> {
    let relative = F::cast_from(4 * quads + 64) * F::new(2.5 * f32::EPSILON);
    ErrorBound::<F> { relative, absolute: relative * F::sqrt(squared_length) + F::new(UNDERFLOW) }
}

/// At most the one distance between points whose projections have this squared distance.
#[cube]
pub fn lower_bound<F: Float>(error: &ErrorBound<F>, squared: F) -> F {
    let length = F::sqrt(squared) * (F::new(1.0) - error.relative) - error.absolute;
    select(length > F::new(0.0), length * length, F::new(0.0))
}
