//! The start of a `.npy` file: a version, a length, and a Python dictionary of three entries.

use std::io::{self, Read, Write};

use super::MAGIC;

/// More than any array of numbers needs.
const LONGEST: u32 = 1 << 20;

/// What the header says of the array.
pub struct Header {
    /// NumPy's code for the type, such as `<f4`, or `structured`.
    pub dtype: String,
    pub fortran_order: bool,
    pub shape: Vec<usize>,
}

impl Header {
    /// Leaves `reader` at the first value. `None` if the header is damaged.
    pub fn read(reader: &mut impl Read) -> Option<Self> {
        let mut start = [0; MAGIC.len() + 2];
        reader.read_exact(&mut start).ok()?;
        let mut length = [0; 4];
        let length_bytes = match start[MAGIC.len()] {
            1 => 2,
            2 | 3 => 4,
            _ => return None,
        };
        reader.read_exact(&mut length[..length_bytes]).ok()?;
        let mut bytes = Vec::new();
        reader.take(u32::from_le_bytes(length).min(LONGEST).into()).read_to_end(&mut bytes).ok()?;

        let text = String::from_utf8_lossy(&bytes).replace('"', "'").replace(' ', "");
        let entry = |key: &str| Some(text.split_once(&format!("'{key}':"))?.1);
        let dtype = match entry("descr")?.strip_prefix('\'') {
            Some(code) => code.split_once('\'')?.0,
            None => "structured",
        };
        let sides = entry("shape")?.strip_prefix('(')?.split_once(')')?.0.split_terminator(',');
        Some(Self {
            dtype: dtype.to_owned(),
            fortran_order: entry("fortran_order")?.starts_with("True"),
            // Python 2 ends a long integer with L.
            shape: sides
                .map(|side| side.trim_end_matches('L').parse().ok())
                .collect::<Option<_>>()?,
        })
    }
}

/// Writes the header of an array that is stored by rows. It fills 128 bytes.
pub fn write(out: &mut dyn Write, dtype: &str, [rows, width]: [usize; 2]) -> io::Result<()> {
    let text =
        format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({rows}, {width})}}");
    out.write_all(&[MAGIC, &[1, 0, 118, 0], format!("{text:117}\n").as_bytes()].concat())
}
