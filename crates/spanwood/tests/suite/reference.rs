//! HDBSCAN by brute force, straight from its definition and sharing no code with the product.

use spanwood::{Metric, Selection};

use crate::data::{Table, renumbered};

#[derive(Debug, Clone)]
pub struct Settings {
    pub single: bool,
    pub metric: Metric,
    pub min_samples: usize,
    pub min_cluster_size: usize,
    pub alpha: f64,
    pub method: Selection,
    pub max_cluster_size: usize,
    pub allow_single_cluster: bool,
}

pub struct Answer {
    pub cores: Vec<f64>,
    pub weights: Vec<f64>,
    pub labels: Vec<i32>,
    pub probabilities: Vec<f64>,
}

/// An edge's (reachability, distance), squared, and its ends.
type Edge = ((f64, f64), usize, usize);

#[derive(Default)]
pub struct Cluster {
    pub rows: Vec<usize>,
    stability: f64,
    /// The densities at which anything leaves it.
    pub events: Vec<f64>,
    pub children: Vec<Cluster>,
}

impl Settings {
    fn round(&self, value: f64) -> f64 {
        if self.single { f64::from(value as f32) } else { value }
    }

    pub fn weight(&self, squared: f64) -> f64 {
        match self.metric {
            Metric::Euclidean => squared.sqrt(),
            Metric::Cosine => squared / 2.0,
            Metric::Haversine => 2.0 * libm::asin(squared.sqrt() / 2.0),
            _ => squared,
        }
    }

    pub fn embed(&self, row: &[f64]) -> Vec<f64> {
        if let (Metric::Haversine, &[north, east]) = (self.metric, row) {
            let (cos, sin) = (libm::cos, libm::sin);
            return vec![cos(north) * cos(east), cos(north) * sin(east), sin(north)];
        }
        if self.metric != Metric::Cosine {
            return row.to_vec();
        }
        let largest = row.iter().fold(0.0, |m: f64, v| m.max(v.abs()));
        let length = row.iter().map(|v| (v / largest).powi(2)).sum::<f64>().sqrt();
        row.iter().map(|v| self.round(v / largest / length)).collect()
    }

    pub fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        if self.metric == Metric::Chebyshev {
            return a.iter().zip(b).map(|(a, b)| self.round(a - b).abs()).fold(0.0, f64::max);
        }
        let mut sums = vec![0.0; if a.len() > 16 { 16 } else { 1 }];
        for (column, (a, b)) in a.iter().zip(b).enumerate() {
            let (step, chain) = (self.round(a - b), column % sums.len());
            sums[chain] = match self.single {
                _ if self.metric == Metric::Manhattan => self.round(sums[chain] + step.abs()),
                true => f64::from((step as f32).mul_add(step as f32, sums[chain] as f32)),
                false => step.mul_add(step, sums[chain]),
            };
        }
        while sums.len() > 1 {
            let upper = sums.split_off(sums.len() / 2);
            (sums.iter_mut().zip(upper)).for_each(|(sum, other)| *sum = self.round(*sum + other));
        }
        sums[0]
    }

    /// The key of an edge whose ends' larger core distance is `core`.
    pub fn key(&self, core: f64, distance: f64) -> (f64, f64) {
        let power = if self.metric == Metric::Euclidean { 2 } else { 1 };
        let gain = self.round(1.0 / self.alpha.powi(power));
        (core.max(self.round(distance * gain)), distance)
    }

    /// Squared core distances, and the tree by Prim's algorithm.
    pub fn tree(&self, table: &Table) -> (Vec<f64>, Vec<Edge>) {
        let rows: Vec<Vec<f64>> = table.rows().map(|row| self.embed(row)).collect();
        let from = |a: &Vec<f64>| rows.iter().map(|b| self.distance(a, b)).collect();
        let distances: Vec<Vec<f64>> = rows.iter().map(from).collect();
        let core = |mut distances: Vec<f64>| {
            distances.sort_by(f64::total_cmp);
            distances[self.min_samples - 1]
        };
        let cores: Vec<f64> = distances.iter().cloned().map(core).collect();
        let edge = |a: usize, b: usize| (self.key(cores[a].max(cores[b]), distances[a][b]), a, b);
        let mut outside: Vec<Edge> = (1..rows.len()).map(|b| edge(0, b)).collect();
        let mut tree = Vec::new();
        while let Some(best) =
            (0..outside.len()).reduce(|a, b| if outside[b] < outside[a] { b } else { a })
        {
            let joined = outside.swap_remove(best);
            for other in &mut outside {
                if edge(joined.2, other.2) < *other {
                    *other = edge(joined.2, other.2);
                }
            }
            tree.push(joined);
        }
        tree.sort_by(|a, b| a.partial_cmp(b).unwrap());
        (cores, tree)
    }

    /// Cuts a part's heaviest edges until it splits or is gone, noting when each row leaves.
    fn condense(
        &self,
        rows: Vec<usize>,
        edges: Vec<Edge>,
        birth: f64,
        exits: &mut [f64],
    ) -> Cluster {
        let mut cluster = Cluster { rows: rows.clone(), ..Cluster::default() };
        let mut large = vec![(rows, edges)];
        while large.len() == 1 {
            let (rows, mut edges) = large.remove(0);
            let cut = edges.last().map_or((0.0, 0.0), |edge| edge.0);
            let density = 1.0 / self.weight(cut.0);
            edges.retain(|edge| edge.0 < cut);
            large = parts(&rows, &edges);
            large.retain(|(rows, edges)| {
                rows.len() >= self.min_cluster_size && edges.iter().any(|edge| edge.0.0 < cut.0)
            });
            let staying = if large.len() == 1 { large[0].0.len() } else { 0 };
            cluster.stability += (rows.len() - staying) as f64 * (density - birth);
            cluster.events.push(density);
            rows.iter().for_each(|&row| exits[row] = density);
        }
        let birth = *cluster.events.last().unwrap();
        let children =
            large.into_iter().map(|(rows, edges)| self.condense(rows, edges, birth, exits));
        cluster.children = children.collect();
        cluster
    }

    pub fn select<'a>(&self, cluster: &'a Cluster, eligible: bool) -> Vec<&'a Cluster> {
        let below: Vec<_> = cluster.children.iter().flat_map(|c| self.select(c, true)).collect();
        let stability: f64 = below.iter().map(|c| c.stability).sum();
        let wins = match self.method {
            Selection::Leaf => cluster.children.is_empty(),
            _ => {
                cluster.rows.len() <= self.max_cluster_size
                    && stability <= cluster.stability * (1.0 + 1e-9)
            }
        };
        if eligible && wins && cluster.rows.len() >= self.min_cluster_size {
            vec![cluster]
        } else {
            below
        }
    }

    /// The root of the condensed tree, and the density at which each row leaves it.
    pub fn hierarchy(&self, tree: Vec<Edge>) -> (Cluster, Vec<f64>) {
        let mut exits = vec![0.0; tree.len() + 1];
        (self.condense((0..exits.len()).collect(), tree, 0.0, &mut exits), exits)
    }

    pub fn answer(&self, table: &Table) -> Answer {
        let (cores, tree) = self.tree(table);
        self.answer_from(cores, tree)
    }

    /// The answer for those core distances and that sorted tree.
    pub fn answer_from(&self, cores: Vec<f64>, tree: Vec<Edge>) -> Answer {
        let count = cores.len();
        let (root, exits) = self.hierarchy(tree.clone());
        let (mut labels, mut probabilities) = (vec![-1; count], vec![0.0; count]);
        for (label, cluster) in (0..).zip(self.select(&root, self.allow_single_cluster)) {
            let peak = cluster.events.iter().filter(|d| d.is_finite()).fold(0.0, |m, d| d.max(m));
            let least =
                if std::ptr::eq(cluster, &root) { *root.events.last().unwrap() } else { 0.0 };
            for &row in cluster.rows.iter().filter(|&&row| exits[row] >= least) {
                (labels[row], probabilities[row]) = (label, (exits[row] / peak).min(1.0));
            }
        }
        Answer {
            cores: cores.iter().map(|&core| self.weight(core)).collect(),
            weights: tree.iter().map(|edge| self.weight(edge.0.0)).collect(),
            labels: renumbered(labels),
            probabilities,
        }
    }
}

/// The connected parts of a forest, each with its edges in their order. `rows` ascend.
fn parts(rows: &[usize], edges: &[Edge]) -> Vec<(Vec<usize>, Vec<Edge>)> {
    let mut parent: Vec<usize> = (0..rows.len()).collect();
    let at = |row: usize| rows.binary_search(&row).unwrap();
    fn root(parent: &mut [usize], row: usize) -> usize {
        if parent[row] != row {
            parent[row] = root(parent, parent[row]);
        }
        parent[row]
    }
    for &(_, a, b) in edges {
        let a = root(&mut parent, at(a));
        let b = root(&mut parent, at(b));
        parent[a.max(b)] = a.min(b);
    }
    let mut parts = vec![(Vec::new(), Vec::new()); parent.len()];
    (0..).zip(rows).for_each(|(at, &row)| parts[root(&mut parent, at)].0.push(row));
    edges.iter().for_each(|&edge| parts[root(&mut parent, at(edge.1))].1.push(edge));
    parts.retain(|part| !part.0.is_empty());
    parts
}
