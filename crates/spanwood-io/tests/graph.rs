//! Graphs as they are distributed and as people save them.

mod common;

use common::{gzip, jumbles, with_file, written};
use spanwood_io::{EdgeColumns, EdgeList, Weights};

const BANNER: &str = "%%MatrixMarket matrix coordinate";

fn try_read(text: impl AsRef<[u8]>, columns: &EdgeColumns) -> Result<EdgeList, String> {
    with_file(text, |path| EdgeList::read(path, columns))
}

#[track_caller]
fn read(text: &str) -> EdgeList {
    try_read(text, &EdgeColumns::default()).unwrap_or_else(|error| panic!("{text:?}: {error}"))
}

/// Every edge as it would be printed, separated by spaces.
fn edges(graph: &EdgeList) -> String {
    let all: Vec<u32> = (0..graph.source.len() as u32).collect();
    let csv = String::from_utf8(written(&graph.sheet(&all), "out.csv")).unwrap();
    csv.strip_prefix("source,target,weight\n").unwrap().trim_end().replace('\n', " ")
}

#[track_caller]
fn assert_read(texts: &[&str], expected: &str) {
    for text in texts {
        let graph = read(text);
        assert_eq!(edges(&graph), expected, "{text:?}");
        assert!(graph.warnings.is_empty(), "{text:?}: {:?}", graph.warnings);
    }
}

#[track_caller]
fn assert_refused(cases: &[(&str, &str)]) {
    for (text, start) in cases {
        let error = try_read(text, &EdgeColumns::default()).expect_err(text);
        assert!(error.starts_with(start), "{text:?}: {error}");
    }
}

#[test]
fn every_format_gives_the_same_numbered_edges() {
    let remarks = "c a \"remark\n".repeat(300);
    assert_read(
        &[
            &format!("{BANNER} real general\n% a \"remark\n\n3 3 3\n1 2 .5\n2 3 -2\n3 3 0\n"),
            "\u{feff}%MatrixMarket MATRIX Coordinate Real Symmetric\r\n 3\t3 3\r\n01 2 5e-1\r\n2 3 -2\r\n3 3 0",
            &format!("{remarks}p sp 3 3\nc\na 1 2 0.5\na 2 3 -2\na 3 3 0\n"),
            "p edge 3 3\nn 1 7\ne 1 2 0.5\ne 2 3 -2\ne 3 3 0\n",
            "# Nodes: 3\n# FromNodeId\tToNodeId\tWeight\n1\t2\t0.5\n2\t3\t-2\n3\t3\t0\n",
            "% sym posweighted\n% 3 3 3\n1 2  0.5 99\n2 3 -2 98\n#note\n3 3\t0 97\n",
            "1\t2 0.5\n2\t3 -2\n3\t3 0\n",
            "My graph\n1 2 0,5\n2 3 \u{2212}2\n3 3 0\n",
            "1,2,0.5,\n2,3,-2,\n,,,\n3,3,0,\n",
            "left;right;km\n1;2;0,5\n2;3;-2\n3;3;0\n",
            ",0,1,2\n0,1,2,0.5\n1,2,3,-2\n2,3,3,0\n",
            "\"from\" \"to\" \"w\"\n\"1\" 1 2 0.5\n\"2\" 2 3 -2\n\"3\" 3 3 0\n",
        ],
        "1,2,0.5 2,3,-2.0 3,3,0.0",
    );
    assert_read(
        &[
            &format!("{BANNER} pattern symmetric\n3 3 2\n1 2\n2 3\n"),
            "p edge 3 2\ne 1 2\ne 2 3\n",
            "# Directed graph\n1 2\n2 3\n",
            "u,v\n1,2\n2,3\n",
        ],
        "1,2,1 2,3,1",
    );
}

#[test]
fn columns_are_found_by_their_names_in_any_order() {
    assert_read(
        &[
            "a,b,7\nb,c,3\n",
            "My graph\na b 7\nb c 3\n",
            "\"a\", \"b\", \"7\"\n b , c , 3\n",
            "origin,destination,count\na,b,7\nb,c,3\n",
            "Weight,Target,Source\n7,b,a\n3,c,b\n",
            "cost,left,right\n7,a,b\n3,b,c\n",
            "Source,Target,Type,Id,Label,Weight\na,b,Undirected,0,,7\nb,c,Undirected,1,,3\n",
            "year,to_id,from_id,distance\n1999,b,a,7\n2000,c,b,3\n",
            "id protein1 protein2 combined_score\n1 a b 7\n2 b c 3\n",
            "Roads,,\nMade by,Ann,\nfrom,to,km\na,b,7\nb,c,3\n",
            ",left,right,km\n0,a,b,7\n1,b,c,3\n",
        ],
        "a,b,7 b,c,3",
    );
    assert_read(
        &[
            "a,b\nb,c\n",
            "a b\nb c\n",
            "Friends\nSOURCE\tTARGET\na\tb\nb\tc\n",
            "#source target\na b\nb c\n",
            "Source,Target,Type,Id\na,b,Directed,0\nb,c,Directed,1\n",
            "\"from\" \"to\"\n\"1\" \"a\" \"b\"\n\"2\" \"b\" \"c\"\n",
        ],
        "a,b,1 b,c,1",
    );
    assert_read(&["from,to\nto,be\n"], "from,to,1 to,be,1");
    assert_read(&["c d 1\np q 2\na c 3\n"], "c,d,1 p,q,2 a,c,3");
    assert_read(&["a b 1,5\nb c 2\n"], "a,b,1.5 b,c,2.0");
}

#[test]
fn a_list_takes_what_a_table_takes() {
    assert_read(
        &[
            "from,to,km\na,b,\"1,055.5\"\nb,c,3\n",
            "from;to;km\na;b;1.055,5\nb;c;3\n",
            "from|to|km\na|b|1055.5\nb|c|3\n",
            "{\"km\": 1055.5, \"to\": \"b\", \"from\": \"a\"}\n{\"from\": \"b\", \"to\": \"c\", \"km\": 3}\n",
        ],
        "a,b,1055.5 b,c,3.0",
    );
    let exact = read("a,b,\"9,007,199,254,740,993\"\nb,c,3\n");
    assert_eq!(exact.weights, Some(Weights::Signed(vec![(1 << 53) + 1, 3])));
}

#[test]
fn the_user_can_choose_the_columns() {
    let choice = |ends: Option<[&str; 2]>, weight: Option<&str>, unweighted| EdgeColumns {
        ends: ends.map(|ends| ends.map(str::to_owned)),
        weight: weight.map(str::to_owned),
        unweighted,
        sheet: None,
    };
    for (text, columns, expected) in [
        ("n,p,q,r\n5,a,b,6\n", choice(Some(["Q", "p"]), Some("4"), false), "b,a,6"),
        ("gene,drug\na,b\n", choice(Some(["gene", "drug"]), None, false), "a,b,1"),
        ("a binds b\n", choice(Some(["1", "3"]), None, true), "a,b,1"),
        ("5 1 2\n", choice(None, Some("1"), false), "1,2,5"),
        ("p sp 2 1\na 1 2 9\n", choice(None, None, true), "1,2,1"),
    ] {
        assert_eq!(edges(&try_read(text, &columns).unwrap()), expected, "{text:?}");
    }
    for (text, columns, part) in [
        ("p sp 2 1\na 1 2 9\n", choice(None, Some("3"), false), "no columns to choose"),
        ("1 2 3\n", choice(Some(["1", "2"]), Some("2"), false), "must be different columns"),
        ("u,v\n1,2\n", choice(None, Some("w"), false), "there is no column \"w\""),
    ] {
        assert!(try_read(text, &columns).unwrap_err().contains(part), "{text:?}");
    }
}

#[test]
fn ids_keep_their_spelling_and_cost_nothing_for_their_size() {
    for (text, nodes) in [
        ("007,1e5,1 1e5,0x1F,1", 3),
        ("5,2000000000,1 2000000000,40,1", 3),
        ("18446744073709551616,4294967296,1 4294967296,-3,1 -3,0,1", 4),
        ("NA,Zürich,1 \"a,b\",NA,1 #rust,NA,1", 4),
    ] {
        let graph = read(&text.replace(' ', "\n"));
        assert_eq!((edges(&graph).as_str(), graph.nodes()), (text, nodes));
        assert!(graph.source.iter().chain(&graph.target).all(|&node| (node as usize) < nodes));
    }
    let gaps: String = (0..500).map(|at| format!("{},{},1 ", 3 * at, 3 * at + 3)).collect();
    let graph = read(&gaps.replace(' ', "\n"));
    assert_eq!((edges(&graph).as_str(), graph.nodes()), (gaps.trim_end(), 501));
    let vast = read("p sp 1000000000000 1\na 1 999999999999 4\n");
    assert_eq!((edges(&vast).as_str(), vast.isolated), ("1,999999999999,4", 999_999_999_998));
    assert_eq!(edges(&read("=1+1,@ann,2\n@ann,-x,3\n")), "'=1+1,'@ann,2 '@ann,'-x,3");
}

#[test]
fn weights_are_held_exactly() {
    let weights = |cells: &str| {
        let lines: String = cells.split(' ').map(|cell| format!("1,2,{cell}\n")).collect();
        try_read(lines, &EdgeColumns::default()).map(|graph| graph.weights.unwrap())
    };
    let odd = (1 << 53) + 1;
    assert_eq!(weights("9007199254740993 -1 +2"), Ok(Weights::Signed(vec![odd, -1, 2])));
    assert_eq!(weights("1 18446744073709551615"), Ok(Weights::Unsigned(vec![1, u64::MAX])));
    assert_eq!(
        weights("9007199254740992 0.1 1e300 100000000000000000000000"),
        Ok(Weights::Real(vec![2_f64.powi(53), 0.1, 1e300, 1e23]))
    );
    for cells in [
        "9007199254740993 0.5",
        "9007199254740993.0",
        "18446744073709551615 -1",
        "18446744073709551617",
    ] {
        let error = weights(cells).unwrap_err();
        assert!(
            error.starts_with("FILE, line 1, column 3") && error.contains("exactly"),
            "{error}"
        );
    }
    let printed = "1,2,0.30000000000000004 1,2,5e-324 1,2,1.7976931348623157e308";
    assert_eq!(edges(&read(&printed.replace(' ', "\n"))), printed);
}

#[test]
fn a_bad_line_id_or_weight_is_refused_with_its_line() {
    assert_refused(&[
        ("a,b,oops\nb,c,1\nc,d,2\n", r#"FILE, line 1, column 3: "oops" is not a number"#),
        ("u,v,w\n1,2,3\n\n2,3,\n", r#"FILE, line 4, column "w": "" is a missing weight"#),
        ("1 2 3\n2 3 nan\n", r#"FILE, line 2, column 3: "nan" is a missing weight"#),
        ("1 2 3\n2 3 1e999\n", r#"FILE, line 2, column 3: "1e999" is not a finite"#),
        ("1,2,\"1,234\"\n", r#"FILE, line 1, column 3: "1,234" could have"#),
        ("u,v\n1,2\n,3\n", r#"FILE, line 3, column "u": the node's id is missing"#),
        ("u,v\n1,2\n2,3\nNA,3\n", r#"FILE, line 4: "NA" is a missing id"#),
        ("3 2\n1 2 5\n2 3 6\n", "FILE, line 1: found 2 cells"),
        ("a,b\nb,c\nc\n", "FILE, line 3: found 1 cell"),
        ("from,to\na,b\nfrom,to\n", "FILE, line 3: this line repeats the header"),
        ("from to\n1 2 5\n2 3 7\n", "FILE, line 1: the header has one name fewer"),
        ("a b {'weight': 3, 'x': 1}\n", "FILE, line 1: NetworkX's"),
        ("a b {'weight': 3}\n", "FILE, line 1: NetworkX's"),
        ("a binds b\n", "FILE, column 3: it should hold the weights"),
        ("n,p,q,r\n5,a,b,6\n", "FILE: the header does not say which"),
        ("from,to,km,minutes\na,b,1,2\n", r#"FILE: any of the columns "km", "minutes""#),
        ("1\n2\n", "FILE: an edge needs two columns"),
        ("source,target\n", "FILE: there are no edges"),
        ("# nothing\n", "FILE: there are no edges"),
    ]);
}

#[test]
fn a_header_is_held_to_its_word() {
    let real = |rest: &str| format!("{BANNER} real general\n{rest}");
    assert_refused(&[
        (&real("2 2 2000000000\n1 2 3\n"), "FILE, line 2: the header promises 2000000000"),
        (&real("2 2 3000000000\n1 2 3\n"), "FILE, line 2: there are 3000000000 edges, but the"),
        (&real("2 2 1\n1 2 3\n2 1 3\n"), "FILE, line 4: this edge is beyond the 1"),
        (&real("2 2 1\n0 1 3\n"), r#"FILE, line 3: "0" is not a node"#),
        (&real("2 2 1\n1 2\n"), "FILE, line 3: an edge in this file has two nodes and a weight"),
        (&real("2 3 1\n1 2 3\n"), "FILE, line 2: a graph's matrix is square"),
        (&real("2 2 -1\n"), r#"FILE, line 2: "-1" is not a count"#),
        (&real("% only\n"), "FILE: the file ends before"),
        (&format!("{BANNER} complex general\n"), "FILE, line 1: complex"),
        (&format!("{BANNER} real skew-symmetric\n"), "FILE, line 1: a skew"),
        ("%%MatrixMarket matrix array real general\n", "FILE, line 1: a dense array"),
        ("p sp 2 2\na 1 2 3\n", "FILE, line 1: the header promises 2 edges"),
        ("p sp 2 1\na 1 3 3\n", r#"FILE, line 2: "3" is not a node"#),
        ("p sp 2 1\na 1 2 x\n", r#"FILE, line 2, column 4: "x" is not a number"#),
        ("p sp 2 1\nv 1 2 3\n", "FILE, line 2: after the problem line"),
        ("c roads\na 1 2 3\n", "FILE, line 2: expected a problem line"),
    ]);
}

#[test]
fn what_may_not_be_meant_draws_a_warning() {
    for (text, part) in [
        ("gene,drug\na,b\nb,c\n", "line 1: read as an edge"),
        ("0,1,2\na,b,0.5\nb,c,1.5\n", "line 1: read as an edge"),
        ("1 2\n2 3\n3 x4\n", r#"line 3: "x4" is read as a node's id"#),
        ("1 2\n2.0 3\n", r#"line 2: "2.0" and "2" are read as two nodes"#),
        ("7 8\n007 8\n", r#"line 2: "007" and "7""#),
        ("Ann,Bo\nBO,Ann\n", r#"line 2: "BO" and "Bo""#),
        (
            "u;v;w\n1;2;7\n2;3;1.500\n",
            r#"line 3, column "w": "1.500" is read with a decimal point"#,
        ),
        ("1,2\n2,3\n#REF!,3\n", "line 3: lines that start with #"),
    ] {
        let warnings: Vec<_> = read(text).warnings.iter().map(ToString::to_string).collect();
        assert!(warnings.iter().any(|warning| warning.contains(part)), "{text:?}: {warnings:?}");
    }
}

#[test]
fn gzip_is_unpacked_to_its_last_member_or_refused() {
    let packed = [gzip("1 2 5\n"), gzip("2 3 6\n")].concat();
    assert_eq!(edges(&try_read(&packed, &EdgeColumns::default()).unwrap()), "1,2,5 2,3,6");
    let error = try_read(&packed[..packed.len() - 6], &EdgeColumns::default()).unwrap_err();
    assert!(error.starts_with("FILE: the gzip data is cut short"), "{error}");
}

#[test]
fn no_short_file_panics_or_yields_a_malformed_graph() {
    let pieces = [
        "1",
        "2 1",
        "x",
        ",",
        " ",
        " ",
        "\n",
        "\n",
        "\"",
        "#",
        "%",
        "\t",
        "from",
        "to",
        "a ",
        "p sp 2 1\n",
        "%%MatrixMarket matrix coordinate real general\n",
    ];
    for text in jumbles(&pieces, 14) {
        match try_read(&text, &EdgeColumns::default()) {
            Ok(graph) => assert!(graph.source.iter().all(|&at| (at as usize) < graph.nodes())),
            Err(error) => assert!(error.starts_with("FILE"), "{text:?}: {error}"),
        }
    }
}

#[test]
fn a_long_list_is_split_as_the_csv_crate_wrote_it() {
    let pieces = ["a", "7", "12345678", ",", "\"", "\"\"", "\n", " ", "\n# "];
    let ids: Vec<String> = jumbles(&pieces, 8).map(|jumble| format!("<{jumble}>")).collect();
    let mut writer = csv::Writer::from_writer(b"source,target,weight\n".to_vec());
    let vast = "\"\n".repeat(60_000) + ".";
    writer.write_record([&vast, "b", "0"]).unwrap();
    for at in 0..40_000_usize {
        let weight = at.pow(at as u32 % 4).to_string();
        writer.write_record([&ids[at % ids.len()], &ids[at / 8], &weight]).unwrap();
    }
    let text = String::from_utf8(writer.into_inner().unwrap()).unwrap();
    let all: Vec<u32> = (0..=40_000).collect();
    assert!(written(&read(&text).sheet(&all), "out.csv") == text.as_bytes());
    let start = format!("FILE, line {}: a quote is never closed", text.lines().count() + 2);
    assert_refused(&[(&format!("{text}# a,\"remark\na,\"b,1\n"), &start)]);
}

#[test]
fn no_edge_is_lost_or_invented_in_silence() {
    assert_read(&["from\tto\tcount\nten\t%\t1\n%\tof\t2\n"], "ten,%,1 %,of,2");
    assert_read(&[",0,1,2\n0,0,1,7.5\n1,1,2,3.5\n"], "0,1,7.5 1,2,3.5");
    for (text, warning) in [
        ("0,1,2\n0,1,7.5\n1,2,3.5\n", "line 1: read as an edge; if it is the header that pandas"),
        ("Paris,Lyon,12..5\nNice,Metz,5\nMetz,Lille,3\n", "line 1: read as a header; if it is"),
        ("ten % 1\n% of 2\nof the 3\n", "line 2: lines that start with # or %"),
    ] {
        let warnings = read(text).warnings;
        assert!(warnings.iter().any(|w| w.to_string().contains(warning)), "{text:?}: {warnings:?}");
    }
}
