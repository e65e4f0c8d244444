//! Reading bytes as a file.

#![allow(dead_code, reason = "each test program uses a part of this")]

use std::fs;
use std::io::Write;
use std::path::Path;

use flate2::write::GzEncoder;
use spanwood_io::{Choice, Outputs, Result, Sheet, Table};

/// What `read` makes of a file that holds `content`. An error has FILE for the file's name.
pub fn with_file<T>(
    content: impl AsRef<[u8]>,
    read: impl FnOnce(&Path) -> Result<T>,
) -> std::result::Result<T, String> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(content.as_ref()).unwrap();
    read(file.path())
        .map_err(|error| error.to_string().replace(file.path().to_str().unwrap(), "FILE"))
}

pub fn try_read(content: impl AsRef<[u8]>, columns: &[&str]) -> std::result::Result<Table, String> {
    with_file(content, |path| {
        Table::read(path, &Choice { columns: words(columns), ..Choice::default() })
    })
}

pub fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

pub fn rows(table: &Table) -> Vec<Vec<f64>> {
    (0..table.array.rows).map(|row| table.array.row(row).collect()).collect()
}

/// The bytes of a sheet, written to a file of this name.
pub fn written(sheet: &Sheet, name: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    sheet.write(&Outputs::beside(Path::new("absent")).claim(&path).unwrap()).unwrap();
    fs::read(path).unwrap()
}

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(content.as_ref()).unwrap();
    packer.finish().unwrap()
}

/// Seeded numbers, each below the bound that is given for it.
pub fn draws() -> impl FnMut(usize) -> usize {
    let mut state = 1_u64;
    move |below| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % below
    }
}

/// Short texts made of `pieces` at random.
pub fn jumbles(pieces: &[&str], longest: usize) -> impl Iterator<Item = String> {
    let mut draw = draws();
    (0..5_000).map(move |_| (0..draw(longest)).map(|_| pieces[draw(pieces.len())]).collect())
}
