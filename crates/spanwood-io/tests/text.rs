//! Text tables as people save them.

mod common;
mod mutants;

use common::{draws, jumbles, rows, try_read, with_file, words};
use spanwood_io::{Choice, Column, Skip, Table};

const CLEAN: [[f64; 2]; 3] = [[1.5, -2.0], [30.0, 0.25], [5.0, 6.5]];

fn read(text: &str) -> Table {
    try_read(text, &[]).unwrap_or_else(|error| panic!("{text:?}: {error}"))
}

#[track_caller]
fn assert_clean(text: &str, names: &str) {
    let table = read(text);
    assert_eq!(rows(&table), CLEAN, "{text:?}");
    assert_eq!(Column::list(&table.columns), names, "{text:?}");
    assert!(table.warnings.is_empty(), "{text:?}: {:?}", table.warnings);
}

#[track_caller]
fn assert_refused(text: &str, start: &str) {
    let error = try_read(text, &[]).expect_err(text);
    assert!(error.starts_with(start), "{text:?}: {error}");
}

#[track_caller]
fn assert_warns(table: &Table, part: &str) {
    assert_eq!(table.warnings.len(), 1, "{:?}", table.warnings);
    assert!(table.warnings[0].to_string().contains(part), "{:?}", table.warnings);
}

#[test]
fn every_dialect_gives_the_clean_table() {
    for text in [
        "x,y\n1.5,-2\n30,0.25\n5,6.5\n",
        "x,y\r\n1.5,-2\r\n30,0.25\r\n5,6.5",
        "x,y\r1.5,-2\r30,0.25\r5,6.5\r",
        "\u{feff}x;y\n1,5;-2\n30;0,25\n5;6,5\n",
        "x\ty\n1,5\t-2\n30\t0,25\n5\t6,5\n",
        "   x    y\n 1.5   -2\n  30 \t0.25\n   5  6.5  \n",
        "x y\n1,5 -2,0\n30,0 0,25\n5,0 6,5\n",
        "\"x\", \"y\"\n\"1.5\", \"-2\"\n30, 0.25\n5, 6.5\n",
        "x,y\n\"1,5\",-2\n30,\"0,25\"\n5,\"6,5\"\n",
        "x,y\n+15e-1,\u{2212}2\n3E1,.25\n5.,6.5\u{a0}\n",
        "x,y\n\n1.5,-2\n  \n30,0.25\n# a remark, 3\n5,6.5\n\n",
        "x,y,\n1.5,-2\n30,0.25,\n5,6.5\n",
        "x,y\n1.5,-2,\n30,0.25,\n5,6.5,\n",
        "Run 7\n\nx,y\n1.5,-2\n30,0.25\n5,6.5\n",
        "Survey,\nRows:,3\n,\nx,y\n1.5,-2\n30,0.25\n5,6.5\n",
        "Cells, measured\n\nx,y\n1.5,-2\n30,0.25\n5,6.5\n",
        "x|y\n1.5|-2\n30|0.25\n5|6.5\n",
        "x | y\n1,5 | -2\n30 | 0,25\n5 | 6,5\n",
        "x|y|who\n1,5|-2|a,1,b\n30|0,25|a,2,b\n5|6,5|a,3,b\n",
        "x,y,tags\n1.5,-2,a|1|b\n30,0.25,a|2|b\n5,6.5,a|3|b\n",
        "{\"x\": 1.5, \"y\": -2}\r\n\r\n{\"y\": 0.25, \"x\": 30, \"id\": \"7\"}\n{\"x\":5,\"y\":65e-1}",
        "sep=;\nx;y\n1.5;-2\n30;0.25\n5;6.5\n",
        "# x y\n1.5 -2\n30 0.25\n5 6.5\n",
        "# made today\n# x,y\n1.5,-2\n30,0.25\n5,6.5\n",
    ] {
        assert_clean(text, r#""x", "y""#);
    }
}

#[test]
fn a_file_without_a_header_keeps_its_first_row() {
    for text in [
        "1.5,-2\n30,0.25\n5,6.5\n",
        "\u{feff}1.5 -2\n30 0.25\n5 6.5\n",
        "1,5;-2\n30;0,25\n5;6,5\n",
        "My points\n1.5,-2\n30,0.25\n5,6.5\n",
        "All my points\n1.5 -2\n30 0.25\n5 6.5\n",
        "1.5,-2,a b\n30,0.25,c d\n5,6.5,e f\n",
    ] {
        assert_clean(text, "1, 2");
    }
    assert_eq!(rows(&read("1,5\n2,25\n")), [[1.0, 5.0], [2.0, 25.0]]);
    assert_eq!(read("NA,NA\n1,2\n").array.rows, 2);
}

#[test]
fn text_and_row_numbers_are_skipped_and_named() {
    for (text, reason) in [
        (",x,y\n0,1.5,-2\n7,30,0.25\n3,5,6.5\n", Skip::RowNumbers),
        ("Unnamed: 0,x,y\n0,1.5,-2\n1,30,0.25\n2,5,6.5\n", Skip::RowNumbers),
        ("\"\",\"x\",\"y\"\n\"1\",1.5,-2\n\"2\",30,0.25\n\"3\",5,6.5\n", Skip::RowNumbers),
        ("\"x\" \"y\"\n\"1\" 1.5 -2\n\"2\" 30 0.25\n\"3\" 5 6.5\n", Skip::RowNumbers),
        ("x\ty\nAnn\t1.5\t-2\nBo\t30\t0.25\nCy\t5\t6.5\n", Skip::Text),
        ("who,x,y\n\"Li, \"\"Al\"\"\n\n\",1.5,-2\nNan,30,0.25\n#1,5,6.5\n", Skip::Text),
        ("day;x;y\n01.02.2020;1,5;-2\n02.02.2020;30;0,25\n;5;6,5\n", Skip::Text),
        ("note,x,y\n,1.5,-2\nNA,30,0.25\n,5,6.5\n", Skip::Empty),
    ] {
        assert_clean(text, r#""x", "y""#);
        let skipped: Vec<_> = read(text).skipped.iter().map(|(c, why)| (c.index, *why)).collect();
        assert_eq!(skipped, [(0, reason)], "{text:?}");
    }
    assert_eq!(rows(&read("x,y\n0,5\n1,7\n2,6\n"))[2], [2.0, 6.0]);
    assert_eq!(rows(&try_read(b"who,x\nM\xfcller,1\n", &[]).unwrap()), [[1.0]]);
}

#[test]
fn numbers_in_the_first_row_are_names_only_as_pandas_writes_them() {
    assert_clean(",0,1\n0,1.5,-2\n1,30,0.25\n2,5,6.5\n", r#""0", "1""#);
    let table = read("0,1\n1.5,-2.0\n30.0,0.25\n5.0,6.5\n");
    assert_eq!(rows(&table), CLEAN);
    assert_warns(&table, "line 1: read as the column numbers that pandas writes");
    let table = read("land,2019,2020\nA,1.5,2.5\nB,3.5,4.5\n");
    assert_eq!(table.array.rows, 3);
    assert_warns(&table, "line 1: read as data");
    assert_eq!(read("0,1\n2,3\n").array.rows, 2);
}

#[test]
fn missing_and_infinite_cells_keep_their_rows() {
    let table = read("Na,K\nnan,1\n2,#NV\n#N/A,-inf\nNA,Infinity\n");
    assert_eq!(format!("{:?}", rows(&table)), "[[NaN, 1.0], [2.0, NaN], [NaN, -inf], [NaN, inf]]");
    assert_eq!(format!("{:?}", rows(&read("x\n1\n\"\"\n\n2\n"))), "[[1.0], [NaN], [NaN], [2.0]]");
    assert_eq!(
        format!("{:?}", rows(&read("?,.\n\\N,1\n2,3\n"))),
        "[[NaN, NaN], [NaN, 1.0], [2.0, 3.0]]"
    );
    for text in ["x,y\n,\n1,2\n,\n3,4\n", ",\n1,2\n,\n3,4\n"] {
        let expected = "[[NaN, NaN], [1.0, 2.0], [NaN, NaN], [3.0, 4.0]]";
        assert_eq!(format!("{:?}", rows(&read(text))), expected);
    }
}

#[test]
fn numbers_are_rounded_correctly() {
    let table = read("4000000.01,0.1000000000000000055511151231257827,5e-324,9007199254740993\n");
    assert_eq!(rows(&table), [[4_000_000.01, 0.1, 5e-324, 9_007_199_254_740_992.0]]);
}

#[test]
fn a_stray_word_is_an_error_wherever_it_is() {
    let late = format!("x,y\n{}3,12..5\n", "1,2\r\n\n".repeat(40_000));
    for (text, start) in [
        ("x,y\n1,2\n3,oops\n", r#"FILE, line 3, column "y": "oops" is not a number"#),
        ("x,y\n1,oops\n3,4\n", r#"FILE, line 2, column "y": "oops""#),
        ("x,y\nmm,mm\n3,4\n", r#"FILE, line 2, column "x": "mm""#),
        ("x\noops\n3\n4\n", r#"FILE, line 2, column "x": "oops""#),
        ("1,oops\n3,4\n5,6\n", r#"FILE, line 1, column 2: "oops""#),
        ("1 oops\n3 4\n5 6\n", r#"FILE, line 1, column 2: "oops""#),
        ("x,y\n1,a\n2,b\n3,4\n", r#"FILE, line 2, column "y": "a""#),
        ("x,y\n1,2\n#DIV/0!,4\n", r##"FILE, line 3, column "x": "#DIV/0!""##),
        ("x,y\n1,2\n####,4\n", r#"FILE, line 3, column "x""#),
        (&late, r#"FILE, line 80002, column "y": "12..5""#),
    ] {
        assert_refused(text, start);
    }
}

#[test]
fn ambiguous_numbers_are_refused() {
    let late =
        |usual: &str, last: &str| format!("x,y\n{}{last},2\n", format!("{usual},2\n").repeat(300));
    for (text, start) in [
        ("x,y\n\"1,234\",2\n5,6\n", r#"FILE, line 2, column "x": "1,234" could have"#),
        ("x,y\n\"1,23\",2.5\n", r#"FILE, line 2, column "x": "1,23" has a comma but "2.5""#),
        ("x;y\n1.234;0.125\n5;6,5\n", r#"FILE, line 3, column "y": "6,5" has a comma but"#),
        ("x;y\n1.234,5;2.5\n", r#"FILE, line 2, column "x": "1.234,5" has thousands"#),
        (&late("\"1,234.5\"", "\"1,5\""), r#"FILE, line 302, column "x": "1,5" has a comma"#),
        (&late("7", "\"1,234.5\""), r#"FILE, line 302, column "x": "1,234.5" has thousands"#),
        ("x\n1,5\n2,25\n", r#"FILE, line 1: "x" could be a title"#),
    ] {
        assert_refused(text, start);
    }
    assert_eq!(rows(&read("x\ty\n1,234\t0,125\n")), [[1.234, 0.125]]);
}

#[test]
fn thousands_separators_are_read_where_the_decimal_mark_is_plain() {
    for text in [
        "x,y\n\"-1,234.5\",950\n\"54,000\",\"1,234,567\"\n",
        "x;y\n-1.234,5;950\n54.000;1.234.567\n",
        "x;y\n-1\u{202f}234,5;950\n54\u{a0}000;1 234 567\n",
        "x;y\n-1\u{2019}234.5;950\n54'000;1'234'567\n",
    ] {
        let table = read(text);
        assert_eq!(rows(&table), [[-1234.5, 950.0], [54_000.0, 1_234_567.0]], "{text:?}");
        assert!(table.warnings.is_empty(), "{text:?}: {:?}", table.warnings);
    }
    assert_eq!(rows(&read("x;y\n54 000;2\n")), [[54_000.0, 2.0]]);
    for text in ["x,y\n\"1,234\",2.5\n", "x;y\n1.234;2,5\n"] {
        assert_eq!(rows(&read(text)), [[1234.0, 2.5]]);
        assert_warns(&read(text), "234\" is read as 1234, since other numbers have a decimal");
    }
}

#[test]
fn true_and_false_are_one_and_zero_unless_they_are_among_other_things() {
    for text in ["x,in\n2,True\n3,False\n", "x;in\n2;TRUE\n3;FALSE\n", "2,true\n3,false\n"] {
        assert_eq!(rows(&read(text)), [[2.0, 1.0], [3.0, 0.0]], "{text:?}");
        assert_eq!(rows(&try_read(text, &["2"]).unwrap()), [[1.0], [0.0]]);
    }
    assert_eq!(rows(&read("True,False\nFalse,True\n")), [[1.0, 0.0], [0.0, 1.0]]);
    assert_eq!(rows(&read("x,film\n2,True\n3,Heat\n")), [[2.0], [3.0]]);
    assert_refused("x,y\n2,5\n3,TRUE\n", r#"FILE, line 3, column "y": "TRUE" is not a number"#);
}

#[test]
fn numbers_inside_a_quoted_cell_do_not_choose_the_separator() {
    let cell = "\"see 1 2\n 3 4\n 5 6\n 7 8\"";
    assert_clean(&format!("x,y,v\n1.5,-2,{cell}\n30,0.25,{cell}\n5,6.5,{cell}\n"), r#""x", "y""#);
}

#[test]
fn a_number_among_many_names_is_a_name() {
    let table = |cell: fn(u32) -> String| {
        let rows: String = (0..300).map(|at| format!("{},{}.5\n", cell(at), at % 7)).collect();
        format!("a,x\n{rows}")
    };
    let films = table(|at| if at % 140 == 0 { "1917".into() } else { format!("Film {at}") });
    let addresses = table(|at| format!("192.168.{}.{}", at % 256, at * 37 % 256));
    for text in [&films, &addresses] {
        assert!(matches!(read(text).skipped[..], [(Column { index: 0, .. }, Skip::Text)]));
    }
    assert!(try_read(&films, &["a"]).unwrap_err().contains("\"Film 1\" is not a number"));
    let sparse = table(|at| if at == 50 { "0.7" } else { "<LOD" }.into());
    assert_refused(&sparse, r#"FILE, line 2, column "a": "<LOD" is not a number"#);
}

#[test]
fn amounts_that_are_saved_as_text_draw_a_warning() {
    for amount in ["12.5%", "-$1,200.00", "1.200,00 €"] {
        assert_warns(&read(&format!("x;a\n1;{amount}\n")), "is text, so the column is skipped");
    }
}

#[test]
fn row_numbers_are_known_after_a_reset_or_a_shuffle() {
    for header in [",index", "level_0,index", ",", "\"\",\"...1\""] {
        assert_clean(
            &format!("{header},x,y\n0,9,1.5,-2\n1,4,30,0.25\n2,70,5,6.5\n"),
            r#""x", "y""#,
        );
    }
    for (step, names) in [(1, r#""Y""#), (5, r#""X", "Y""#)] {
        let rows: String = (1..30).map(|at| format!("{at},{},0.5\n", at * step)).collect();
        assert_eq!(Column::list(&read(&format!(",X,Y\n{rows}")).columns), names);
    }
    let numbered = |cells: &str| (0..5).map(|at| format!("{at},{cells}\n")).collect::<String>();
    let years = read(&format!(",2019,2020\n{}", numbered("3,4")));
    assert_eq!(Column::list(&years.columns), r#""2019", "2020""#);
    assert_refused(&format!(",who,town\n{}", numbered("a,b")), "FILE: no column holds numbers");
    let shuffled: String = (0..12).map(|at| format!("\"{}\" 0.5 {at}\n", at * 37 % 101)).collect();
    for separator in [" ", "\t"] {
        let table = read(&format!("\"x\" \"y\"\n{shuffled}").replace(' ', separator));
        assert_eq!(Column::list(&table.columns), r#""x", "y""#);
    }
}

#[test]
fn broken_files_are_refused_with_the_place() {
    for (text, start) in [
        ("", "FILE: the file is empty"),
        (" \r\n\n", "FILE: the file is empty"),
        ("x,y\n", "FILE: there are no rows of data"),
        ("# only this\n", "FILE: there are no rows of data"),
        ("a,b\nc,d\n", "FILE: no column holds numbers"),
        ("x,y\n1,2\n3\n5,6\n", "FILE, line 3: found 1 cell where the other rows have 2"),
        ("x,y\n1,2\n3,4,5\n", "FILE, line 3: found 3 cells"),
        ("x,y\n1,2,3\n4,5\n", "FILE, line 2: found 3 cells"),
        ("x,y\n1,2,3\n4,5,6\n", "FILE, line 1: found 2 cells"),
        ("1\n3,4\n5,6\n", "FILE, line 1: found 1 cell"),
        ("x,y,z\n1,2\n3,4\n", "FILE, line 1: found 3 cells"),
        ("x,who\n1,a\n\n2,\"b\n3,c\n", "FILE, line 4: a quote is never closed"),
        ("// points\n{\"v\": [1, 2, 3]}\n", "FILE, line 1: this line is not a JSON object"),
        ("ab\0\0", "FILE: it holds NUL bytes"),
        ("PK\u{3}\u{4}\0\0", "FILE: it is cut short"),
        ("{\"x\": 1}\n{\"x\": 2\n", "FILE, line 2: this line is not a JSON object"),
    ] {
        assert_refused(text, start);
    }
}

#[test]
fn rows_that_may_not_be_meant_draw_a_warning() {
    let table = read("x,y\n1.5,-2\n30,0.25\n5,6.5\n,\n,\n");
    assert_eq!(rows(&table), CLEAN);
    assert_warns(&table, "line 5: from here to the end the cells are empty");
    assert_warns(&read("n,x\na,1\nb,2\nc,3\nd,4\ne,5\nTotal,15\n"), "line 7: this row is the sum");
}

#[test]
fn columns_are_chosen_by_name_in_any_case_or_by_number() {
    let text = "Höhe,a,A,note\n1,2,3,x\n4,5,6,7\n";
    assert_eq!(rows(&try_read(text, &["A", " HÖHE", "2"]).unwrap()), [[3., 1., 2.], [6., 4., 5.]]);
    for (text, columns, error) in [
        (
            text,
            &["b"][..],
            r#"FILE: there is no column "b"; the columns are "Höhe", "a", "A", "note""#,
        ),
        (text, &["a", "2"], r#"FILE, column "a": --columns lists it twice"#),
        (text, &["note"], r#"FILE, line 2, column "note": "x" is not a number"#),
        ("a,a\n1,2\n", &["a"], r#"FILE: "a" names both column 1 and column 2"#),
        ("1,2\n", &["0"], r#"FILE: there is no column "0"; the columns have no names"#),
    ] {
        let found = try_read(text, columns).unwrap_err();
        assert!(found.starts_with(error), "{found}");
    }
}

#[test]
fn rows_remember_their_lines() {
    let table = read("title\r\n\r\nx,who\r\n1,a\r\n2,\"b\r\nb\"\r\n\r\n# c\r\n3,d\r\n4,e");
    for (row, line) in [4, 5, 9, 10].into_iter().enumerate() {
        assert!(table.place(row).to_string().ends_with(&format!(", line {line}")));
    }
}

#[test]
fn no_short_file_panics_or_yields_a_malformed_table() {
    let pieces = ["1", "0", "x", ",", ";", " ", "\n", "\"", "#", "\t", ".", "\r", "NA", "\u{feff}"];
    for text in jumbles(&pieces, 16) {
        match try_read(&text, &[]) {
            Ok(table) => assert!(!rows(&table).concat().is_empty(), "{text:?}"),
            Err(error) => assert!(error.starts_with("FILE"), "{text:?}: {error}"),
        }
    }
}

#[test]
fn a_comment_shaped_like_a_row_draws_a_warning() {
    let table = read("name,x,y\na,1.5,-2\n# 1 fan,9,9\nb,30,0.25\nc,5,6.5\n");
    assert_eq!(rows(&table), CLEAN);
    assert_warns(&table, "line 3");
}

#[test]
fn a_blank_line_in_a_single_column_is_a_missing_value() {
    for (text, expected) in [
        ("x\n1\n\n2\n\n", "[[1.0], [NaN], [2.0]]"),
        ("x\r\n\r\n1\r\n2\r\n\r\n\r\n3", "[[NaN], [1.0], [2.0], [NaN], [NaN], [3.0]]"),
        ("\n1\n2\n", "[[NaN], [1.0], [2.0]]"),
        ("v\n\"[1.5\n 2]\"\n\n\"[3 4]\"\n", "[[1.5, 2.0], [NaN, NaN], [3.0, 4.0]]"),
        ("# a remark\n\n1\n# more\n2\n", "[[1.0], [2.0]]"),
        ("x\r\r\n1\r\r\n2\r\r\n3\r\r\n", "[[1.0], [2.0], [3.0]]"),
    ] {
        assert_eq!(format!("{:?}", rows(&read(text))), expected, "{text:?}");
    }
}

#[test]
fn the_user_can_name_more_missing_values() {
    let choice = Choice { missing: words(&["n.d.", "-999"]), ..Choice::default() };
    let text = "n.d.,-999.0\n1,2\n3,n.d.\n";
    let table = with_file(text, |path| Table::read(path, &choice)).unwrap();
    assert_eq!(format!("{:?}", rows(&table)), "[[NaN, NaN], [1.0, 2.0], [3.0, NaN]]");
}

#[test]
fn a_category_may_be_called_by_a_number() {
    let cars = "1.5,f\n2.5,4\n3.5,r\n4.5,4\n".repeat(3);
    assert!(matches!(read(&format!("x,drive\n{cars}")).skipped[..], [(_, Skip::Text)]));
    let scores = "1.5,1\n2.5,2\n3.5,3\n4.5,none\n5.5,lost\n".repeat(9);
    assert_refused(&format!("x,score\n{scores}"), r#"FILE, line 5, column "score": "none""#);
}

#[test]
fn a_vector_is_read_however_it_is_printed() {
    for (open, gap, close) in [
        ("[", ", ", "]"),
        ("[", ",", "]"),
        ("[ ", "  ", " ]"),
        ("[[", " ", "]]"),
        ("{", ",", "}"),
        ("(", ", ", ")"),
        ("array([", ",\n       ", "], dtype=float32)"),
        ("tensor([", ", ", "], device='cuda:0')"),
        ("[np.float32(", "), np.float64(", ")]"),
    ] {
        let cells = CLEAN.map(|[x, y]| format!("{open}{x:?}{gap}{y:e}{close}"));
        let table = |separator: &str, quote: &str| {
            let lines = cells.iter().map(|cell| format!("a{separator}{quote}{cell}{quote}\n"));
            format!("id{separator}v\n{}", String::from_iter(lines))
        };
        for separator in [",", ";", "\t", " ", "|"] {
            assert_clean(&table(separator, "\""), r#""v[0]", "v[1]""#);
            if open.starts_with('[') || separator == "\t" && !gap.contains('\n') {
                assert_clean(&table(separator, ""), r#""v[0]", "v[1]""#);
            }
        }
        let lines = cells.iter().map(|cell| format!("{{\"v\": {cell:?}}}\n"));
        assert_clean(&String::from_iter(lines), r#""v[0]", "v[1]""#);
    }
    assert_eq!(rows(&read(r#"{"ids": ["1", "2"], "v": ["0.5", "1.0"]}"#)), [[0.5, 1.0]]);
    assert_eq!(rows(&read("[[ 1.5  -2.  ]\n [30.    0.25]\n [ 5.    6.5 ]]\n")), CLEAN);
}

#[test]
fn vectors_and_numbers_keep_their_order_and_every_digit() {
    let mut draw = draws();
    let mut number = || (draw(1 << 30) as f64 - 5e8) / (1 + draw(1 << 20)) as f64;
    let table: Vec<Vec<f64>> = (0..3000).map(|_| (0..9).map(|_| number()).collect()).collect();
    let csv = |r: &Vec<f64>| format!("{},\"{:?}\",{},\"{:?}\"\n", r[0], &r[1..6], r[6], &r[7..]);
    let json = |r: &Vec<f64>| {
        format!(
            "{{\"z\":{},\"v\":{:?},\"a\":{{\"y\":{},\"w\":{:?}}}}}\n",
            r[0],
            &r[1..6],
            r[6],
            &r[7..]
        )
    };
    for line in [csv, json] {
        assert!(rows(&read(&String::from_iter(table.iter().map(line)))) == table);
    }
}

#[test]
fn a_vector_may_be_missing_but_not_cut_short_or_of_another_length() {
    let late = read(&format!("x,v\n{}2,\"[0.5, nan]\"\n3,[]\n", "1,\n".repeat(300)));
    assert_eq!(
        format!("{:?}", &rows(&late)[299..]),
        "[[1.0, NaN, NaN], [2.0, 0.5, NaN], [3.0, NaN, NaN]]"
    );
    for (cell, cause) in [
        ("[0.1 0.2 ... 0.3]", "cut short"),
        ("[0.1, 0.2, …, 0.3]", "cut short"),
        ("[0.1, 0.2...", "cut short"),
        ("[0.1, 0.2", "cut short"),
        ("[0.1, 0.2, 0.3]", "this list has 3 numbers where those above have 2"),
        ("[0.1, oops]", "is not a vector"),
        ("0.5", "is not a vector"),
    ] {
        let error = try_read(format!("x,v\n1,\"[0.5, 1]\"\n2,\"{cell}\"\n"), &[]).unwrap_err();
        assert!(
            error.starts_with(r#"FILE, line 3, column "v""#) && error.contains(cause),
            "{error}"
        );
    }
    for line in ["(1, 2, 3)", "a,{0.1,0.2,0.3}", "{'id': 'a', 'v': [0.1, 0.2, 0.3]}"] {
        let error = try_read(format!("{line}\n{line}\n"), &[]).expect_err(line);
        assert!(error.contains("starts a vector that runs over several cells"), "{error}");
    }
    assert_refused("x,v\n1,[0.1 ... 0.3]\n2,[0.1 ... 0.3]\n", r#"FILE, line 2, column "v""#);
}

#[test]
fn lists_of_ids_and_words_in_brackets_are_text() {
    for cells in [
        ["[1]", "[2]", "[3]"],
        ["[1,5]", "[2]", "[]"],
        ["[0,5]", "(5,9]", "(9,12]"],
        ["['a']", "[]", "[1] b"],
    ] {
        let [a, b, c] = cells;
        let text = format!("x,y,v\n1.5,-2,\"{a}\"\n30,0.25,\"{b}\"\n5,6.5,\"{c}\"\n");
        assert_clean(&text, r#""x", "y""#);
    }
}

#[test]
fn json_lines_are_all_rows_and_a_late_key_draws_a_warning() {
    let text = r##"{"t": "# NaN \"\u00e9", "m": null, "x": NaN, "v": [-Infinity, NaN]}
{"t": "12", "m": {"ok": true}, "x": 2, "v": null}
{}"##;
    let table = read(text);
    assert_eq!(Column::list(&table.columns), r#""x", "v[0]", "v[1]", "m.ok""#);
    let expected = "[[NaN, -inf, NaN, NaN], [2.0, NaN, NaN, 1.0], [NaN, NaN, NaN, NaN]]";
    assert_eq!(format!("{:?}", rows(&table)), expected);
    assert_eq!(rows(&try_read("{\"x\": \"1.5\"}\n", &["x"]).unwrap()), [[1.5]]);
    let late = read(&format!("{}{{\"x\": 1, \"y\": 2}}\n", "{\"x\": 1}\n".repeat(250)));
    assert_warns(&late, "line 251: the key \"y\" is in none of the first 200 lines");
}

#[test]
fn other_formats_are_named() {
    for (text, format) in [
        ("% iris\n@RELATION iris\n@ATTRIBUTE x REAL\n@DATA\n1,2\n3,4\n", "ARFF"),
        ("+1 1:0.5 7:2\n-1 3:1 # a remark\n", "LIBSVM"),
        ("2 qid:1 1:0.5\n1 qid:1 2:0.25\n", "LIBSVM"),
        ("2 3\nthe 0.1 0.2 0.3 \n1999 0.4 0.5 0.6 \n", "word2vec"),
        ("[{\"x\": 1, \"y\": 2}, {\"x\": 3, \"y\": 4}]", "one JSON document"),
        ("[\n  [1, 2],\n  [3, 4]\n]\n", "one JSON document"),
        ("[[1, 2], [3, 4]]", "one JSON document"),
        ("{\"x\":{\"0\":1,\"1\":3},\"y\":{\"0\":2,\"1\":4}}", "one JSON document"),
        ("| x | y |\n|--:|--:|\n| 1 | 2 |\n", "Markdown"),
        ("#Column\tx\n\nx\ty\ndeg\tdeg\n---\t---\n1\t2\n", "VizieR"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 3\n", "Matrix Market"),
        ("SQLite format 3\0", "SQLite"),
    ] {
        let error = try_read(text, &[]).expect_err(text);
        assert!(error.contains("it looks like") && error.contains(format), "{error}");
    }
    assert_eq!(rows(&read("ORCID,x\na,1\n")), [[1.0]]);
    assert_eq!(rows(&read("1 12:30\n2 13:45\n")), [[1.0], [2.0]]);
}
