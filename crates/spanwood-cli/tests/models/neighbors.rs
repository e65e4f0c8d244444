//! `spanwood neighbors` from end to end.

use crate::folder::{Folder, succeeded};

/// Rows 1 and 3 are copies, and row 2 has a gap.
const PLACES: &str = "name,x,y\na,0,0\n=b,3,4\nc,,1\nd,3,4\ne,3,16\n";

fn folder() -> Folder {
    Folder::new("neighbors", PLACES)
}

#[test]
fn rows_keep_their_numbers_and_ties_go_to_the_lower_one() {
    let (csv, summary) = folder().run("in.csv -k 1");
    assert_eq!(csv, "source,target,distance\n0,1,5.0\n1,3,0.0\n3,1,0.0\n4,1,12.0\n");
    assert!(summary.contains("left out  1 row of the points, with a missing"), "{summary}");
    assert!(summary.contains("found     4 neighbours of 4 rows\n"), "{summary}");
}

#[test]
fn a_small_radius_finds_duplicates_with_their_names() {
    let (csv, summary) = folder().run("in.csv --radius 0 --keep name");
    let expected = "source,target,distance,source_name,target_name\n1,3,0.0,'=b,d\n3,1,0.0,d,'=b\n";
    assert_eq!(csv, expected);
    assert!(summary.contains("2 neighbours of 4 rows; 2 with none"), "{summary}");
    assert_eq!(folder().run("in.csv --radius 0 --columns y --missing median").0.lines().count(), 3);
}

#[test]
fn queries_are_matched_by_name_and_scaled_as_the_points_are() {
    let folder = Folder::new("neighbors", "x,y\n-1,-100\n1,100\n");
    folder.add("new.csv", "y,extra,x\n-100,7,2\n,7,0\n100,7,1\n");
    let search = "in.csv --queries new.csv -k 1 --metric manhattan";
    assert_eq!(folder.run(search).0, "source,target,distance\n0,0,3.0\n2,1,0.0\n");
    let (csv, summary) = folder.run(&format!("{search} --scale standard"));
    assert_eq!(csv, "source,target,distance\n0,0,3.0\n2,1,0.0\n");
    assert!(summary.contains("1 row of the queries"), "{summary}");
    folder.add("new.csv", "x,y\n2,-50\n");
    assert!(folder.run(&format!("{search} --scale standard")).0.ends_with("\n0,1,2.5\n"));
}

#[test]
fn mst_reads_the_result() {
    let (csv, _) = folder().run("in.csv -k 2 --keep name");
    let (forest, _) = succeeded(folder().then("mst").pipe("-", csv.as_bytes()));
    assert_eq!(forest, "source,target,weight\n0,1,5.0\n1,3,0.0\n4,1,12.0\n");
}

#[test]
fn slips_name_their_cause() {
    let folder = Folder::new("neighbors", "x,y\n0,0\n3,4\n,1\n3,4\n9,8\n");
    folder.add("narrow.csv", "1\n2\n");
    folder.add("zero.csv", "x,y\n1,1\n0,0\n");
    folder.add("gaps.csv", "x,y\n1,\n,2\n");
    for (args, part) in [
        ("in.csv", "-k <N>|--radius <R>"),
        ("in.csv -k 1 --radius 1", "cannot be used with"),
        ("in.csv --radius -1", "0 or more"),
        ("in.csv -k 4", "-k is 4, but it has 3 other complete rows"),
        ("in.csv -k 5 --queries zero.csv", "-k is 5, but it has 4 complete rows"),
        ("in.csv -k 1 --queries narrow.csv", "narrow.csv"),
        ("in.csv -k 1 --queries gaps.csv", "gaps.csv"),
        ("in.csv -k 1 --metric cosine", "line 2"),
        ("in.csv -k 1 --columns y,x --missing median --queries zero.csv -o zero.csv", "zero.csv"),
    ] {
        folder.assert_fails(args, part);
    }
}
