//! Counting what a job found.

/// The number of rows that bear each label from 0 up.
pub fn cluster_sizes(labels: &[i32]) -> Vec<usize> {
    let mut sizes = Vec::new();
    for cluster in labels.iter().filter_map(|&label| usize::try_from(label).ok()) {
        sizes.resize(sizes.len().max(cluster + 1), 0);
        sizes[cluster] += 1;
    }
    sizes
}
