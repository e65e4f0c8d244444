//! Distances in options, which between places may be lengths on the Earth.

use std::f64::consts::PI;
use std::str::FromStr;

use spanwood::Metric;

use crate::{Result, terminal};

/// The mean radius, in metres.
pub const EARTH_RADIUS: f64 = 6_371_008.8;

/// The metres in each unit.
const UNITS: [(&str, f64); 3] = [("km", 1000.0), ("mi", 1609.344), ("m", 1.0)];

#[derive(Clone, Copy)]
pub struct Distance {
    /// In the metric's own unit. A length has become radians.
    pub value: f64,
    is_length: bool,
}

impl FromStr for Distance {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_lowercase();
        let length =
            UNITS.iter().find_map(|&(unit, metres)| Some((text.strip_suffix(unit)?, metres)));
        let (number, factor) =
            length.map_or((&*text, 1.0), |(n, metres)| (n, metres / EARTH_RADIUS));
        match number.trim().parse::<f64>() {
            Ok(number) => Ok(Self { value: number * factor, is_length: length.is_some() }),
            Err(_) => Err("it must be a number, or between places a length such as 100km or 250m"),
        }
    }
}

impl Distance {
    /// Parses one that no later step checks.
    pub fn non_negative(text: &str) -> Result<Self, &'static str> {
        Some(text.parse::<Self>()?)
            .filter(|d| d.value >= 0.0)
            .ok_or("it must be a number, 0 or more")
    }

    /// Refuses a length for that `option`, unless the metric is between places. There it warns of
    /// a number that seems to lack its unit.
    pub fn check(distance: Option<Self>, option: &str, metric: Metric) -> Result<()> {
        if metric != Metric::Haversine && distance.is_some_and(|distance| distance.is_length) {
            return Err(format!("{option} takes a unit only with --metric haversine").into());
        }
        if let (Metric::Haversine, Some(Self { value, is_length: false })) = (metric, distance)
            && value > PI
            && value.is_finite()
        {
            terminal::warn(&[format!(
                "{option} {value} is in radians, and spans the globe; did you mean {value}km?"
            )]);
        }
        Ok(())
    }
}
