//! What the stored values of a Parquet column mean.

use chrono::{DateTime, SecondsFormat};
use half::f16;
use parquet::basic::{ConvertedType as Old, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::ColumnDescriptor;

/// A value as it is stored.
#[derive(Clone, Copy)]
pub enum Raw<'a> {
    Int(i64),
    Float(f64),
    Bytes(&'a [u8]),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Bool,
    Signed,
    /// With the mask of its bits.
    Unsigned(u64),
    Half,
    Single,
    Double,
    /// With its digits after the point.
    Decimal(i32),
    Text,
    Uuid,
    /// With the nanoseconds in one unit.
    Time(i64),
    Date,
    /// With the nanoseconds in one unit, and whether it is in UTC.
    Timestamp(i64, bool),
}

impl Kind {
    pub fn of(column: &ColumnDescriptor) -> Self {
        let nanoseconds = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1_000,
            TimeUnit::NANOS => 1,
        };
        match (column.logical_type_ref(), column.converted_type(), column.physical_type()) {
            (Some(LogicalType::Timestamp(stamp)), ..) => {
                Self::Timestamp(nanoseconds(&stamp.unit), stamp.is_adjusted_to_u_t_c)
            }
            (Some(LogicalType::Time(time)), ..) => Self::Time(nanoseconds(&time.unit)),
            (Some(LogicalType::Float16), ..) => Self::Half,
            (Some(LogicalType::Uuid), ..) => Self::Uuid,
            (_, Old::TIMESTAMP_MILLIS, _) => Self::Timestamp(1_000_000, true),
            (_, Old::TIMESTAMP_MICROS, _) => Self::Timestamp(1_000, true),
            (.., Physical::INT96) => Self::Timestamp(1_000, false),
            (_, Old::TIME_MILLIS, _) => Self::Time(1_000_000),
            (_, Old::TIME_MICROS, _) => Self::Time(1_000),
            (_, Old::DATE, _) => Self::Date,
            (_, Old::DECIMAL, _) if column.type_precision() <= 38 => {
                Self::Decimal(column.type_scale())
            }
            (_, Old::UINT_32, _) => Self::Unsigned(u32::MAX.into()),
            (_, Old::UINT_64, _) => Self::Unsigned(u64::MAX),
            (.., Physical::BOOLEAN) => Self::Bool,
            (.., Physical::INT32 | Physical::INT64) => Self::Signed,
            (.., Physical::FLOAT) => Self::Single,
            (.., Physical::DOUBLE) => Self::Double,
            (.., Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => Self::Text,
        }
    }

    pub fn is_number(self) -> bool {
        !matches!(self, Self::Text | Self::Uuid | Self::Time(_) | Self::Date | Self::Timestamp(..))
    }

    /// The nearest float to a value of a kind that [`is_number`](Self::is_number).
    #[inline]
    pub fn number(self, raw: Raw) -> f64 {
        match (self, raw) {
            (_, Raw::Float(value)) => value,
            (Self::Decimal(_), _) => fast_float2::parse(self.text(raw)).unwrap_or(f64::NAN),
            (Self::Unsigned(mask), Raw::Int(value)) => (value as u64 & mask) as f64,
            (_, Raw::Int(value)) => value as f64,
            (_, Raw::Bytes(bytes)) => bytes.try_into().map_or(f16::NAN, f16::from_le_bytes).into(),
        }
    }

    /// A value in full. Times are in ISO 8601, and bytes that are not text in hexadecimal.
    pub fn text(self, raw: Raw) -> String {
        let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        match (self, raw) {
            (Self::Bool, Raw::Int(value)) => (value != 0).to_string(),
            (Self::Unsigned(mask), Raw::Int(value)) => (value as u64 & mask).to_string(),
            (Self::Half | Self::Single, _) => {
                ryu::Buffer::new().format(self.number(raw) as f32).into()
            }
            (_, Raw::Float(value)) => ryu::Buffer::new().format(value).into(),
            (Self::Decimal(scale), Raw::Int(value)) => decimal(value.into(), scale),
            (Self::Decimal(scale), Raw::Bytes(bytes)) => {
                let sign = -i128::from(bytes.first().is_some_and(|&first| first >= 0x80));
                decimal(bytes.iter().fold(sign, |sum, &byte| sum << 8 | i128::from(byte)), scale)
            }
            (_, Raw::Int(value)) => self.time(value).unwrap_or_else(|| value.to_string()),
            (Self::Uuid, Raw::Bytes(bytes)) if bytes.len() == 16 => {
                [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex(&bytes[group])).join("-")
            }
            (_, Raw::Bytes(bytes)) => {
                str::from_utf8(bytes).map_or_else(|_| hex(bytes), str::to_owned)
            }
        }
    }

    /// A date or a time, if that is the kind and the calendar reaches so far.
    fn time(self, value: i64) -> Option<String> {
        let instant = |unit: i64| {
            let per_second = 1_000_000_000 / unit;
            let nanoseconds = value.rem_euclid(per_second) * unit;
            DateTime::from_timestamp(value.div_euclid(per_second), nanoseconds as u32)
        };
        Some(match self {
            Self::Date => {
                DateTime::from_timestamp(value.checked_mul(86_400)?, 0)?.date_naive().to_string()
            }
            Self::Time(unit) => instant(unit)?.time().to_string(),
            Self::Timestamp(unit, true) => {
                instant(unit)?.to_rfc3339_opts(SecondsFormat::AutoSi, true)
            }
            Self::Timestamp(unit, false) => format!("{:?}", instant(unit)?.naive_utc()),
            _ => return None,
        })
    }
}

fn decimal(unscaled: i128, scale: i32) -> String {
    let scale = scale.max(0) as usize;
    let digits = format!("{:0width$}", unscaled.unsigned_abs(), width = scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    let (sign, point) = (if unscaled < 0 { "-" } else { "" }, if scale > 0 { "." } else { "" });
    format!("{sign}{whole}{point}{fraction}")
}
