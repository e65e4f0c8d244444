//! Local moves, as in the Louvain method (Blondel et al., 2008): a node joins the neighbouring cluster
//! that raises the modularity most. Nodes take turns in their own order, so there is one result.

use spanwood_core::stop;

use super::graph::LinkGraph;
use super::level::Level;

/// Nearly all the gain comes in the first few.
const MOST_PASSES: usize = 12;

/// The rules of the moves.
#[derive(Clone, Copy)]
pub struct Moves<'a> {
    pub graph: &'a LinkGraph,
    /// The rows that each node stands for.
    pub sizes: &'a [u32],
    pub resolution: f64,
    /// A move leaves no cluster with fewer rows than this. With 0, clusters may vanish.
    pub least_size: u64,
}

impl Moves<'_> {
    /// Moves nodes until none gains. After the first pass, only those whose neighbours moved do.
    pub fn refine(&self, mut level: Level) -> Level {
        let LinkGraph { links, volumes } = self.graph;
        let (mut cluster_volumes, mut cluster_sizes) =
            (level.sums(volumes), level.sums(self.sizes));
        let (labels, scale) =
            (&mut level.labels, self.resolution / self.graph.total_volume() as f64);
        let (mut is_due, mut weights, mut seen) =
            (vec![true; links.len()], vec![0; level.clusters], Vec::new());
        for _ in 0..MOST_PASSES {
            for node in 0..links.len() {
                stop::check_at(node);
                let (own, size, volume) =
                    (labels[node] as usize, u64::from(self.sizes[node]), volumes[node]);
                if !std::mem::take(&mut is_due[node]) || cluster_sizes[own] < self.least_size + size
                {
                    continue;
                }
                for link in &links[node] {
                    let cluster = labels[link.node as usize] as usize;
                    seen.extend((weights[cluster] == 0).then_some(cluster));
                    weights[cluster] += link.weight;
                }
                cluster_volumes[own] -= volume;
                let gain = |cluster: usize| {
                    weights[cluster] as f64
                        - scale * volume as f64 * cluster_volumes[cluster] as f64
                };
                let best = seen
                    .iter()
                    .fold(own, |best, &other| if gain(other) > gain(best) { other } else { best });
                seen.drain(..).for_each(|cluster| weights[cluster] = 0);
                cluster_volumes[best] += volume;
                if best != own {
                    (cluster_sizes[own], labels[node]) = (cluster_sizes[own] - size, best as u32);
                    cluster_sizes[best] += size;
                    links[node].iter().for_each(|link| is_due[link.node as usize] = true);
                }
            }
        }
        Level::new(level.labels)
    }
}
