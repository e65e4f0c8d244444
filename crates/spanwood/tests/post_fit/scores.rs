//! Re-cuts and scores.

use spanwood::{Error, Metric, Points, Warning};

use crate::data::{Random, clumps};
use crate::{assert_close, by_row, cases, death, family, on_cpu, peak};

#[test]
fn scores_follow_their_definitions() {
    let mut piles = 0;
    for (table, reference, settings) in cases() {
        let found = settings.fit(table.points()).unwrap();
        let answer = reference.answer(&table);
        assert_eq!(found.labels(), answer.labels);
        assert_close(found.probabilities(), &answer.probabilities);
        let (root, exits) = reference.hierarchy(reference.tree(&table).1);
        piles += usize::from(exits.contains(&f64::INFINITY));

        let mut outlier_scores = vec![0.0; exits.len()];
        for (cluster, _) in family(&root, 0.0) {
            let peak = peak(cluster);
            for &row in &cluster.rows {
                outlier_scores[row] = (1.0 - exits[row] / peak).max(0.0);
            }
        }
        assert_close(&found.outlier_scores(), &outlier_scores);

        let mut persistence = vec![f64::NAN; found.n_clusters()];
        let mut exemplars = vec![Vec::new(); found.n_clusters()];
        let chosen = reference.select(&root, reference.allow_single_cluster);
        let is_chosen = |cluster| chosen.iter().any(|&other| std::ptr::eq(other, cluster));
        for (cluster, birth) in family(&root, 0.0).into_iter().filter(|&(c, _)| is_chosen(c)) {
            let label = cluster.rows.iter().map(|&row| found.labels()[row]).max().unwrap();
            let size = found.labels().iter().filter(|&&other| other == label).count() as f64;
            let end = death(cluster).min(peak(&root));
            let life: f64 = cluster.rows.iter().map(|&row| exits[row].min(end) - birth).sum();
            persistence[label as usize] =
                if end == 0.0 { 1.0 } else { (life / size / peak(&root)).min(1.0) };
            for (leaf, _) in family(cluster, 0.0).iter().filter(|(c, _)| c.children.is_empty()) {
                let last = leaf.rows.iter().filter(|&&row| exits[row] == death(leaf));
                exemplars[label as usize].extend(last.copied());
            }
            exemplars[label as usize].sort_unstable();
        }
        assert_close(&found.persistence(), &persistence);
        assert_eq!(found.exemplars(), exemplars, "{reference:?}");
    }
    assert!(piles > 20, "only {piles} cases had infinite densities");
}

#[test]
fn scores_do_not_depend_on_the_order_of_the_rows() {
    for (table, _, settings) in cases() {
        let order = Random(7).permutation(table.rows().len());
        let before = by_row(&settings.fit(table.points()).unwrap());
        let after = by_row(&settings.fit(table.take(order.clone()).points()).unwrap());
        assert_eq!(after, order.iter().map(|&row| before[row]).collect::<Vec<_>>());
    }
}

#[test]
fn rows_that_are_identical_or_not_finite_have_scores() {
    let values = [3.0, 3.0, f64::NAN, 3.0, f64::INFINITY];
    let found = on_cpu(2).allow_single_cluster(true).fit(Points::new(&values, 1).unwrap()).unwrap();
    assert_eq!(format!("{:?}", found.outlier_scores()), "[0.0, 0.0, NaN, 0.0, 1.0]");
    assert_eq!((found.persistence(), found.exemplars()), (vec![1.0], vec![vec![0, 1, 3]]));
}

#[test]
fn a_recut_equals_a_new_fit() {
    let mut warned = 0;
    for (table, reference, settings) in cases() {
        let first = on_cpu(4).min_samples(reference.min_samples).fit(table.points()).unwrap();
        for settings in [settings.clone(), settings.cluster_selection_epsilon(2.0)] {
            let (recut, fit) =
                (first.recut(&settings).unwrap(), settings.fit(table.points()).unwrap());
            assert_eq!(recut.labels(), fit.labels());
            assert_eq!(recut.probabilities(), fit.probabilities());
            assert_eq!(by_row(&recut), by_row(&fit));
            assert_eq!(recut.warnings(), fit.warnings());
            warned += usize::from(matches!(fit.warnings(), [Warning::RepeatedRows { .. }]));
        }
    }
    assert!(warned > 0);
}

#[test]
fn a_recut_keeps_what_shaped_the_tree() {
    let table = clumps(1, 200, 2, 3);
    let first = on_cpu(5).fit(table.points()).unwrap();
    let twice = first.recut(&on_cpu(9)).unwrap().recut(&on_cpu(20)).unwrap();
    assert_eq!(twice.labels(), on_cpu(20).min_samples(5).fit(table.points()).unwrap().labels());
    for (settings, setting) in [
        (on_cpu(1), "min_cluster_size"),
        (on_cpu(5).min_samples(6), "min_samples"),
        (on_cpu(5).metric(Metric::Cosine), "metric"),
        (on_cpu(5).alpha(2.0), "alpha"),
    ] {
        let error = first.recut(&settings).unwrap_err();
        assert!(matches!(error, Error::Parameter { name, .. } if name == setting), "{error}");
    }
}
