//! `spanwood topics`, and prediction by its models.

use crate::folder::Folder;

const SMALL: &str = "--min-cluster-size 3 --n-neighbors 2";
const TABLE: &str = "text,vector\n\
    east,\"[1, 0]\"\nnorth,\"[0, 1]\"\neaster,\"[9, 0.1]\"\ngap,\neastern,\"[5, 0.2]\"\n\
    northern,\"[0.1, 7]\"\nnorther,\"[0.1, 3]\"\n";

#[test]
fn rows_get_their_topics_layers_and_texts() {
    let folder = Folder::new("topics", TABLE);
    let (csv, summary) =
        folder.run(&format!("in.csv {SMALL} --layers --keep text --clusters c.csv"));
    assert!(
        csv.starts_with("label,probability,layer_0,text\n0,1.0,0,east\n1,1.0,1,north\n"),
        "{csv}"
    );
    assert!(summary.contains("clusters  2") && summary.contains("graph     exact"), "{summary}");
    assert!(folder.file("c.csv").contains("0,3,3 | "), "{}", folder.file("c.csv"));
    assert_eq!(folder.labels(&format!("in.csv {SMALL}")), "0 1 0 -3 0 1 1");
    assert_eq!(folder.labels(&format!("in.csv {SMALL} -k 1")), "0 0 0 -3 0 0 0");
}

#[test]
fn a_saved_model_gives_the_fitted_rows_what_the_fit_did() {
    let folder = Folder::new("topics", TABLE);
    let (fitted, _) = folder.run(&format!("in.csv {SMALL} --outlier-scores --save m.safetensors"));
    let folder = folder.then("predict");
    assert_eq!(folder.run("m.safetensors in.csv --outlier-scores").0, fitted);
    folder.add("new.csv", "vector\n\"[0.01, 2]\"\n\"[-1, -1]\"\n");
    assert_eq!(folder.labels("m.safetensors new.csv"), "1 -1");
    folder.assert_fails("m.safetensors new.csv --assign-noise", "no --assign-noise");
}

#[test]
fn slips_name_their_cause() {
    let folder = Folder::new("topics", TABLE);
    folder.add("zero.csv", "x,y\n1,1\n0,0\n");
    folder.assert_fails("in.csv -k 7", "at most 6");
    folder.assert_fails("in.csv --min-cluster-size 7", "at most 6");
    folder.assert_fails("zero.csv --min-cluster-size 1", "line 3");
    folder.assert_fails("in.csv --exact --approximate", "cannot be used with");
}

#[test]
fn hdbscan_points_here_if_embeddings_are_noise() {
    let row = |at: usize| {
        Vec::from_iter((0..64).map(|column| if column == at { "1.5" } else { "0.5" })).join(",")
    };
    let folder = Folder::with(Vec::from_iter((0..20).map(row)).join("\n"));
    assert!(folder.run("in.csv").1.contains("spanwood topics"));
}
