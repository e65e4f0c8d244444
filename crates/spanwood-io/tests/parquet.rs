//! Parquet as pandas, Polars and DuckDB write it, and as it is written here.

mod common;

use common::{gzip, rows, with_file, words, written};
use spanwood_io::{Cells, Choice, Column, Sheet, Skip, Table};

const PANDAS: &[u8] = include_bytes!("parquet/pandas.parquet");
const POLARS: &[u8] = include_bytes!("parquet/polars.parquet");
const OLD_POLARS: &[u8] = include_bytes!("parquet/polars-1.30.arrow");
const OLD_POLARS_STREAM: &[u8] = include_bytes!("parquet/polars-1.30.arrows");
const DUCKDB: &[u8] = include_bytes!("parquet/duckdb.parquet");
const TYPES: &[u8] = include_bytes!("parquet/types.parquet");

fn try_read(file: &[u8], exclude: &[&str], keep: &[&str]) -> Result<Table, String> {
    let choice = Choice { exclude: words(exclude), keep: words(keep), ..Choice::default() };
    with_file(file, |path| Table::read(path, &choice))
}

fn kept(table: Table) -> Sheet {
    let mut sheet = Sheet::default();
    table.kept.into_iter().for_each(|(column, cells)| sheet.push(column.title(), cells));
    sheet
}

fn csv(sheet: &Sheet) -> String {
    String::from_utf8(written(sheet, "out.csv")).unwrap()
}

#[test]
fn every_writer_gives_the_same_table() {
    for file in [PANDAS, POLARS, DUCKDB, &gzip(POLARS)] {
        let table = try_read(file, &[], &["id", "NAME", "embedding"]).unwrap();
        assert_eq!(Column::list(&table.columns), r#""x", "embedding[0]", "embedding[1]""#);
        assert_eq!(
            format!("{:?}", table.array.values),
            "F32([1.5, NaN, NaN, NaN, 0.25, 2.0, -2.0, 3.0, NaN])"
        );
        let reasons: Vec<Skip> = table.skipped.iter().map(|&(_, reason)| reason).collect();
        let index = (file == PANDAS).then_some(Skip::Index);
        assert_eq!(
            reasons,
            [Skip::KeptId, Skip::Text].into_iter().chain(index).collect::<Vec<_>>()
        );
        let expected = "id,name,embedding[0],embedding[1]\n\
                        7,007,,\n8,,0.25,2.0\n9007199254740993,'=1+1,3.0,\n";
        assert_eq!(csv(&kept(table)), expected);
    }
}

#[test]
fn metadata_that_its_writer_misaligned_is_read() {
    const FILES: [&[u8]; 3] =
        [include_bytes!("parquet/nanoparquet-0.4.3.parquet"), OLD_POLARS, OLD_POLARS_STREAM];
    for file in FILES {
        let table = try_read(file, &[], &["name", "kind"]).unwrap();
        assert_eq!(rows(&table), [[1.5], [-2.0]]);
        assert_eq!(csv(&kept(table)), "name,kind\nshort,b\nlonger than twelve bytes,a\n");
    }
}

#[test]
fn a_stream_may_end_only_between_messages() {
    let (batches, marker) = OLD_POLARS_STREAM.split_at(OLD_POLARS_STREAM.len() - 8);
    for end in [&[][..], &[0; 4], marker] {
        assert_eq!(try_read(&[batches, end].concat(), &[], &[]).unwrap().array.rows, 2);
    }
    for length in batches.len() + 1..OLD_POLARS_STREAM.len() {
        let error = try_read(&OLD_POLARS_STREAM[..length], &[], &[]).unwrap_err();
        assert!(error.starts_with("FILE: it is cut short"), "{error}");
    }
}

#[test]
fn every_type_is_a_number_or_is_kept_as_text() {
    let names = "flag,small,u32,u64,half,price,place.lat,day,clock,local,utc,uuid,tags";
    let table = try_read(TYPES, &["tokens"], &names.split(',').collect::<Vec<_>>()).unwrap();
    let numbers = "[[1.0, -3.0, 4294967295.0, 1.8446744073709552e19, 0.5, -0.05, 0.1], \
                   [0.0, 4.0, 0.0, 0.0, -1.0, 12.3, NaN]]";
    assert_eq!(format!("{:?}", rows(&table)), numbers);
    let cells = "true,-3,4294967295,18446744073709551615,0.5,-0.05,0.1,1969-07-20,12:00:00.500,\
                 1969-07-20T12:00:00.500,1969-07-20T12:00:00.500Z,\
                 00000000-0000-0000-0000-0000000000ff,a; b\n\
                 false,4,0,0,-1.0,12.30,,,,,,,";
    assert_eq!(csv(&kept(table)), format!("{names}\n{cells}\n"));
}

#[test]
fn what_is_written_reads_back_with_its_types() {
    let mut sheet = kept(try_read(POLARS, &[], &["*"]).unwrap());
    let verbatim = |cells: [&str; 3]| Cells::Verbatim(cells.into_iter().collect());
    sheet.push("whole", Cells::Whole(vec![-1, 0, i64::MAX]));
    sheet.push("real", Cells::Real(vec![0.1, f64::NAN, 5e-324]));
    sheet.push("flag", verbatim(["true", "", "false"]));
    sheet.push("zip", verbatim(["01234", "55555", ""]));
    sheet.push("long", verbatim(["18446744073709551617", "1", "2"]));
    sheet.push("digits", Cells::Text(["1", "2", "3"].into_iter().collect()));
    let table = try_read(&written(&sheet, "out.PARQUET"), &[], &["*"]).unwrap();
    let texts = table.skipped.iter().filter(|(_, reason)| *reason == Skip::Text);
    assert_eq!(
        texts.map(|(column, _)| column.title()).collect::<Vec<_>>(),
        ["name", "zip", "long", "digits"]
    );
    assert_eq!(csv(&kept(table)), csv(&sheet));

    let mut long = Sheet::default();
    long.push("at", Cells::Whole((0..1_100_000).collect()));
    let table = try_read(&written(&long, "out.parquet"), &[], &[]).unwrap();
    assert!(table.array.column(0).eq((0..1_100_000).map(f64::from)));
}

#[test]
fn unusable_columns_are_named() {
    let error = try_read(TYPES, &[], &[]).unwrap_err();
    assert!(
        error.starts_with(r#"FILE, row 2, column "tokens": this list has 2 numbers"#),
        "{error}"
    );
    assert_eq!(
        common::try_read(TYPES, &["day"]).unwrap_err(),
        r#"FILE, column "day": it holds no numbers"#
    );
}

#[test]
fn a_damaged_file_is_read_or_refused_but_never_panics() {
    let error = try_read(&POLARS[..POLARS.len() - 9], &[], &[]).unwrap_err();
    assert!(error.starts_with("FILE: it is cut short"), "{error}");
    for file in [POLARS, DUCKDB, OLD_POLARS, OLD_POLARS_STREAM] {
        for (at, change) in (4..file.len()).flat_map(|at| [(at, 1), (at, 0x82)]) {
            let mut damaged = file.to_vec();
            damaged[at] ^= change;
            if let Err(error) = try_read(&damaged, &[], &["*"]) {
                assert!(error.starts_with("FILE"), "{error}");
            }
        }
    }
}
