//! `--categorical`, from the fit to new rows.

use crate::folder::Folder;

/// The ages have the mean 40 and the standard deviation 20.
const TABLE: &str = "who,age,plan,paper,senior\n\
    a,20,basic,Yes,0\nb,20,basic,Yes,0\nc,20,plus,Yes,0\nd,20,,No,0\n\
    e,60,plus,No,1\nf,60,plus,No,1\ng,60,plus,No,0\nh,60,NA,No,1\n";

/// The distance from the first row to each other one.
fn distances(folder: &Folder, args: &str) -> Vec<f64> {
    let (csv, _) = folder.run(&format!("{args} -k 7"));
    let mut found = vec![0.0; 7];
    for line in csv.lines().filter(|line| line.starts_with("0,")) {
        let cells: Vec<f64> = line.split(',').map(|cell| cell.parse().unwrap()).collect();
        found[cells[1] as usize - 1] = (cells[2] * 1e9).round() / 1e9;
    }
    found
}

#[test]
fn another_category_is_as_far_as_one_standard_deviation() {
    let folder = Folder::new("neighbors", TABLE);
    for metric in ["euclidean", "manhattan", "chebyshev"] {
        let args = format!("in.csv --columns plan --categorical plan --metric {metric}");
        assert_eq!(distances(&folder, &args), [0.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]);
    }
    let args = "in.csv --columns age,plan,paper --categorical plan,paper --metric manhattan";
    assert_eq!(distances(&folder, args), [0.0, 1.0, 2.0, 4.0, 4.0, 4.0, 4.0]);
    let args = "in.csv --columns plan,senior --categorical * --metric manhattan";
    assert_eq!(distances(&folder, args), [0.0, 1.0, 1.0, 2.0, 2.0, 1.0, 2.0]);
}

#[test]
fn skipped_categories_are_offered_and_then_found_in_any_format() {
    // With a third value, the ages are no categories.
    let folder = Folder::new("kmeans", TABLE.replace("a,20", "a,19"));
    folder.run("in.csv -k 1 --keep * -o in.parquet");
    let mut results = Vec::new();
    for input in ["in.csv", "in.parquet --exclude label,distance"] {
        let (_, summary) = folder.run(&format!("{input} -k 2"));
        assert!(summary.contains("categories in columns \"plan\", \"paper\"\n"), "{summary}");
        let (csv, summary) = folder.run(&format!("{input} -k 2 --categorical * --clusters c"));
        assert!(
            summary.contains("7 categories of columns \"plan\", \"paper\", \"senior\";"),
            "{summary}"
        );
        assert!(!summary.contains("would use"), "{summary}");
        let line = ",20.0,basic (50%) | missing (25%) | plus (25%),Yes (75%) | No (25%),0 (100%)\n";
        assert!(folder.file("c").contains(line), "{}", folder.file("c"));
        results.push(csv);
    }
    assert_eq!(results[0], results[1]);
}

#[test]
fn a_model_encodes_new_rows_as_it_did_the_fitted_ones() {
    for fit in ["kmeans -k 2", "hdbscan --min-cluster-size 3", "topics --min-cluster-size 2"] {
        let (command, options) = fit.split_once(' ').unwrap();
        let folder = Folder::new(command, TABLE);
        let (fitted, _) = folder.run(&format!("in.csv {options} --categorical * --save m"));
        folder.run(&format!("in.csv {options} --scale standard --save numbers"));
        assert!(folder.file("m").contains(r#""version":"3""#));
        assert!(!folder.file("numbers").contains(r#""version":"3""#));
        assert_eq!(folder.then("predict").run("m in.csv").0, fitted, "{fit}");
    }
}

#[test]
fn an_unseen_category_is_as_far_from_every_fitted_one() {
    let folder = Folder::new("kmeans", "x,plan\n0,a\n0,a\n0,b\n0,b\n");
    folder.run("in.csv -k 2 --categorical plan --save m");
    folder.add("new.csv", "plan,x\nb,0\nc,0\n");
    folder.add("short.csv", "x\n0\n");
    folder.add("bare.csv", "0,0,0\n");
    let folder = folder.then("predict");
    let (csv, summary) = folder.run("m new.csv");
    assert!(csv.contains(",0.0\n0,0.70710678"), "{csv}");
    let warning = "\"plan\": a category that was not fitted, such as \"c\", is in 1 row";
    assert!(summary.contains(warning), "{summary}");
    folder.assert_fails("m short.csv", "needs column \"plan\"");
    folder.assert_fails("m bare.csv", "give --columns in the order \"x\", \"plan\"");
}

#[test]
fn a_number_is_one_category_with_either_decimal_mark() {
    let points = "x,tier,answers\n0.5,1.0,\"1,2\"\n1.5,2.5,\"1,2,3\"\n2.5,1.0,1.2\n3.5,2.5,1.2\n";
    let folder = Folder::new("kmeans", points);
    folder
        .add("commas.csv", "x;tier;answers\n0,5;1,0;1,2\n1,5;2,5;1,2,3\n2,5;1;1.2\n3,5;2,5;1.2\n");
    let (fitted, summary) = folder.run("in.csv -k 2 --categorical tier,answers --save m");
    assert!(summary.contains("5 categories"), "{summary}");
    let (predicted, summary) = folder.then("predict").run("m commas.csv");
    assert_eq!(predicted, fitted, "{summary}");
}

#[test]
fn an_accent_is_the_same_composed_or_not() {
    let folder = Folder::new("kmeans", "x,town\n0,K\u{f6}ln\n1,Ko\u{308}ln\n2,Bonn\n");
    let (_, summary) = folder.run("in.csv -k 2 --categorical town");
    assert!(summary.contains("2 categories"), "{summary}");
}

#[test]
fn clusters_that_repeat_one_column_are_called_so() {
    let row = |at: usize| format!("{},{}\n", (at as f64).sin() / 10.0, usize::from(at < 8));
    let folder = Folder::new("kmeans", format!("x,flag\n{}", String::from_iter((0..40).map(row))));
    for (args, is_said) in
        [("-k 2", true), ("-k 4", false), ("-k 1", false), ("-k 2 --columns flag", false)]
    {
        let (_, summary) = folder.run(&format!("in.csv {args}"));
        assert_eq!(summary.contains("merely repeat column \"flag\""), is_said, "{args}: {summary}");
    }
}

#[test]
fn slips_name_their_cause() {
    let folder = Folder::with(TABLE);
    folder.assert_fails("in.csv --categorical plann", "there is no column \"plann\"");
    folder.assert_fails("in.csv --categorical * --metric haversine", "no --categorical");
    folder.assert_fails("in.csv --exclude age,senior", "--categorical '*' takes in categories");
    folder.add("ids.csv", String::from_iter((0..1001).map(|at| format!("{at},0.5\n"))));
    folder.assert_fails("ids.csv --categorical 1", "1001 categories, but the limit is 1000");
}
