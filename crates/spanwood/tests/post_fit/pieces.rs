//! Trees that are large enough to be sorted and condensed in pieces.

use spanwood::{Clustering, Graph, Metric, Selection};

use crate::data::{Random, clumps, renumbered};
use crate::reference::Settings;
use crate::{assert_close, on_cpu, wide_cases};

/// Two threads or more cut this many into pieces of three sizes.
const NODES: usize = 70_000;

/// The far end of each node's edge: most are among the `near` before it, and a few are anywhere.
fn tree(random: &mut Random, near: usize) -> Vec<u32> {
    let parent = |node: usize| {
        let range = if random.below(20) == 0 { node } else { near.min(node) };
        (node - 1 - random.below(range)) as u32
    };
    (1..NODES).map(parent).collect()
}

fn scores(fit: &Clustering) -> (Vec<f64>, Vec<f64>, Vec<f64>, f64) {
    (fit.probabilities().to_vec(), fit.outlier_scores(), fit.persistence(), fit.relative_validity())
}

#[test]
fn pieces_give_the_reference_at_every_thread_count() {
    let children: Vec<u32> = (1..NODES as u32).collect();
    for (near, lengths, min_cluster_size, method) in [
        (3, 6, 2, Selection::Leaf),
        (3, 9, 7, Selection::ExcessOfMass),
        (60, 7, 40, Selection::Leaf),
        (900, 5, 300, Selection::ExcessOfMass),
        (9, 1, 5, Selection::ExcessOfMass),
    ] {
        let mut random = Random(near as u64);
        let parents = tree(&mut random, near);
        let distances: Vec<f64> = (1..NODES).map(|_| (1 + random.below(lengths)) as f64).collect();
        // With this alpha, many edges tie in reachability alone, and many in the whole key.
        let reference = Settings {
            single: false,
            metric: Metric::Precomputed,
            alpha: 2.0,
            min_cluster_size,
            method,
            allow_single_cluster: lengths == 1,
            ..wide_cases(1).next().unwrap().1
        };
        let edges = || (1..NODES).map(|b| (distances[b - 1], parents[b - 1] as usize, b));
        let mut cores = vec![f64::INFINITY; NODES];
        edges().for_each(|(d, a, b)| (cores[a], cores[b]) = (cores[a].min(d), cores[b].min(d)));
        let mut edges: Vec<_> =
            edges().map(|(d, a, b)| (reference.key(cores[a].max(cores[b]), d), a, b)).collect();
        edges.sort_by(|a, b| a.partial_cmp(b).unwrap());
        let answer = reference.answer_from(cores, edges);

        let settings = on_cpu(min_cluster_size).metric(Metric::Precomputed).min_samples(2);
        let settings = settings.alpha(2.0).cluster_selection_method(method);
        let settings = settings.allow_single_cluster(reference.allow_single_cluster);
        let graph = Graph::new(&parents, &children).unwrap().weights(&distances).unwrap();
        let fits = [1, 2, 7].map(|n| settings.clone().threads(n).fit_graph(graph).unwrap());
        assert!(fits[0].n_clusters() > 0);
        assert_close(fits[0].probabilities(), &answer.probabilities);
        for fit in &fits {
            assert!(fit.spanning_tree().map(|edge| edge.weight).eq(answer.weights.clone()));
            assert!(fit.labels() == answer.labels && scores(fit) == scores(&fits[0]), "{near}");
        }
    }
}

/// Without ties the reference is too slow. But nodes in no order are taken whole, as a few are.
#[test]
fn pieces_give_what_the_whole_does() {
    let mut random = Random(1);
    let (parents, order) = (tree(&mut random, 8), random.permutation(NODES));
    let distances: Vec<f64> = (1..NODES).map(|_| (30.0 * random.bell()).exp()).collect();
    let ends = [parents, (1..NODES as u32).collect()];
    let moved =
        ends.each_ref().map(|ends| ends.iter().map(|&n| order[n as usize] as u32).collect());
    for min_cluster_size in [2, 30, 2000] {
        let [pieces, whole] = [&ends, &moved].map(|[a, b]: &[Vec<u32>; 2]| {
            let settings = on_cpu(min_cluster_size).metric(Metric::Precomputed).min_samples(1);
            settings.fit_graph(Graph::new(a, b).unwrap().weights(&distances).unwrap()).unwrap()
        });
        assert!(pieces.labels() == renumbered(order.iter().map(|&node| whole.labels()[node])));
        let (found, expected) = (pieces.outlier_scores(), whole.outlier_scores());
        assert!(found.into_iter().eq(order.iter().map(|&node| expected[node])));
        assert_eq!(pieces.relative_validity(), whole.relative_validity());
    }
}

#[test]
fn in_pieces_too_weights_are_repeats() {
    let (table, mut random) = (clumps(3, 40_000, 2, 30).on_grid(2000.0), Random(3));
    let counts: Vec<usize> =
        (0..40_000).map(|_| if random.below(30) == 0 { 7 } else { 1 }).collect();
    let weights: Vec<f64> = counts.iter().map(|&count| count as f64).collect();
    let sources: Vec<usize> = (0..40_000).flat_map(|row| vec![row; counts[row]]).collect();
    for min_samples in [4, 9] {
        let settings = on_cpu(6).min_samples(min_samples);
        let found = settings.clone().threads(3).fit_weighted(table.points(), &weights).unwrap();
        let expected = settings.threads(1).fit(table.take(sources.clone()).points()).unwrap();
        assert!(sources.iter().map(|&row| &found.labels()[row]).eq(expected.labels()));
        assert!(found.persistence() == expected.persistence());
        assert_eq!(found.relative_validity(), expected.relative_validity());
    }
}
