//! What one cell of a text table holds.

/// How pandas, R, Weka, SAS, spreadsheets in several languages and databases write a missing value,
/// besides `nan`. Letter case counts: "Na" is sodium.
const MISSING: [&str; 15] = [
    "", "NA", "N/A", "n/a", "#N/A", "#NV", "#N/D", "#N/B", "<NA>", "NULL", "null", "None", "?",
    ".", "\\N",
];

/// The meaning of a cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    /// A finite number: whole, or with a decimal point.
    Number(f64),
    /// A finite number with a decimal comma.
    CommaNumber(f64),
    /// Missing (NaN) or infinite. Columns of text hold these too: "Nan" is a name.
    NonFinite(f64),
    /// A number with thousands separators, whose value depends on the decimal mark.
    Grouped,
    /// Several numbers in brackets, which only a [record](super::record::Record) finds and holds.
    Vector,
    /// Anything else.
    Word,
}

impl Cell {
    pub fn parse(bytes: &[u8]) -> Self {
        // Of all words, only those for missing and infinite values need a closer look.
        if bytes
            .first()
            .is_some_and(|first| first.is_ascii_alphabetic() && !b"NnIi".contains(first))
        {
            return Self::Word;
        }
        match fast_float2::parse::<f64, _>(bytes) {
            Ok(value) if value.is_finite() => Self::Number(value),
            _ => with_decimal_comma(bytes)
                .map_or_else(|| Self::parse_unusual(&text(bytes)), Self::CommaNumber),
        }
    }

    fn parse_unusual(text: &str) -> Self {
        if MISSING.contains(&text) {
            return Self::NonFinite(f64::NAN);
        }
        let plain = text.replace(',', ".").replace('\u{2212}', "-");
        match fast_float2::parse::<f64, _>(&plain) {
            Ok(value) if !value.is_finite() => Self::NonFinite(value),
            // "1," is half of "1, 2" split at the space.
            Ok(_) if text.ends_with(',') => Self::Word,
            Ok(value) if text.contains(',') => Self::CommaNumber(value),
            Ok(value) => Self::Number(value),
            Err(_) if could_be_grouped(text) => Self::Grouped,
            Err(_) => Self::Word,
        }
    }

    pub fn is_missing(self) -> bool {
        matches!(self, Self::NonFinite(value) if value.is_nan())
    }

    /// Whether the cell was meant as a finite number, or as several.
    pub fn is_number(self) -> bool {
        matches!(self, Self::Number(_) | Self::CommaNumber(_) | Self::Grouped | Self::Vector)
    }
}

/// A short cut for a plain number with a decimal comma, of which a file may hold millions.
fn with_decimal_comma(bytes: &[u8]) -> Option<f64> {
    let comma = bytes.split_last()?.1.iter().position(|&byte| byte == b',')?;
    let mut buffer = [0; 32];
    let copy = buffer.get_mut(..bytes.len())?;
    copy.copy_from_slice(bytes);
    copy[comma] = b'.';
    fast_float2::parse(copy).ok().filter(|value: &f64| value.is_finite())
}

/// A cell as text, without spaces of any kind around it.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim().to_owned()
}

/// The value of a cell that holds only digits, if it fits.
#[inline]
pub fn digits(cell: &[u8]) -> Option<u64> {
    let push = |value: u64, byte: &u8| {
        let digit = byte.checked_sub(b'0').filter(|&digit| digit < 10)?;
        value.checked_mul(10)?.checked_add(digit.into())
    };
    cell.iter().try_fold(0, push).filter(|_| !cell.is_empty())
}

/// The value of `True` or `False`, in any letter case.
pub fn truth(cell: &[u8]) -> Option<bool> {
    let is_true = cell.eq_ignore_ascii_case(b"true");
    (is_true || cell.eq_ignore_ascii_case(b"false")).then_some(is_true)
}

/// Whether a letter may stand between the digits of a number.
pub fn is_mark(letter: char) -> bool {
    matches!(letter, ',' | '.' | '\'' | '\u{2019}') || letter.is_whitespace()
}

/// Whether `text` has the shape of 1,234 or 1.234.567,8 or 1 234, unlike a date or 0,125.
pub fn could_be_grouped(text: &str) -> bool {
    let unsigned = text.trim_start_matches(['-', '+', '\u{2212}']);
    let groups: Vec<&str> = unsigned.split(is_mark).collect();
    let [first, second, rest @ ..] = &groups[..] else {
        return false;
    };
    // A last group of another length is a fraction, so its mark differs from the first.
    let one_mark = unsigned.matches(is_mark).next() == unsigned.matches(is_mark).next_back();
    let thousands = if one_mark { rest } else { &rest[..rest.len() - 1] };
    groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()))
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && second.len() == 3
        && thousands.iter().all(|group| group.len() == 3)
}
