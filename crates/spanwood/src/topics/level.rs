//! One labelling of a graph's nodes, and the ways to make another from it.

/// A labelling of a graph's nodes, numbered from 0 in the order of their first nodes.
#[derive(Debug, Clone, PartialEq)]
pub struct Level {
    pub labels: Vec<u32>,
    pub clusters: usize,
}

impl Level {
    pub fn new(mut labels: Vec<u32>) -> Self {
        Self { clusters: renumber(&mut labels), labels }
    }

    /// The sum of a value of the nodes over each cluster.
    pub fn sums<V: Copy + Into<u64>>(&self, values: &[V]) -> Vec<u64> {
        let mut sums = vec![0; self.clusters];
        self.labels.iter().zip(values).for_each(|(&label, &v)| sums[label as usize] += v.into());
        sums
    }

    /// Each cluster's nodes.
    pub fn members(&self) -> Vec<Vec<usize>> {
        let mut members = vec![Vec::new(); self.clusters];
        self.labels
            .iter()
            .enumerate()
            .for_each(|(node, &label)| members[label as usize].push(node));
        members
    }

    /// The level in which each cluster has the label that it is given.
    pub fn merged(&self, labels: &[u32]) -> Self {
        Self::new(self.labels.iter().map(|&cluster| labels[cluster as usize]).collect())
    }

    /// The level in which two nodes are together if they are in both of these.
    pub fn intersection(&self, other: &Self) -> Self {
        // For each of the other's clusters, those of ours that it meets, and their new labels.
        let (mut parts, mut clusters) = (vec![Vec::<(u32, u32)>::new(); other.clusters], 0);
        let labels =
            Vec::from_iter(self.labels.iter().zip(&other.labels).map(|(&own, &theirs)| {
                let parts = &mut parts[theirs as usize];
                parts.iter().find(|part| part.0 == own).map(|part| part.1).unwrap_or_else(|| {
                    parts.push((own, clusters));
                    clusters += 1;
                    clusters - 1
                })
            }));
        Self { labels, clusters: clusters as usize }
    }

    /// Merges each cluster of too few rows into the largest that lies in the same cluster above.
    pub fn without_small_within(&self, above: &Self, sizes: &[u32], least_size: u64) -> Self {
        let (rows, pairs) = (self.sums(sizes), || self.labels.iter().zip(&above.labels));
        let mut largest = vec![None::<u32>; above.clusters];
        for (&cluster, &parent) in pairs() {
            let best = largest[parent as usize]
                .filter(|&best| rows[best as usize] >= rows[cluster as usize]);
            largest[parent as usize] = best.or(Some(cluster));
        }
        let label = |(&cluster, &parent): (&u32, &u32)| {
            largest[parent as usize]
                .filter(|_| rows[cluster as usize] < least_size)
                .unwrap_or(cluster)
        };
        Self::new(pairs().map(label).collect())
    }
}

/// Numbers the labels from 0 in the order of their first nodes, and returns how many there are.
fn renumber(labels: &mut [u32]) -> usize {
    let bound = labels.iter().max().map_or(0, |&last| last as usize + 1);
    let (mut numbers, mut count) = (vec![u32::MAX; bound], 0);
    for label in labels {
        if numbers[*label as usize] == u32::MAX {
            (numbers[*label as usize], count) = (count, count + 1);
        }
        *label = numbers[*label as usize];
    }
    count as usize
}
