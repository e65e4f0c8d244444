//! Saving a model, and labelling new tables by it.

use crate::folder::{Folder, succeeded};

/// Two groups that differ in `rate`, in units that `income` drowns; a gap; and a stray.
const FITTED: &str = "who,rate,income\na,0.10,5000\nb,0.11,5100\nc,0.12,4900\nd,0.11,\n\
                      e,0.90,5000\nf,0.91,5100\ng,0.92,4900\nh,0.50,9000\n";
const FIT: &str = "in.csv --min-cluster-size 3 --scale standard --missing median --save m";
/// One of each group, and a row that is far from both.
const NEW: &str = "rate,income\n0.905,5050\n0.105,4950\n0.8,90000\n";

/// A folder for `spanwood predict`, with a model `m` from another command.
fn with_model(command: &'static str, args: &str) -> (Folder, String) {
    let folder = Folder::new(command, FITTED);
    let (csv, summary) = folder.run(args);
    assert!(summary.contains("saved     m\n"), "{summary}");
    folder.add("new.csv", NEW);
    (folder.then("predict"), csv)
}

#[test]
fn the_fitted_table_gets_the_result_of_the_fit() {
    let more = "--outlier-scores --assign-noise --keep who";
    let (folder, fitted) = with_model("hdbscan", &format!("{FIT} {more}"));
    let (csv, summary) = folder.run(&format!("m in.csv {more}"));
    assert_eq!(csv, fitted);
    assert!(summary.contains("1 in \"income\"; filled with the model's medians"), "{summary}");

    let (folder, fitted) = with_model("kmeans", "in.csv -k 3 --scale robust --save m");
    assert!(fitted.contains("\n-3,NaN\n"));
    assert_eq!(folder.run("m in.csv").0, fitted);
    folder.add("gaps.csv", "rate,income\n1,NA\ninf,1\n");
    assert_eq!(folder.labels("m gaps.csv"), "-3 -2");
}

#[test]
fn outputs_in_the_original_units_leave_the_model_as_it_is() {
    let model = |more: &str| {
        let (folder, _) = with_model("hdbscan", &format!("{FIT} {more}"));
        std::fs::read(folder.0.path().join("m")).unwrap()
    };
    assert_eq!(model("--clusters c.csv --medoids d.csv"), model(""));
}

#[test]
fn a_row_is_scaled_and_filled_as_the_fit_was_whatever_is_beside_it() {
    let (folder, _) = with_model("hdbscan", FIT);
    assert_eq!(folder.labels("m new.csv"), "1 0 -1");
    assert_eq!(folder.labels("m new.csv --assign-noise"), "1 0 1");
    folder.add("one.csv", "rate,income\n0.905,\n");
    assert_eq!(folder.labels("m one.csv"), "1");
    assert_eq!(folder.labels("m one.csv --missing skip"), "-3");
    folder.assert_fails("m one.csv --missing error", "line 2, column \"income\"");
}

#[test]
fn columns_are_found_by_name_or_else_by_place() {
    let (folder, _) = with_model("hdbscan", FIT);
    let expected = folder.run("m new.csv").0;
    for (table, args, warns) in [
        ("ID;Income;note;RATE\n7;5050;x;0,905\n8;4950;y;0,105\n9;90000;z;0,8\n", "", false),
        ("b,a\n5050,0.905\n4950,0.105\n90000,0.8\n", "--columns a,b", false),
        ("1,0.905,5050\n2,0.105,4950\n3,0.8,90000\n", "", true),
        ("0.905,5050\n0.105,4950\n0.8,90000\n", "", true),
    ] {
        let (csv, summary) = succeeded(folder.pipe(&format!("m - {args}"), table.as_bytes()));
        assert_eq!(csv, expected, "{table}");
        assert_eq!(summary.contains("are taken as \"rate\", \"income\""), warns, "{summary}");
    }
    let (_, summary) = folder.run("m new.csv --columns income,rate");
    assert!(
        summary.contains("\"income\", \"rate\" are taken as \"rate\", \"income\""),
        "{summary}"
    );
    for (table, part) in [
        (
            "rate,pay\n1,2\n",
            "needs column \"income\", but there is no such column among \"rate\", \"pay\"",
        ),
        ("rate,income,income,x\n1,2,3,4\n", "more than one such"),
        ("1,2,3,4\n", "needs 2 columns (\"rate\", \"income\"), but found 4"),
        ("rate,income\nlow,2\n", "line 2, column \"rate\": \"low\" is not a number"),
    ] {
        folder.add("other.csv", table);
        folder.assert_fails("m other.csv", part);
    }
}

#[test]
fn a_model_without_names_keeps_its_choice_of_columns() {
    let folder = Folder::new("kmeans", "0,7,100\n0,9,101\n50,7,0\n51,9,0\n");
    let fitted = folder.run("in.csv -k 2 --columns 3,1 --save m").0;
    assert_eq!(folder.then("predict").run("m in.csv").0, fitted);
}

#[test]
fn vectors_are_found_under_their_columns_name() {
    let table = include_bytes!("../../../spanwood-io/tests/parquet/polars.parquet");
    let folder = Folder::new("kmeans", table);
    let (fitted, summary) = folder.run("in.csv -k 2 --exclude id --missing median --save m");
    assert!(summary.contains("[1]\""), "{summary}");
    assert_eq!(folder.then("predict").run("m in.csv").0, fitted);
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    let (folder, _) = with_model("kmeans", "in.csv -k 2 --save m");
    folder.assert_fails("new.csv m", "new.csv: this is not a Spanwood model");
    folder.assert_fails("m new.csv --assign-noise", "k-means has no noise");
    folder.assert_fails("m new.csv --missing median", "the model holds no medians");
    folder.assert_fails("m new.csv -o m", "this is the input");
    let model = std::fs::read(folder.0.path().join("m")).unwrap();
    folder.add("cut", &model[..model.len() - 9]);
    folder.assert_fails("cut new.csv", "cut: the model is damaged: it is cut short");
}

#[test]
fn models_of_version_1_give_what_they_always_gave() {
    let folder = Folder::new("predict", include_str!("../../../../tests/models/new.csv"));
    folder.add("hdbscan", include_bytes!("../../../../tests/models/v1-hdbscan.safetensors"));
    folder.add("kmeans", include_bytes!("../../../../tests/models/v1-kmeans.safetensors"));
    assert_eq!(folder.labels("hdbscan in.csv"), "1 0 -1 1");
    assert_eq!(folder.labels("kmeans in.csv"), "1 0 2 1");
}

#[test]
fn noise_is_given_its_nearest_cluster_and_marked() {
    let folder = Folder::with("x\n0\n1\n2\n100\n101\n102\n500\nNA\n");
    let args = "in.csv --min-cluster-size 3 --min-samples 1 --assign-noise";
    let (csv, summary) = folder.run(&format!("{args} --clusters clusters.csv"));
    assert!(csv.starts_with("label,probability,was_noise,distance\n0,1.0,0,0.0\n"), "{csv}");
    assert!(csv.ends_with("\n1,0.0,1,398.0\n-3,NaN,0,NaN\n"), "{csv}");
    assert!(summary.contains("1 row (12.5%), marked in was_noise"), "{summary}");
    let clusters = folder.file("clusters.csv");
    assert!(clusters.starts_with("label,size,assigned_noise,") && clusters.contains("\n1,3,1,"));

    let (csv, summary) = folder.run("in.csv --min-cluster-size 7 --assign-noise");
    assert!(csv.contains("\n-1,0.0,1,inf\n") && summary.contains("label -1"), "{csv}{summary}");
}

#[test]
fn the_tree_is_drawn_whatever_its_shape() {
    let folder = Folder::with(FITTED);
    folder.run(&format!("{FIT} --plot-tree tree.svg"));
    let picture = folder.file("tree.svg");
    // The first two colours of the palette, and each cluster's label on it and in the legend.
    assert!(picture.contains("#3b6fd4") && picture.contains("#f28e1c"));
    assert_eq!(picture.matches("fill=\"#2b3038\">1</text>").count(), 2);
    for table in ["1\n", "1\n1\n1\n", "0\n0\n1e300\n1e300\n", "1\n2\n"] {
        folder.add("odd.csv", table);
        folder.run("odd.csv --min-cluster-size 2 --min-samples 1 --plot-tree tree.svg");
        assert!(!folder.file("tree.svg").contains("NaN"), "{table}");
    }
}

#[test]
fn slips_are_found_before_the_table_is_read() {
    let unreadable = "x,y\n1,2\n3,word\n";
    let (folder, _) = with_model("hdbscan", FIT);
    folder.add("in.csv", unreadable);
    let commands = [(Folder::with(unreadable), ""), (Folder::new("kmeans", unreadable), "-k 2")];
    for (folder, start) in commands.into_iter().chain([(folder, "m")]) {
        folder.add("side.csv", "who,town\na,X\nb,Y\n");
        for (args, part) in [
            ("--keep-from side.csv --keep name", "no column \"name\"; the columns are \"who\""),
            ("--plot p.png --plot-from side.csv --plot-columns 1,3", "no column \"3\""),
            ("--device cuda:99", "cuda:99"),
            ("--keep-from absent.csv", "absent.csv"),
            ("--plot p.png --plot-columns x,y,z", "lists 3"),
            ("-o nowhere/out.csv", "cannot write"),
        ] {
            folder.assert_fails(&format!("{start} in.csv {args}"), part);
        }
    }
    Folder::new("mst", "").assert_fails("in.csv --device cuda:99", "cuda:99");
    Folder::new("kmeans", "").assert_fails("in.csv -k 2 --metric haversine", "cosine");
    Folder::with("").assert_fails("in.csv --save nowhere/m", "cannot write");
    Folder::with("").assert_fails("in.csv --save m --min-samples 2,3", "--save needs one value");
}
