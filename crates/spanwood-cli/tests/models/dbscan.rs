//! `spanwood dbscan`, and prediction by its models.

use crate::folder::Folder;

const TABLE: &str = "name,x\na,99\nb,0\nc,1\ngap,\nd,50\n";

#[test]
fn a_box_joins_its_ends_in_the_fit_and_in_the_model() {
    let folder = Folder::new("dbscan", TABLE);
    assert_eq!(folder.labels("in.csv --eps 1 --min-samples 1"), "0 1 1 -3 2");
    let (csv, summary) =
        folder.run("in.csv --eps 1 --min-samples 3 --boxsize 100 --keep name --save m");
    assert_eq!(csv, "label,core,name\n0,0,a\n0,1,b\n0,0,c\n-3,0,gap\n-1,0,d\n");
    assert!(summary.contains("core      1 row (20.0%)"), "{summary}");
    folder.add("new.csv", "x\n199.5\n1.5\n");
    assert_eq!(folder.then("predict").run("m new.csv").0, "label\n0\n-1\n");
}

#[test]
fn slips_name_their_cause() {
    let folder = Folder::new("dbscan", TABLE);
    folder.assert_fails("in.csv", "--eps");
    folder.assert_fails("in.csv --eps 0", "above 0");
    folder.assert_fails("in.csv --eps 1 --boxsize 2", "over twice eps");
    folder.assert_fails("in.csv --eps 1 --boxsize 9 --scale standard", "cannot be used with");
    assert!(folder.run("in.csv --eps 0.1").1.contains("a larger --eps"));
}

#[test]
fn places_take_a_length_and_their_model_takes_degrees() {
    let folder = Folder::new("dbscan", "lon,lat\n179.9,-17\n-179.9,-17\n170,-17\n");
    let args = "in.csv --metric haversine --min-samples 2 --save m --clusters c.csv --eps";
    assert_eq!(folder.labels(&format!("{args} 21km")), "-1 -1 -1");
    assert_eq!(folder.labels(&format!("{args} 22km")), "0 0 -1");
    assert!(folder.file("c.csv").contains("\n0,2,1 | 2,-17.0,"), "{}", folder.file("c.csv"));
    assert_eq!(folder.then("predict").run("m in.csv").0, "label\n0\n0\n-1\n");
}
