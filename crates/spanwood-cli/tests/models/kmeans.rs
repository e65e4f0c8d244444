//! `spanwood kmeans`, from file to file.

use crate::folder::Folder;

const TABLE: &str = "name,x,y\na,0,1\nb,,1\nc,2,1\nd,100,1\ne,inf,1\nf,104,1\n";

#[test]
fn every_row_keeps_its_place_and_centres_are_in_the_tables_units() {
    let folder = Folder::new("kmeans", TABLE);
    let (csv, summary) =
        folder.run("in.csv -k 2 --keep name --centres centres.csv --plot plot.svg");
    let rows: Vec<_> = csv.lines().map(|row| row.split_once(',').unwrap()).collect();
    let rest: Vec<_> = rows.iter().map(|row| row.1).collect();
    assert_eq!(rest, ["distance,name", "1.0,a", "NaN,b", "1.0,c", "2.0,d", "NaN,e", "2.0,f"]);
    assert_eq!([rows[2].0, rows[5].0], ["-3", "-2"]);
    assert!(rows[1].0 == rows[3].0 && rows[4].0 == rows[6].0 && rows[1].0 != rows[4].0);
    assert!(summary.contains("inertia   10.0") && summary.contains("label -3"), "{summary}");
    let centres = std::fs::read_to_string(folder.0.path().join("centres.csv")).unwrap();
    assert!(centres.starts_with("label,x,y\n"));
    assert!(centres.contains(&format!("\n{},102.0,1.0\n", rows[4].0)), "{centres}");
}

#[test]
fn faults_are_named_in_the_commands_own_terms() {
    let folder = Folder::new("kmeans", TABLE);
    folder.assert_fails("in.csv -k 5", "-k is 5, but it has 4 complete rows");
    folder.assert_fails("in.csv -k 0", "1 or more");
    folder.add("zero.csv", "x,y\n2,2\n,1\n0,0\n");
    folder.assert_fails("zero.csv -k 1 --metric cosine", "line 4");
}

#[test]
fn clusters_are_described_and_a_lopsided_result_is_called_so() {
    let folder = Folder::new("kmeans", "name,x\na,0\nb,5\nc,1\nd,100\n");
    folder.run("in.csv -k 2 --keep name --clusters clusters.csv");
    let clusters = folder.file("clusters.csv");
    assert!(clusters.starts_with("label,size,typical_rows,typical_name,median_x\n"), "{clusters}");
    assert!(clusters.contains(",3,3 | 1 | 2,c | a | b,1.0\n"), "{clusters}");
    folder.add("stray.csv", "1\n2\n".repeat(10) + "1000\n");
    assert!(folder.run("stray.csv -k 2").1.contains("one cluster holds nearly every row"));
}

#[test]
fn several_values_of_k_are_compared() {
    let folder = Folder::new("kmeans", TABLE);
    let (csv, summary) = folder.run("in.csv -k 3,1,2,3");
    // The complete rows are at 0, 2, 100 and 104.
    let expected = "k,inertia,explained_percent,largest_percent,median_size,smallest_size\n\
        1,10211.0,0.0,66.7,4,4\n2,10.0,99.9,33.3,2,2\n3,2.0,100.0,33.3,1,1\n";
    assert_eq!(csv, expected);
    assert!(summary.contains("compared  3 settings") && summary.contains("label -3"), "{summary}");
    folder.assert_fails("in.csv -k 2,3 --save m", "--save needs one value of -k");
    folder.assert_fails("in.csv -k 5,2", "-k is 5, but it has 4 complete rows");
}
