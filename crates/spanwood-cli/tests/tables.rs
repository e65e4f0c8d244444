//! What surrounds a fit: preparing a table, and reading the result.

mod folder;

use folder::Folder;

/// Two groups on a line and a stray. With `SMALL`, the groups' last points join at distance 2.
const NAMED: &str = "who,x\na,0\nb,1\nc,2\nd,4\ne,100\nf,101\ng,102\n=h,104\ni,500\n";
const SMALL: &str = "--min-cluster-size 3 --min-samples 1";

/// Alternate rows form two groups in `rate`, which `income` drowns unless it is scaled.
fn mixed_units() -> Vec<String> {
    let row = |at: u32| {
        let spread = |step: f64| (f64::from(at) * step).fract();
        format!("{},{}\n", f64::from(at % 2) + 0.01 * spread(0.414), 2e4 + 5e4 * spread(0.618_034))
    };
    (0..200).map(row).collect()
}

#[test]
fn scaling_finds_the_groups_that_units_hide() {
    let folder = Folder::with(format!("rate,income\n{}", mixed_units().concat()));
    let (args, planted) = ("in.csv --min-cluster-size 20", ["0 1"; 100].join(" "));
    assert_ne!(folder.labels(args), planted);
    assert!(folder.run(args).1.contains("column \"income\": it holds 99% of the variance"));
    for scale in ["standard", "robust"] {
        assert_eq!(folder.labels(&format!("{args} --scale {scale}")), planted);
        let (_, summary) = folder.run(&format!("{args} --scale {scale}"));
        assert!(
            summary.starts_with("used") && summary.contains("scaled    each column"),
            "{summary}"
        );
    }
}

#[test]
fn a_scale_depends_on_neither_the_order_nor_the_rows_left_out() {
    let rows = mixed_units();
    let reversed: String = rows.iter().rev().cloned().collect();
    for scale in ["standard", "robust"] {
        let probabilities = |table: &str| {
            let (csv, _) = Folder::with(table).run(&format!("in.csv --scale {scale}"));
            csv.lines()
                .skip(1)
                .map(|row| row.split_once(',').unwrap().1.to_owned())
                .collect::<Vec<_>>()
        };
        let mut other = probabilities(&format!("{reversed}NA,1e9\n1e9,inf\n"));
        other.truncate(rows.len());
        other.reverse();
        assert_eq!(other, probabilities(&rows.concat()));
    }
}

#[test]
fn scales_are_those_of_scikit_learn_and_centres_are_in_the_original_units() {
    // The deviation is 5.066, the interquartile range 9.5, and the gap between the groups 8.
    let folder = Folder::with("x,same\n0,7\n1,7\n2,7\n10,7\n11,7\n12,7\n");
    for (scale, apart, joined) in [("standard", 1.579, 1.580), ("robust", 0.842, 0.843)] {
        let args = format!("in.csv {SMALL} --scale {scale}");
        assert_eq!(folder.labels(&format!("{args} --dbscan-cut {apart}")), "0 0 0 1 1 1");
        assert_eq!(folder.labels(&format!("{args} --dbscan-cut {joined}")), "0 0 0 0 0 0");
        folder.run(&format!("{args} --centroids c.csv --medoids m.csv"));
        assert_eq!(folder.file("m.csv"), "label,x,same\n0,1.0,7.0\n1,11.0,7.0\n");
        let centroids = folder.file("c.csv");
        let last: f64 =
            centroids.lines().last().unwrap().split(',').nth(1).unwrap().parse().unwrap();
        assert!((last - 11.0).abs() < 1e-9, "{centroids}");
    }
}

#[test]
fn gaps_are_counted_and_skipped_filled_or_refused() {
    let folder = Folder::with("x,y\n0,0\n1,NA\n,\n2,0\n50,0\n51,\n52,0\n");
    let args = format!("in.csv {SMALL}");
    assert_eq!(folder.labels(&args), "-1 -3 -3 -1 -1 -3 -1");
    assert_eq!(folder.labels(&format!("{args} --missing median")), "0 0 -3 0 1 1 1");
    let (_, summary) = folder.run(&format!("{args} --missing median"));
    assert!(summary.contains("gaps      3 in \"y\", 1 in \"x\"; filled with"), "{summary}");
    folder.assert_fails("in.csv --missing error", "line 3, column \"y\": the value is missing");
    folder
        .assert_fails("in.csv", "only 4 rows can be clustered; lower it, or see to the gaps (3 in");
    Folder::with("x,y\n1,\n").assert_fails("in.csv --columns x,y --missing median", "no value");
}

#[test]
fn an_id_draws_a_warning_unless_it_is_excluded_or_kept() {
    let folder = Folder::with("user_id,x\n900,0\n100,1\n500,2\n200,50\n800,51\n300,52\n");
    assert!(folder.run(&format!("in.csv {SMALL}")).1.contains("\"user_id\": it looks like an id"));
    folder.add("zip.csv", folder.file("in.csv").replace("user_id", "ZIP code"));
    assert!(folder.run(&format!("zip.csv {SMALL}")).1.contains("code\": it looks like an id"));
    for (option, reason) in [("--exclude", "(excluded)"), ("--keep", "(kept as an id)")] {
        let args = format!("in.csv {SMALL} {option} USER_ID");
        assert_eq!(folder.labels(&args), "0 0 0 1 1 1");
        let (_, summary) = folder.run(&args);
        assert!(summary.starts_with("used") && summary.contains(reason), "{summary}");
    }
}

#[test]
fn scores_and_kept_columns_follow_the_labels() {
    let folder = Folder::with(NAMED);
    let (csv, summary) = folder.run(&format!("in.csv {SMALL} --outlier-scores --keep who"));
    assert!(csv.starts_with("label,probability,outlier_score,who\n0,1.0,0.0,a\n"), "{csv}");
    assert!(csv.contains("\n1,0.5,0.5,'=h\n-1,0.0,0.9974"), "{csv}");
    assert!(summary.contains("a leading ' keeps 1 cell from running"), "{summary}");

    folder.add("side.txt", "label\n9\n8\n7\n6\n5\n4\n3\n2\n1\n");
    let (csv, _) = folder.run(&format!("in.csv {SMALL} --keep-from side.txt"));
    assert!(csv.starts_with("label,probability,label_2\n0,1.0,9\n"), "{csv}");
    folder.assert_fails("in.csv --keep-from side.txt -o side.txt", "this is the input");
}

#[test]
fn parquet_that_was_written_can_be_clustered_again() {
    let folder = Folder::with(NAMED);
    folder.run(&format!("in.csv {SMALL} --keep * -o out.parquet"));
    let args = format!("{SMALL} --columns x --keep who");
    assert_eq!(
        folder.run(&format!("out.parquet {args}")).0,
        folder.run(&format!("in.csv {args}")).0
    );
}

#[test]
fn each_cluster_is_described() {
    let folder = Folder::with(NAMED);
    folder.run(&format!("in.csv {SMALL} --keep who --clusters c.csv"));
    // Three rows last until density 1 and one until 1/2, from a birth at 1/96.
    let persistence = (3.0 * 96.0 + 48.0 - 4.0) / (4.0 * 96.0);
    let expected = format!(
        "label,size,persistence,typical_rows,typical_who,median_x\n\
         0,4,{persistence},1 | 2 | 3,a | b | c,1.5\n\
         1,4,{persistence},5 | 6 | 7,e | f | g,101.5\n"
    );
    assert_eq!(folder.file("c.csv"), expected);
    folder.run(&format!("in.csv {SMALL} --scale robust --clusters c.csv"));
    assert!(folder.file("c.csv").ends_with(",101.5\n"));
}

#[test]
fn each_line_of_a_comparison_is_what_a_rerun_gives() {
    let folder = Folder::with(include_str!("../../../examples/shapes.csv"));
    for (options, pairs, trees) in [
        ("--min-cluster-size 40,5,15 --min-samples 10,3", "5,3 15,3 40,3 5,10 15,10 40,10", 2),
        ("--min-cluster-size 5,15,5", "5,5 15,15", 2),
    ] {
        let (csv, summary) = folder.run(&format!("in.csv {options}"));
        assert!(csv.starts_with("min_cluster_size,min_samples,clusters,noise_percent,"), "{csv}");
        assert!(summary.contains(&format!("from {trees} trees")), "{summary}");
        let lines: Vec<Vec<&str>> =
            csv.lines().skip(1).map(|line| line.split(',').collect()).collect();
        assert_eq!(
            lines.iter().map(|line| line[..2].join(",")).collect::<Vec<_>>().join(" "),
            pairs
        );
        for line in lines {
            let [size, samples, clusters, noise, largest, ..] = line[..] else { panic!("{csv}") };
            let (_, rerun) =
                folder.run(&format!("in.csv --min-cluster-size {size} --min-samples {samples}"));
            for part in [
                format!("clusters  {clusters}\n"),
                format!("({noise}%), label -1"),
                format!("({largest}%)\n"),
            ] {
                assert!(rerun.contains(&part), "{line:?}: {rerun}");
            }
        }
    }
}

#[test]
fn a_result_that_says_little_comes_with_advice() {
    let even: String = (0..40).map(|at| format!("{at}.5\n")).collect();
    let (_, summary) = Folder::with(&even).run("in.csv");
    assert!(
        summary.contains("nearly every row is noise") && summary.contains("- --allow-single"),
        "{summary}"
    );
    let (_, summary) =
        Folder::with(format!("{even}900\n901\n902\n")).run(&format!("in.csv {SMALL}"));
    assert!(
        summary.contains("one cluster holds nearly") && summary.contains("method leaf"),
        "{summary}"
    );
    assert!(!Folder::with(NAMED).run(&format!("in.csv {SMALL}")).1.contains("advice"));
}

#[test]
fn advice_judges_the_clusters_apart_from_noise_and_after_it_is_assigned() {
    let rows = |count: i32, first: i32, step: i32| {
        String::from_iter((0..count).map(|at| format!("{}.5\n", first + step * at * at)))
    };
    let even = |count: i32, first: i32| {
        String::from_iter((0..count).map(|at| format!("{}.5\n", first + at)))
    };
    let strays = rows(20, 100_000, 1000);
    let folder = Folder::with(even(50, 0) + &even(5, -900) + &strays);
    let args = "in.csv --min-cluster-size 5 --cluster-selection-epsilon-max 2000";
    let (_, summary) = folder.run(args);
    assert!(summary.contains("nearly every row that is not noise;"), "{summary}");

    let folder = Folder::with(even(10, 0) + &even(5, -900) + &rows(40, 100_000, 1000));
    assert!(!folder.run(args).1.contains("advice"));
    let (_, summary) = folder.run(&format!("{args} --assign-noise"));
    assert!(summary.contains("one cluster holds nearly every row;"), "{summary}");
}

#[test]
fn a_plot_takes_the_users_own_coordinates() {
    let folder =
        Folder::with("x,u,v,who\n0,0,0,a\n1,1,0,b\n2,0,1,c\n50,5,5,d\n51,6,5,e\n52,5,6,f\n");
    let args = format!("in.csv {SMALL} --columns x --plot p.svg");
    assert!(
        folder
            .run(&format!("{args} --plot-columns u,V"))
            .1
            .contains("p.svg, by columns \"u\", \"v\"")
    );
    let own = folder.file("p.svg");
    assert!(own.contains(">u<") && own.contains(">v<"), "{own}");
    folder.add("umap.txt", "u v\n0 0\n1 0\n0 1\n5 5\n6 5\n5 6\n");
    folder.run(&format!("{args} --plot-from umap.txt"));
    assert_eq!(folder.file("p.svg"), own);
    folder.assert_fails(&format!("{args} --plot-columns u"), "a plot needs two columns");
    folder.assert_fails(
        &format!("{args} --plot-columns u,who"),
        "line 2, column \"who\": \"a\" is not",
    );
}

#[test]
fn numbers_beside_an_embedding_count_only_if_they_are_asked_for() {
    let row = |at: u32| {
        let parts = (0..64).map(|part| f64::from(at / 3) * 0.1 + f64::from(at * part % 5) * 1e-3);
        format!("{},\"{:?}\"\n", at % 2 * 9, Vec::from_iter(parts))
    };
    let folder = Folder::with("votes,vector\n".to_owned() + &String::from_iter((0..6).map(row)));
    assert_eq!(folder.labels(&format!("in.csv {SMALL} --save m")), "0 0 0 1 1 1");
    let (_, summary) = folder.run(&format!("in.csv {SMALL}"));
    assert!(summary.contains("\"votes\" (beside an embedding"), "{summary}");
    assert_eq!(folder.labels(&format!("in.csv {SMALL} --columns votes,vector")), "0 1 0 1 0 1");
    assert_eq!(folder.then("predict").labels("m in.csv"), "0 0 0 1 1 1");
}
