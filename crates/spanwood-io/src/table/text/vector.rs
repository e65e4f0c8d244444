//! A vector that is printed in one cell, as JSON, Python, NumPy, PyTorch or PostgreSQL prints it.

use super::cell::{Cell, digits};

pub const CUT_SHORT: &str = "is a vector that was cut short, as NumPy and pandas print long ones \
                             with \"...\"; save it in full, as with .tolist()";
pub const NOT_ONE: &str = "is not a vector, though the column holds them; \
                           correct it, empty it if it is missing, \
                           or leave the column out with --exclude";

/// Adds the numbers of a vector to `values`, if the cell is one. One that was cut short adds none,
/// and an empty one is a missing value.
#[inline]
pub fn parse(cell: &[u8], values: &mut Vec<f64>) -> Option<Cell> {
    let (inside, is_closed) = match cell {
        [b'[', inside @ .., b']'] | [b'{', inside @ .., b'}'] => (inside, true),
        // An accountant's (1,234) is one number.
        [b'(', inside @ .., b')'] if inside.contains(&b' ') => (inside, true),
        [b'[', inside @ ..] => (inside, false),
        [b'a' | b't', ..] => {
            let inside =
                cell.strip_prefix(b"array([").or_else(|| cell.strip_prefix(b"tensor(["))?;
            memchr::memrchr(b']', inside).map_or((inside, false), |end| (&inside[..end], true))
        }
        _ => return None,
    };
    let start = values.len();
    let rest = numbers(inside, values);
    let is_abridged = rest.starts_with(b"..") || rest.starts_with("…".as_bytes());
    match (rest.is_empty(), values.len() > start) {
        (true, true) if is_closed => return Some(Cell::Vector),
        (true, false) if is_closed => return Some(Cell::NonFinite(f64::NAN)),
        _ => values.drain(start..).next().filter(|_| is_abridged || rest.is_empty())?,
    };
    Some(Cell::Vector)
}

/// Adds numbers for as long as there are any, and returns the text that is left.
fn numbers<'a>(mut text: &'a [u8], values: &mut Vec<f64>) -> &'a [u8] {
    let is_gap = |byte: &u8| matches!(byte, b',' | b' ' | b'\n' | b'\t' | b'[' | b']');
    loop {
        text = &text[text.iter().take_while(|byte| is_gap(byte)).count()..];
        let (value, length) = fast_float2::parse_partial(text).unwrap_or_else(|_| {
            let word = text.split(is_gap).next().unwrap_or_default();
            // NumPy 2 prints each number of a list as np.float32(0.5). Digits in quotes are ids.
            let bare = match word {
                [b'n', b'p', b'.', ..] => word.split(|byte| b"()".contains(byte)).nth(1),
                [b'"', bare @ .., b'"'] if digits(bare).is_none() => Some(bare),
                _ => None,
            };
            match Cell::parse(bare.unwrap_or(word)) {
                Cell::Number(value) | Cell::NonFinite(value) if word != b"." => (value, word.len()),
                _ => (f64::NAN, 0),
            }
        });
        if length == 0 {
            return text;
        }
        values.push(value);
        text = &text[length..];
        if !text.first().is_some_and(is_gap) {
            return text;
        }
    }
}
