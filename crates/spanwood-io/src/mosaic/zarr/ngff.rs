//! The attributes that make Zarr groups an OME-NGFF image, well or plate.

use std::collections::HashMap;

use serde_json::{Value, json};
use spanwood_core::Depth;

use crate::image::contents::row_name;
use crate::mosaic::MosaicFile;

const VERSION: &str = "0.5";
pub const AXES: [&str; 5] = ["t", "c", "z", "y", "x"];

/// `ranges` has the least and the greatest value of each channel of the array.
pub fn image(mosaic: &MosaicFile, levels: usize, ranges: &[[f32; 2]]) -> Value {
    let dimensions = mosaic.dimensions;
    let [x, y] = [0, 1].map(|k| dimensions.pixel_size.map(|size| size[k]));
    let steps = [dimensions.time_step, None, dimensions.depth_step, y, x];
    let axis = |(name, step): (&str, Option<f64>)| {
        let (kind, unit) = match name {
            "t" => ("time", "second"),
            "c" => ("channel", ""),
            _ => ("space", "micrometer"),
        };
        match step {
            Some(_) => json!({ "name": name, "type": kind, "unit": unit }),
            None => json!({ "name": name, "type": kind }),
        }
    };
    let dataset = |level: usize| {
        let factor = |axis: usize| if axis < 3 { 1.0 } else { f64::from(1 << level) };
        let step = |axis: usize| steps[axis].unwrap_or(1.0);
        let scale = [0, 1, 2, 3, 4].map(|axis| step(axis) * factor(axis));
        // A pixel's centre is that of the pixels of the first level that it is the mean of.
        let translation = [0, 1, 2, 3, 4].map(|axis| step(axis) * (factor(axis) - 1.0) / 2.0);
        json!({
            "path": level.to_string(),
            "coordinateTransformations": [
                { "type": "scale", "scale": scale },
                { "type": "translation", "translation": translation },
            ],
        })
    };
    json!({
        "version": VERSION,
        "multiscales": [{
            "name": mosaic.name,
            "type": "mean",
            "axes": AXES.into_iter().zip(steps).map(axis).collect::<Vec<_>>(),
            "datasets": (0..levels).map(dataset).collect::<Vec<_>>(),
        }],
        "omero": { "channels": ranges.iter().enumerate().map(|(at, &range)| channel(mosaic, at, range)).collect::<Vec<_>>() },
    })
}

/// How viewers show one channel of the array.
fn channel(mosaic: &MosaicFile, at: usize, range: [f32; 2]) -> Value {
    let samples = mosaic.format.channels;
    let (channel, sample) = (&mosaic.dimensions.channels[at / samples], at % samples);
    let (part, [red, green, blue]) = match samples {
        1 => (String::new(), channel.colour.unwrap_or([255; 3])),
        3 => (
            ["red", "green", "blue"][sample].to_owned(),
            [0, 1, 2].map(|k| 255 * u8::from(k == sample)),
        ),
        _ => ((sample + 1).to_string(), [255; 3]),
    };
    let [start, end] =
        if range[0] < range[1] { range } else { [range[0].min(0.0), range[1].max(1.0)] };
    let [min, max] = match mosaic.format.depth {
        Depth::U8 => [0.0, 255.0],
        Depth::U16 => [0.0, 65535.0],
        Depth::F32 => [start, end],
    };
    json!({
        "label": format!("{} {part}", channel.name).trim(),
        "color": format!("{red:02X}{green:02X}{blue:02X}"),
        "active": true,
        "window": { "min": min, "max": max, "start": start, "end": end },
    })
}

pub fn well() -> Value {
    json!({ "version": VERSION, "well": { "images": [{ "path": "0" }] } })
}

/// The row and the column of each well of a plate, counted from 0.
pub struct PlateLayout(Vec<[usize; 2]>);

impl PlateLayout {
    /// From names such as `B7` and `AA07`. Fails with the reason if a well is not named so.
    pub fn new(wells: &[&str]) -> Result<Self, String> {
        let mut taken = HashMap::new();
        let mut cell = |name: &&str| {
            let (letters, digits) =
                name.split_at(name.find(|next: char| !next.is_ascii_alphabetic()).unwrap_or(0));
            let letter = |row: usize, letter: u8| {
                26 * row + usize::from(letter.to_ascii_uppercase() - b'A') + 1
            };
            let (1 | 2, Ok(column @ 1..1000)) = (letters.len(), digits.parse::<usize>()) else {
                return Err(format!(
                    "the well {name:?} is not named by its row and column, as B07 is"
                ));
            };
            let cell = [letters.bytes().fold(0, letter) - 1, column - 1];
            match taken.insert(cell, name.to_string()) {
                Some(other) => Err(format!("{other} and {name} are the same well")),
                None => Ok(cell),
            }
        };
        wells.iter().map(&mut cell).collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn wells(&self) -> usize {
        self.0.len()
    }

    /// The path of a well's row, and its own.
    pub(super) fn paths(&self, well: usize) -> (String, String) {
        let [row, column] = self.0[well];
        (row_name(row), format!("{}/{}", row_name(row), column + 1))
    }

    /// Every row and column up to the last well is listed, so that viewers put the wells in place.
    pub(super) fn attributes(&self, name: &str, wells: &[usize]) -> Value {
        let names = |axis: usize, name: fn(usize) -> String| {
            let count = self.0.iter().map(|cell| cell[axis] + 1).max().unwrap_or(0);
            (0..count).map(|at| json!({ "name": name(at) })).collect::<Vec<_>>()
        };
        let well = |&well: &usize| {
            let [row, column] = self.0[well];
            json!({ "path": self.paths(well).1, "rowIndex": row, "columnIndex": column })
        };
        json!({
            "version": VERSION,
            "plate": {
                "name": name,
                "version": VERSION,
                "field_count": 1,
                "rows": names(0, row_name),
                "columns": names(1, |column| (column + 1).to_string()),
                "wells": wells.iter().map(well).collect::<Vec<_>>(),
            },
        })
    }
}
