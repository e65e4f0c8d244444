//! A GPU's hierarchy equals the host's, to the bit, on the same spanning tree.
//!
//! Only CUDA condenses in a fit. This has any GPU do it, so that a software driver tests it too.

use std::ops::ControlFlow;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use spanwood_core::{CoreDistances, Observer, Points, Random, Reader, Search, Source};
use spanwood_gpu::{Api, Gpu};

use super::*;
use crate::device::Ran;
use crate::mst::points::unsorted;
use crate::precision::Precision;
use crate::{Clustering, Device, Selection, threads};

fn trusted_gpu() -> Gpu {
    let name = std::env::var("SPANWOOD_TEST_DEVICE").unwrap_or("wgpu".to_owned());
    let mut gpu = match name.parse().unwrap() {
        Device::Cuda(number) => Gpu::open(Api::Cuda, number).unwrap(),
        Device::Wgpu(number) => Gpu::open(Api::Wgpu, number).unwrap(),
        other => panic!("{other} is no GPU"),
    };
    gpu.trusts_f64 = true;
    gpu
}

/// All that is known of each cluster but its number, in an order that does not depend on that.
fn outline(tree: &CondensedTree) -> Vec<String> {
    let text = |cluster: &Cluster| format!("{:?}", Cluster { parent: 0, ..cluster.clone() });
    let mut clusters = Vec::from_iter(tree.clusters.iter().map(text));
    clusters.sort();
    clusters
}

fn compare<T: Precision>(points: Points, settings: &Hdbscan) -> Result<()> {
    let silent: Observer = &|_| ControlFlow::Continue(());
    let (gpu, source) = (trusted_gpu(), Source::new(Reader { points, metric: settings.metric }));
    let (index, row_map) = T::distances_on(&gpu).index_rows(&source, Search::KdTree, silent)?;
    let (rows, min_cluster_size) = (points.rows(), settings.min_cluster_size);
    let (condensing, mut found) = (Condensing { rows, row_map: &row_map, min_cluster_size }, None);
    let mut read = |on_gpu: &mut dyn DeviceHierarchy| {
        found =
            Some((clusters_of(on_gpu, condensing)?, settings.label_on_gpu(on_gpu, condensing)?));
        Ok(())
    };
    let (cores, gain) =
        (CoreDistances::MinSamples(settings.min_samples.unwrap()), T::from_f64(1.0));
    let tree = index.spanning_tree_and_hierarchy(cores, gain, condensing, silent, &mut read)?;
    let (clusters, labelled) = found.expect("the GPU condenses");

    let ran = Ran { result: (tree, row_map), device: Device::Gpu, warnings: Vec::new() };
    let tree = unsorted(ran, rows, None, 1.0)?;
    let mut fit = Clustering::labelled(settings.clone(), tree, labelled);
    let (n_clusters, (labels, probabilities)) = (fit.n_clusters(), fit.take_labels().unwrap());
    let bits = |values: &[f64]| Vec::from_iter(values.iter().map(|value| value.to_bits()));
    assert_eq!(outline(&clusters), outline(fit.condensed()));
    assert_eq!((n_clusters, &labels[..]), (fit.n_clusters(), fit.labels()));
    assert_eq!(bits(&probabilities), bits(fit.probabilities()));
    assert_eq!(fit.warnings(), fit.recut(settings)?.warnings());
    Ok(())
}

/// Clumps in a cube of side 1, in steps of one over `grid`. Few steps make ties and repeats.
fn table(seed: u64, rows: usize, grid: f64) -> Vec<f64> {
    let mut draws = (0..).map(|draw| Random(seed).branch(draw).uniform());
    let mut unit = || draws.next().unwrap();
    let centres = Vec::from_iter((0..3 * (1 + rows / 30)).map(|_| unit()));
    let mut values = vec![0.5, 2.0, 9.0, 9.0, 0.5, 2.0];
    for (_, centre) in (2..rows).zip(centres.chunks(3).cycle()) {
        let spread = 0.2 * unit();
        let value = |at: &f64| 1.0 + ((at + spread * unit()) * grid).round() / grid;
        values.extend(centre.iter().map(value));
    }
    values
}

proptest! {
    #![proptest_config(Config {
        cases: 150,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn the_gpus_clusters_and_labels_are_the_hosts(
        (seed, rows) in (any::<u64>(), prop_oneof![2..40usize, 40..600usize, 3000..6000usize]),
        grid in select(&[2.0, 8.0, 32.0, 128.0, 1e6]),
        (single, has_flaws) in any::<(bool, bool)>(),
        metric in select(&[Metric::Euclidean, Metric::Cosine, Metric::Manhattan]),
        (min_samples, min_cluster_size) in (1..9usize, prop_oneof![2..12usize, 12..300usize]),
        method in select(&[Selection::ExcessOfMass, Selection::ExcessOfMass, Selection::Leaf]),
        (epsilon, epsilon_max) in (select(&[0.0, 0.0, 0.05]), select(&[f64::INFINITY, 0.1])),
        max_cluster_size in select(&[usize::MAX, 40]),
    ) {
        let mut values = table(seed, rows, grid);
        if has_flaws {
            values.splice(3..3, [0.0, f64::NAN, 0.0, f64::INFINITY, 1.0, 1.0]);
        }
        let settings = Hdbscan::new()
            .metric(metric)
            .min_samples(min_samples.min(rows))
            .min_cluster_size(min_cluster_size)
            .cluster_selection_method(method)
            .cluster_selection_epsilon(epsilon)
            .cluster_selection_epsilon_max(epsilon_max)
            .max_cluster_size(max_cluster_size);
        let narrow = Vec::from_iter(values.iter().map(|&value| value as f32));
        threads::run(None, || match single {
            true => compare::<f32>(Points::new(&narrow, 3)?, &settings),
            false => compare::<f64>(Points::new(&values, 3)?, &settings),
        })
        .unwrap();
    }
}
