//! Choosing columns, carrying them along from the input or a side file, and writing them out.

mod common;

use std::io::Read;

use common::{gzip, rows, with_file, words, written};
use spanwood_io::{Cells, Choice, Column, Sheet, Side, Skip, Table};

const PEOPLE: &str = "id,who,age,km\n7,\"Li, Al\",30,1.50\n,,,\n9,=Bo,40,2\n";

fn read(text: impl AsRef<[u8]>, choice: &Choice) -> Table {
    with_file(text, |path| Table::read(path, choice)).unwrap()
}

fn keep(columns: &[&str]) -> Choice {
    Choice { keep: words(columns), ..Choice::default() }
}

fn kept(table: &Table) -> String {
    let mut sheet = Sheet::default();
    table.kept.iter().for_each(|(column, cells)| sheet.push(column.title(), cells.clone()));
    String::from_utf8(written(&sheet, "out.csv")).unwrap()
}

/// What is kept from a side file, beside a table of three rows.
fn beside(side: &str, columns: &[&str]) -> Result<String, String> {
    let mut table = read("1\n2\n3\n", &Choice::default());
    with_file(side, |path| Side::read(path, &keep(columns))?.join(&mut table))
        .map(|()| kept(&table))
}

#[test]
fn an_excluded_column_is_not_even_read() {
    let choice = Choice { exclude: words(&["CODE", "3"]), ..Choice::default() };
    let table = read(gzip("x,code,y\n1,5,2\n3,A5,4\n"), &choice);
    assert_eq!(rows(&table), [[1.0], [3.0]]);
    assert!(matches!(table.skipped[..], [(_, Skip::Excluded), (_, Skip::Excluded)]));
}

#[test]
fn kept_cells_stay_as_typed_and_only_an_id_leaves_the_clustering() {
    let table = read(PEOPLE, &keep(&["*"]));
    assert_eq!(kept(&table), PEOPLE.replace("=Bo", "'=Bo"));
    assert_eq!(Column::list(&table.columns), r#""age", "km""#);
    let table = read(PEOPLE, &Choice { columns: words(&["id"]), ..keep(&["km", "id"]) });
    assert_eq!((table.array.get(2, 0), kept(&table).as_str()), (9.0, "km,id\n1.50,7\n,\n2,9\n"));
}

#[test]
fn what_is_inside_quotes_is_kept_whole() {
    let text = "who,x\n\"  a \" , \" 1.5\"\n\"# b\",2\n\" \"\"c\"\" \",3\n";
    let table = read(text, &keep(&["who"]));
    assert_eq!(rows(&table), [[1.5], [2.0], [3.0]]);
    assert_eq!(kept(&table), "who\n  a \n# b\n\" \"\"c\"\" \"\n");
}

#[test]
fn thousands_mean_the_same_in_a_plot_and_in_parquet() {
    let choice = Choice { plot: words(&["pay"]), ..keep(&["pay"]) };
    let table = read("pay;x\n54.000;0,5\n950;1,5\n", &choice);
    assert_eq!(table.plotted[0].1, [54_000.0, 950.0]);
    assert!(matches!(&table.kept[0].1, Cells::Text(texts) if texts.get(0) == b"54.000"));
}

#[test]
fn ids_are_known_by_their_names_or_their_numbers() {
    let looks_like_id = |name: &str, step: f64, repeats: u32| {
        let column = Column { index: 0, name: Some(name.to_owned()) };
        column.looks_like_id((0..60).map(|at| f64::from(at * 7 % 60 / repeats) * step))
    };
    for name in ["id", "Patient ID", "order_id", "userId", "id_number"] {
        assert!(looks_like_id(name, 1000.0, 3) && !looks_like_id(name, 0.5, 3), "{name}");
    }
    for name in ["customer_no", "Order No.", "invoice number"] {
        assert!(looks_like_id(name, 1000.0, 1) && !looks_like_id(name, 1000.0, 3), "{name}");
    }
    for name in ["paid", "no of visits", "width", "HUMID", "age"] {
        assert!(!looks_like_id(name, 1.0, 3) && !looks_like_id(name, 9.0, 1), "{name}");
        assert!(looks_like_id(name, 1.0, 1), "{name}");
    }
}

#[test]
fn a_side_file_needs_no_numbers_to_be_understood() {
    for (side, columns, expected) in [
        ("a\nb\nc\n", "*", "column 1\na\nb\nc\n"),
        ("name\na\nb\nc\n", "*", "name\na\nb\nc\n"),
        (
            "text\nYes, 2 of 3\n# 1 fan\n\"No, none\"\n",
            "*",
            "text\n\"Yes, 2 of 3\"\n# 1 fan\n\"No, none\"\n",
        ),
        ("Gate 1\nGate 2\nGate 3\n", "*", "column 1\nGate 1\nGate 2\nGate 3\n"),
        ("who;town\r\na;X, Y\r\n;\r\nc;Z\r\n;\r\n", "TOWN", "town\n\"X, Y\"\n\"\"\nZ\n"),
        ("My list\nToday\nwho,town,\na,X,\nb,Y,\nc,Z,\n", "*", "who,town\na,X\nb,Y\nc,Z\n"),
        ("name\na\n\nc\n", "name", "name\na\n\"\"\nc\n"),
        ("name\n\"a\n\nb\"\n\nc\n", "name", "name\n\"a\n\nb\"\n\"\"\nc\n"),
        ("name\n\na\n\nb\nc\n", "*", "name\na\nb\nc\n"),
        ("2,2\n3,4\n5,6\n", "2", "column 2\n2\n4\n6\n"),
        ("# x y\n1 2\n3 4\n5 6\n", "2", "column 2\n2\n4\n6\n"),
    ] {
        assert_eq!(beside(side, &[columns]).as_deref(), Ok(expected), "{side:?}");
    }
    let error = beside("name\na\n\nc\n", &["*"]).unwrap_err();
    assert!(error.starts_with("FILE, line 3: this blank line could be"), "{error}");
    for (side, columns) in [("a\nb\n", "*"), ("name\na\nb\n", "name"), ("id\n1\n2\n", "*")] {
        let error = beside(side, &[columns]).unwrap_err();
        assert!(
            error.starts_with("FILE: it must have a row for each of the 3")
                && error.ends_with("has 2"),
            "{error}"
        );
    }
}

#[test]
fn a_side_file_of_coordinates_may_name_its_rows() {
    let choice = Choice { plot: words(&["*"]), ..Choice::default() };
    let plotted = |side: &str| {
        let mut table = read("1\n2\n", &Choice::default());
        with_file(side, |path| Side::read(path, &choice)?.join(&mut table))?;
        Ok::<Vec<_>, String>(table.plotted.into_iter().map(|(_, values)| values).collect())
    };
    for side in [",0,1\n0,1.5,2\n1,3,4\n", "who,u,v\na,1.5,2\nb,3,4\n"] {
        assert_eq!(plotted(side).unwrap(), [[1.5, 3.0], [2.0, 4.0]], "{side:?}");
    }
    assert_eq!(plotted("a\nb\n").unwrap_err(), "FILE: no column holds numbers to plot");
}

#[test]
fn columns_are_copied_whole_and_in_order() {
    let line = |row: usize| (0..9).map(|at| format!("{row}.{at}")).collect::<Vec<_>>().join(",");
    let array = read((0..600).map(line).collect::<Vec<_>>().join("\n"), &Choice::default()).array;
    let expected: Vec<_> = (0..9).map(|at| (at, array.column(at).collect::<Vec<_>>())).collect();
    assert_eq!(array.map_columns(|at, values| (at, values.clone())), expected);
}

#[test]
fn the_name_of_an_output_chooses_its_format() {
    let mut sheet = Sheet::default();
    sheet.push("label", Cells::Whole(vec![12, -3]));
    sheet.push("=1+1", Cells::Real(vec![1.0 / 3.0, f64::NAN]));
    sheet.push("label", Cells::Verbatim(["-1.5", "-a,b"].into_iter().collect()));
    let csv = "label,'=1+1,label_2\n12,0.3333333333333333,-1.5\n-3,NaN,\"'-a,b\"\n";
    assert_eq!(written(&sheet, "out"), csv.as_bytes());
    let mut tsv = String::new();
    flate2::read::GzDecoder::new(&written(&sheet, "out.tsv.gz")[..])
        .read_to_string(&mut tsv)
        .unwrap();
    assert_eq!(tsv, "label\t'=1+1\tlabel_2\n12\t0.3333333333333333\t-1.5\n-3\tNaN\t'-a,b\n");
}
