//! `spanwood mst` from end to end, on the CPU.

mod folder;

use folder::{Folder, succeeded};

/// A triangle with a repeat and a loop, and an edge apart.
const ROADS: &str = "km,to,from,note\n4,b,a,x\n0,c,b,x\n-1,a,c,x\n9,a,b,x\n-5,a,a,x\n2,007,1e5,x\n";

fn folder(input: &str) -> Folder {
    Folder::new("mst", input)
}

#[test]
fn the_forest_goes_to_standard_output_and_the_summary_to_standard_error() {
    let (csv, summary) = folder(ROADS).run("in.csv");
    assert_eq!(csv, "source,target,weight\nb,c,0\nc,a,-1\n1e5,007,2\n");
    let expected = "used      6 edges on 5 nodes: columns \"from\", \"to\", \"km\"\n\
                    skipped   column \"note\"\n\
                    forest    3 edges in 2 components\n\
                    weight    1, the minimum\n\
                    device    cpu\n\
                    time ";
    assert!(summary.starts_with(expected), "{summary}");
}

#[test]
fn each_option_has_its_effect() {
    let folder = folder(ROADS);
    for (options, edges) in [
        ("--maximum --threads 1", "b,c,0\nb,a,9\n1e5,007,2\n"),
        ("--unweighted", "a,b,1\nb,c,1\n1e5,007,1\n"),
        ("--source 2 --target FROM --weight km", "c,b,0\na,c,-1\n007,1e5,2\n"),
    ] {
        assert_eq!(folder.run(&format!("in.csv {options} -o out.csv")).0, "");
        assert_eq!(folder.file("out.csv"), format!("source,target,weight\n{edges}"), "{options}");
    }
    assert_eq!(succeeded(folder.pipe("-", ROADS.as_bytes())).0, folder.run("in.csv").0);
}

#[test]
fn weights_that_differ_in_their_last_digit_are_told_apart() {
    for [heavy, light, total] in [
        ["9007199254740993", "9007199254740992", "18014398509481985"],
        ["18446744073709551615", "18446744073709551614", "36893488147419103229"],
        ["0.30000000000000004", "0.3", "0.6"],
    ] {
        let input = format!("1 2 {heavy}\n2 3 {heavy}\n3 1 {light}\n");
        let (csv, summary) = folder(&input).run("in.csv");
        assert_eq!(csv, format!("source,target,weight\n1,2,{heavy}\n3,1,{light}\n"));
        assert!(summary.contains(&format!("weight    {total}")), "{summary}");
    }
}

#[test]
fn nodes_on_no_edge_are_components() {
    for (input, edges, forest) in [
        ("p sp 5000000000 1\na 7 4999999999 3\n", "7,4999999999,3\n", "1 edge in 4999999999 comp"),
        ("%%MatrixMarket matrix coordinate real general\n3 3 0\n", "", "0 edges in 3 components"),
    ] {
        let (csv, summary) = folder(input).run("in.csv");
        assert_eq!(csv, format!("source,target,weight\n{edges}"));
        assert!(summary.contains(forest), "{summary}");
    }
}

#[test]
fn bad_input_is_named_and_costs_no_file() {
    let folder = folder("1 2 3\n2 3 x\n");
    for (args, part) in [
        ("in.csv -o out.csv", "in.csv, line 2, column 3: \"x\" is not a number"),
        ("in.csv -o in.csv", "this is the input"),
        ("in.csv --threads 0", "--threads"),
        ("in.csv --source 1", "--target"),
    ] {
        folder.assert_fails(args, part);
    }
    assert_eq!(std::fs::read_dir(&folder.0).unwrap().count(), 1);
}
