//! What the haversine metric asks of its rows.

use std::f64::consts::{FRAC_PI_2, PI};

use spanwood_core::parallel::*;
use spanwood_core::{ArrayAccess, Error, Points, Result, pieces};

use crate::Warning;

/// An angle that was rounded to f32 may be this much too large.
const ROUNDING: f64 = 1.0 + f32::EPSILON as f64;

/// Whether these are names for longitude and then latitude. [`Metric::Haversine`] takes the reverse.
///
/// [`Metric::Haversine`]: crate::Metric::Haversine
pub fn is_longitude_first(names: [&str; 2]) -> bool {
    let is_one_of = |name: &str, words: &[&str]| {
        let name = name.to_lowercase();
        name.ends_with(words[0])
            || name.split(|c: char| !c.is_alphabetic()).any(|w| words.contains(&w))
    };
    is_one_of(names[0], &["longitude", "long", "lon", "lng", "ra"])
        && is_one_of(names[1], &["latitude", "lat", "dec"])
}

/// Refuses points on the host that cannot be in radians, and warns of a latitude beyond a pole.
pub(crate) fn check(points: Points) -> Result<Option<Warning>> {
    check_from(points, 0)
}

/// [`check`], of the rows from `first` on of a larger table.
pub(crate) fn check_from(points: Points, first: usize) -> Result<Option<Warning>> {
    if points.columns() != 2 {
        return Err(Error::shape(format!(
            "the haversine metric needs 2 columns, latitude and longitude, but there are {}",
            points.columns()
        )));
    }
    let first_beyond = |limits: [f64; 2]| {
        let beyond = |row: usize| {
            let mut angles = [0.0; 2];
            points.array().read_row(row, &mut angles);
            let within = |axis: usize| angles[axis].abs() <= limits[axis] * ROUNDING;
            let finite = angles.iter().all(|angle| angle.is_finite());
            (finite && !(within(0) && within(1))).then_some((first + row, angles))
        };
        pieces(points.rows()).find_map_first(|mut rows| rows.find_map(beyond))
    };
    if let Some((row, [latitude, longitude])) = first_beyond([PI, 2.0 * PI]) {
        return Err(Error::shape(format!(
            "row {row} (counting from 0) is ({latitude}, {longitude}), which looks like degrees; \
             the haversine metric needs latitude and longitude in radians"
        )));
    }
    Ok(first_beyond([FRAC_PI_2, f64::INFINITY]).map(|(row, _)| Warning::Latitude { row }))
}
