//! The spanning tree in a saved model. What is read is checked for all that later steps rely on.

use std::io;

use spanwood_core::{DisjointSets, Edge, Key, Metric, NONE, Unit, stop};

use super::spanning_tree::{Anchor, SpanningTree, Weightless};
use crate::archive::{Archive, damaged, require};

/// No scale of finite floats is further from 1 than 2 to this power.
const LARGEST_EXPONENT: i32 = 2044;

impl SpanningTree {
    pub(crate) fn put<'a>(&'a self, archive: &mut Archive<'a>) {
        let Self {
            edges,
            rows,
            nodes: _,
            core_distances,
            unit,
            cores,
            single,
            weights,
            weightless,
        } = self;
        archive.put_text("tree.exponent", unit.exponent());
        archive.put_text("tree.single", single);
        archive.put_list("tree.rows", rows);
        archive.put_list("tree.cores", cores);
        archive.put_list("core_distances", core_distances);
        put_edges(archive, "tree", edges.iter().copied());
        if let Some(weights) = weights {
            archive.put_list("weights", weights);
            let edge =
                |&Weightless { row, anchor }| Edge { ends: [row, anchor.row], key: anchor.key };
            put_edges(archive, "guests", weightless.iter().map(edge));
            let densities = weightless.iter().map(|point| point.anchor.density);
            archive.put_list("guests.densities", densities.collect::<Vec<_>>());
        }
    }

    pub(crate) fn take(archive: &mut Archive, metric: Metric) -> io::Result<Self> {
        let exponent = archive.text("tree.exponent")?;
        let in_range = (-LARGEST_EXPONENT..=LARGEST_EXPONENT).contains(&exponent);
        require(in_range, "its scale is out of range")?;
        let (rows, core_distances) = (archive.list("tree.rows")?, archive.list("core_distances")?);
        Self::reserve(core_distances.len()).map_err(io::Error::other)?;
        let weights = archive.optional_list("weights")?;
        let weightless = if weights.is_some() { take_weightless(archive)? } else { Vec::new() };
        let mut nodes = vec![NONE; core_distances.len()];
        for (node, &row) in (0..).zip(&rows) {
            let place = nodes.get_mut(row as usize).filter(|place| **place == NONE);
            *place.ok_or_else(|| damaged("its tree's nodes are not its rows"))? = node;
        }
        let tree = Self {
            edges: take_edges(archive, "tree")?,
            unit: Unit::new(metric, exponent),
            cores: archive.list("tree.cores")?,
            single: archive.text("tree.single")?,
            weightless,
            rows,
            nodes,
            core_distances,
            weights,
        };
        require(tree.spans_its_nodes(), "its edges are not a sorted spanning tree")?;
        require(tree.accounts_for_its_rows(), "its rows do not fit its tree").map(|()| tree)
    }

    fn spans_its_nodes(&self) -> bool {
        let count = self.rows.len();
        let mut parts = DisjointSets::new(count);
        let mut joins = |&Edge { ends: [a, b], .. }: &Edge<f64>| {
            stop::check_at(a as usize);
            let is_new = (a.max(b) as usize) < count && parts.find(a) != parts.find(b);
            is_new.then(|| parts.unite(a, b)).is_some()
        };
        self.edges.len() + 1 == count
            && self.edges.iter().all(&mut joins)
            && self.edges.is_sorted_by(|a, b| a.key <= b.key)
    }

    /// Whether each row is a node, weightless, or marked as not finite, with a weight to match.
    fn accounts_for_its_rows(&self) -> bool {
        let (count, weights) = (self.nodes.len(), self.weights.as_deref());
        let weight = |row: usize| weights.map_or(1, |weights| u64::from(weights[row]));
        let has_node = |row: u32| self.nodes.get(row as usize).map(|&node| node != NONE);
        let is_weightless = |point: &Weightless| {
            has_node(point.row) == Some(false) && has_node(point.anchor.row) == Some(true)
        };
        self.cores.len() == self.rows.len()
            && self.cores.iter().all(is_size)
            && weights.is_none_or(|weights| weights.len() == count)
            && self.rows.iter().all(|&row| weight(row as usize) > 0)
            && (0..count).map(weight).sum::<u64>() <= i32::MAX as u64
            && self.weightless.iter().all(is_weightless)
            && self.weightless.is_sorted_by(|a, b| a.row < b.row)
    }
}

fn put_edges(archive: &mut Archive, name: &str, edges: impl Iterator<Item = Edge<f64>>) {
    let (ends, keys): (Vec<_>, Vec<_>) =
        edges.map(|Edge { ends, key }| (ends, [key.reach, key.distance])).unzip();
    archive.put_list(&format!("{name}.ends"), ends.into_flattened());
    archive.put_list(&format!("{name}.keys"), keys.into_flattened());
}

fn take_edges(archive: &mut Archive, name: &str) -> io::Result<Vec<Edge<f64>>> {
    let ends = archive.list::<u32>(&format!("{name}.ends"))?;
    let keys = archive.list::<f64>(&format!("{name}.keys"))?;
    let fit = ends.len() == keys.len() && keys.iter().all(is_size);
    require(fit, "an edge has no length")?;
    let edge =
        |(&ends, &[reach, distance]): (_, &[f64; 2])| Edge { ends, key: Key { reach, distance } };
    Ok(ends.as_chunks().0.iter().zip(keys.as_chunks().0).map(edge).collect())
}

fn take_weightless(archive: &mut Archive) -> io::Result<Vec<Weightless>> {
    let edges = take_edges(archive, "guests")?;
    let densities = archive.list::<f64>("guests.densities")?;
    let fit = edges.len() == densities.len() && densities.iter().all(is_size);
    let point = |(Edge { ends: [row, fitted], key }, density)| Weightless {
        row,
        anchor: Anchor { row: fitted, key, density },
    };
    require(fit, "a row has no density")?;
    Ok(edges.into_iter().zip(densities).map(point).collect())
}

/// Sizes are ordered by their bits, so the sign of a zero counts.
fn is_size(value: &f64) -> bool {
    value.is_sign_positive() && !value.is_nan()
}
