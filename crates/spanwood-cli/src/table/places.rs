//! `--metric haversine`: which columns are latitude and longitude, and their unit.

use std::f64::consts::{PI, TAU};

use spanwood::is_longitude_first;
use spanwood_io::{Column, Result, Skip, Table};

/// The columns that are named like latitude and longitude, if there is just one of each.
pub fn named(table: &Table) -> Option<[usize; 2]> {
    let named = |test: fn(&str) -> bool| {
        let passes = |&at: &usize| table.columns[at].name.as_deref().is_some_and(test);
        Vec::from_iter((0..table.columns.len()).filter(passes))
    };
    let latitudes = named(|name| is_longitude_first(["longitude", name]));
    let longitudes = named(|name| is_longitude_first([name, "latitude"]));
    match (&latitudes[..], &longitudes[..]) {
        (&[latitude], &[longitude]) if latitude != longitude => Some([latitude, longitude]),
        _ => None,
    }
}

/// Leaves the table with latitude and then longitude. Two columns are in that order unless their
/// names say otherwise. Among more, the two are found by name, unless those `are_listed` by the user.
pub fn select(table: &mut Table, are_listed: bool) -> Result<()> {
    let width = table.columns.len();
    match named(table) {
        Some(columns) if width == 2 || !are_listed => {
            let others = table.narrow(&columns)?;
            table.skipped.extend(others.into_iter().map(|column| (column, Skip::NotAPlace)));
            Ok(())
        }
        _ if width == 2 => Ok(()),
        _ => Err(table.file.error(format!(
            "--metric haversine needs 2 columns, but there are {width} ({}); \
             give latitude and longitude to --columns",
            Column::list(&table.columns)
        ))),
    }
}

/// Whether a place is beyond the range of radians. It is an error to be beyond that of degrees.
pub fn are_degrees(table: &Table) -> Result<bool> {
    // An angle that was rounded to f32 may be this much too large.
    const ROUNDING: f64 = 1.0 + f32::EPSILON as f64;
    let place = |row: usize| [0, 1].map(|column| table.array.get(row, column));
    let first_beyond = |limits: [f64; 2]| {
        let mut finite =
            (0..table.array.rows).filter(|&row| place(row).iter().all(|a| a.is_finite()));
        finite.find(|&row| (0..2).any(|axis| place(row)[axis].abs() > limits[axis] * ROUNDING))
    };
    if let Some(row) = first_beyond([180.0, 360.0]) {
        let [latitude, longitude] = place(row);
        return Err(table.place(row).error(format!(
            "({latitude}, {longitude}) is no latitude and longitude, in degrees or in radians"
        )));
    }
    Ok(first_beyond([PI, TAU]).is_some())
}
