//! pandas' periods, which are stored as ordinals that count from 1970.

use arrow_array::temporal_conversions::{date32_to_datetime, timestamp_s_to_datetime};
use arrow_schema::Field;

/// The frequency of a column of periods, such as `M`, `Q-DEC` or `15min`.
pub fn frequency(field: &Field) -> Option<String> {
    field.extension_type_name().filter(|&name| name == "pandas.period")?;
    let metadata: serde_json::Value =
        serde_json::from_str(field.extension_type_metadata()?).ok()?;
    metadata["freq"].as_str().map(str::to_owned)
}

/// A period as pandas prints it. The capital letters for years and times are those before pandas 2.2.
pub fn text(ordinal: i64, frequency: &str) -> Option<String> {
    let frequency = frequency.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let (unit, anchor) = frequency.split_once('-').unwrap_or((frequency, "SUN"));
    let split = |size: i64| (ordinal.div_euclid(size), ordinal.rem_euclid(size));
    let count = i32::try_from(ordinal).ok().map(i64::from);
    let date = |day: i64| Some(date32_to_datetime(day.try_into().ok()?)?.date());
    let minute = |seconds| Some(timestamp_s_to_datetime(seconds)?.format("%F %R").to_string());
    let fraction = |digits: usize| {
        let (seconds, rest) = split(10_i64.pow(digits as u32));
        Some(format!("{}.{rest:0digits$}", timestamp_s_to_datetime(seconds)?))
    };
    Some(match unit {
        "Y" | "A" => (1970 + count?).to_string(),
        "Q" => format!("{}Q{}", 1970 + split(4).0, split(4).1 + 1),
        "M" => format!("{}-{:02}", 1970 + split(12).0, split(12).1 + 1),
        "W" => {
            let days = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
            let last = 7 * count? - 4 + days.iter().position(|&day| day == anchor)? as i64;
            format!("{}/{}", date(last - 6)?, date(last)?)
        }
        // Business day 0 is a Thursday.
        "B" => date(count? + 2 * (count? + 3).div_euclid(5))?.to_string(),
        "D" => date(ordinal)?.to_string(),
        "h" | "H" => minute(ordinal.checked_mul(3600)?)?,
        "min" | "T" => minute(ordinal.checked_mul(60)?)?,
        "s" | "S" => timestamp_s_to_datetime(ordinal)?.to_string(),
        "ms" | "L" => fraction(3)?,
        "us" | "U" => fraction(6)?,
        "ns" | "N" => fraction(9)?,
        _ => return None,
    })
}
