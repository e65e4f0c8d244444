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

/// The rows of each of that many clusters.
pub fn members(labels: &[i32], clusters: usize) -> Vec<Vec<usize>> {
    let mut members = vec![Vec::new(); clusters];
    for (row, &label) in labels.iter().enumerate().filter(|&(_, &label)| label >= 0) {
        members[label as usize].push(row);
    }
    members
}

/// A result in a few words, for the title of a plot.
pub fn headline(clusters: usize, noise: usize, rows: usize) -> String {
    let clusters = format!("{clusters} cluster{}", if clusters == 1 { "" } else { "s" });
    match noise {
        0 => clusters,
        _ => format!("{clusters}, {:.1}% noise", 100.0 * noise as f64 / rows as f64),
    }
}
