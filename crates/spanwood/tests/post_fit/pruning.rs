//! `cluster_selection_persistence`.

use spanwood::{Model, Selection};

use crate::data::{Random, renumbered};
use crate::reference::Cluster;
use crate::{by_row, cases, death, family};

/// A threshold near the densities of a case.
fn threshold(root: &Cluster, seed: usize) -> f64 {
    let deaths = family(root, 0.0).into_iter().map(|(cluster, _)| death(cluster));
    deaths.filter(|death| death.is_finite()).fold(0.0, f64::max) * [0.03, 0.1, 0.3][seed % 3]
}

/// The leaves below `top` once the branches that do not last are gone. `rest` is what carries it on.
fn leaves<'a>(top: &'a Cluster, rest: &'a Cluster, threshold: f64) -> Vec<&'a Cluster> {
    let lasts = |child: &&Cluster| {
        family(child, 0.0).iter().any(|(below, _)| death(below) - death(rest) >= threshold)
    };
    match rest.children.iter().filter(lasts).collect::<Vec<_>>()[..] {
        [] => vec![top],
        [only] => leaves(top, only, threshold),
        ref several => several.iter().flat_map(|child| leaves(child, child, threshold)).collect(),
    }
}

#[test]
fn branches_that_do_not_last_are_merged() {
    let mut changed = 0;
    for (seed, (table, reference, settings)) in cases().enumerate() {
        let (root, _) = reference.hierarchy(reference.tree(&table).1);
        let threshold = threshold(&root, seed);
        let mut labels = vec![-1; root.rows.len()];
        for (label, leaf) in (0..).zip(leaves(&root, &root, threshold)) {
            if !std::ptr::eq(leaf, &root) {
                leaf.rows.iter().for_each(|&row| labels[row] = label);
            }
        }
        let settings =
            settings.cluster_selection_method(Selection::Leaf).allow_single_cluster(false);
        let plain = settings.fit(table.points()).unwrap();
        let found = plain.recut(&settings.cluster_selection_persistence(threshold)).unwrap();
        assert_eq!(found.labels(), renumbered(labels), "{seed}");
        changed += usize::from(found.labels() != plain.labels());
    }
    assert!(changed > 30, "only {changed} cases had branches to merge");
}

#[test]
fn a_pruned_tree_survives_shuffling_saving_and_prediction() {
    for (seed, (table, reference, settings)) in cases().enumerate() {
        let (root, _) = reference.hierarchy(reference.tree(&table).1);
        let settings = settings.cluster_selection_persistence(threshold(&root, seed));
        let fit = settings.fit(table.points()).unwrap();
        let scores = by_row(&fit);
        assert!(fit.persistence().iter().all(|persistence| (0.0..=1.0).contains(persistence)));

        let order = Random(7).permutation(root.rows.len());
        let shuffled = settings.fit(table.take(order.clone()).points()).unwrap();
        assert_eq!(by_row(&shuffled), order.iter().map(|&row| scores[row]).collect::<Vec<_>>());
        assert_eq!(shuffled.relative_validity(), fit.relative_validity());

        let predictor = fit.predictor(table.points()).unwrap();
        assert_eq!(predictor.predict(table.points()).unwrap().probabilities(), fit.probabilities());

        let mut file = Vec::new();
        Model::hdbscan(fit, Some(table.points())).unwrap().write(&mut file).unwrap();
        assert_eq!(by_row(Model::read(&file[..]).unwrap().clustering().unwrap()), scores);
    }
}
