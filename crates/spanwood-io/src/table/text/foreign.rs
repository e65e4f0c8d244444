//! Formats that are not read. Each is named, since it would give a puzzling error or wrong numbers.

use super::cell::{Cell, digits};
use crate::error::{Place, Result};

const BINARY: [(&[u8], &str); 15] = [
    (b"\xd0\xcf\x11\xe0", "an .xls workbook, or one with a password"),
    (b"\x89HDF", "HDF5"),
    (b"\x80", "a Python pickle"),
    (b"BZh", "a bzip2 archive"),
    (b"\xfd7zXZ", "an xz archive"),
    (b"SQLite", "an SQLite database"),
    (b"Obj\x01", "Avro"),
    (b"ORC", "ORC"),
    (b"FEA1", "Feather of version 1"),
    (b"X\n", "R's RDS"),
    (b"RDX", "R's RData"),
    (b"MATLAB", "a MATLAB file"),
    (b"<stata_dta>", "a Stata file"),
    (b"$FL", "an SPSS file"),
    (b"\x89PNG", "an image"),
];

pub const JSON: &str = "one JSON document, and not JSON Lines with an object on each line";

pub fn refuse<T>(format: &str, place: &Place) -> Result<T> {
    Err(place.error(format!(
        "it looks like {format}, which cannot be read; save the table as CSV, Parquet or .xlsx"
    )))
}

/// Refuses what shows in the first bytes.
pub fn check_start(start: &[u8], file: &Place) -> Result<()> {
    let is_binary = start.iter().any(|&byte| byte < b'\t');
    if let Some((_, format)) =
        BINARY.iter().find(|(magic, _)| is_binary && start.starts_with(magic))
    {
        return refuse(format, file);
    }
    let bare: String =
        String::from_utf8_lossy(start).to_lowercase().replace([' ', '\t', '\r', '\u{feff}'], "");
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| bare.starts_with(prefix));
    let nests_on_one_line = starts(&["[["]) && bare.contains("],[");
    if starts(&["[{", "[\n", "{\n"]) || nests_on_one_line {
        refuse(JSON, file)
    } else if starts(&["<?xml", "<!doctype", "<html", "<table"]) {
        refuse("XML or HTML", file)
    } else {
        Ok(())
    }
}

/// Refuses what shows in the first lines.
pub fn check_lines(head: &[u8], file: &Place) -> Result<()> {
    let head = String::from_utf8_lossy(head);
    let holds_data = |(_, line): &(u64, &str)| !line.is_empty() && !line.starts_with(['#', '%']);
    let (numbers, lines): (Vec<_>, Vec<_>) =
        (1..).zip(head.lines().map(str::trim)).filter(holds_data).unzip();
    let first_word = lines.first().and_then(|line| line.split_whitespace().next());
    if first_word.is_some_and(|word| word.eq_ignore_ascii_case("@relation")) {
        refuse("ARFF", file)
    } else if is_word2vec(&lines) {
        refuse("word2vec, with a count of words and dimensions above the vectors", file)
    } else if is_libsvm(&lines) {
        refuse("LIBSVM, with index:value pairs", file)
    } else if let Some(at) = lines.windows(3).take(3).position(is_ruled) {
        Err(file.line(numbers[at + 1]).error(
            "it looks like a table from VizieR, Markdown or a database's console; \
             remove this line of dashes, and any line of units above it",
        ))
    } else {
        Ok(())
    }
}

/// Whether the text starts with that banner. Some collections write it with one `%`.
pub fn is_matrix_market(head: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&head[..head.len().min(64)]).to_lowercase();
    let start = start.trim_start();
    start.starts_with('%') && start.trim_start_matches('%').starts_with("matrixmarket")
}

fn is_number(word: &str) -> bool {
    Cell::parse(word.as_bytes()).is_number()
}

/// Two counts, and then a word before each vector of the second.
fn is_word2vec(lines: &[&str]) -> bool {
    let [counts, first, ..] = lines else { return false };
    let width = counts.split_once(' ').filter(|(rows, _)| digits(rows.as_bytes()).is_some());
    width
        .is_some_and(|(_, width)| width != "1" && width.parse() == Ok(first.split(' ').count() - 1))
        && !lines[1..].iter().filter_map(|line| line.split(' ').next()).all(is_number)
}

/// Labels, and then only pairs. Two digits after every colon would be a time of day.
fn is_libsvm(lines: &[&str]) -> bool {
    let words = lines.iter().map(|line| line.split_whitespace().take_while(|&word| word != "#"));
    let pairs = words.clone().flat_map(|words| words.skip(1)).map(|word| word.split_once(':'));
    let is_entry = |(index, value)| (index == "qid" || is_number(index)) && is_number(value);
    pairs.clone().all(|pair| pair.is_some_and(is_entry))
        && pairs.flatten().any(|(_, value)| value.len() != 2 || value.contains('.'))
        && words.flat_map(|mut words| words.next()).all(|labels| labels.split(',').all(is_number))
}

/// Whether the second of three lines has dashes under each name of the first, above numbers.
fn is_ruled(lines: &[&str]) -> bool {
    let cells = lines[1].split(['\t', ';', '|', '+', ' ']);
    lines[1].chars().all(|letter| "-:\t;|+ ".contains(letter))
        && cells.filter(|cell| cell.contains("--")).count() > 1
        && lines[0].contains(char::is_alphabetic)
        && lines[2].split(['\t', ';', '|', ' ']).any(is_number)
}
