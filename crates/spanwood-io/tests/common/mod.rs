//! Reading bytes as a file.

use std::io::Write;

use spanwood_io::Table;

/// The table in a file that holds `content`, or the error with the file's name shortened to FILE.
pub fn try_read(content: impl AsRef<[u8]>, columns: &[&str]) -> Result<Table, String> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(content.as_ref()).unwrap();
    let columns: Vec<String> = columns.iter().map(|&word| word.to_owned()).collect();
    Table::read(file.path(), &columns)
        .map_err(|error| error.to_string().replace(file.path().to_str().unwrap(), "FILE"))
}

pub fn rows(table: &Table) -> Vec<Vec<f64>> {
    (0..table.rows).map(|row| table.row(row).collect()).collect()
}
