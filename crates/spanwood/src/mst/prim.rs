//! The spanning tree of a complete graph whose distances are read a row at a time.

use spanwood_core::{Edge, Key, Result, Span, stop};

/// Prim's algorithm, which reads each distance once and keeps nothing but an edge for each node.
///
/// `measure(node, others, distances)` fills in one node's distances to some others, and `key`
/// takes the core distances at the ends of an edge, and its distance.
pub(crate) fn prim(
    cores: &[f64],
    span: Span,
    key: impl Fn([f64; 2], f64) -> Key<f64>,
    mut measure: impl FnMut(u32, &[u32], &mut [f64]),
) -> Result<Vec<Edge<f64>>> {
    let endless = Key { reach: f64::INFINITY, distance: f64::INFINITY };
    let mut outside: Vec<u32> = (1..cores.len() as u32).collect();
    let mut best: Vec<_> = outside.iter().map(|&n| Edge { ends: [0, n], key: endless }).collect();
    let (mut tree, mut distances, mut last) = (Vec::new(), vec![0.0; outside.len()], 0);
    while !outside.is_empty() {
        if tree.len() % 64 == 0 {
            span.report(1.0 - (outside.len() as f32 / cores.len() as f32).powi(2))?;
        }
        stop::check();
        measure(last, &outside, &mut distances[..outside.len()]);
        let mut cheapest = (endless, 0);
        for (at, (edge, &distance)) in best.iter_mut().zip(&distances).enumerate() {
            let key = key([last, edge.ends[1]].map(|end| cores[end as usize]), distance);
            if key < edge.key {
                (edge.ends[0], edge.key) = (last, key);
            }
            if edge.key < cheapest.0 {
                cheapest = (edge.key, at);
            }
        }
        last = outside.swap_remove(cheapest.1);
        tree.push(best.swap_remove(cheapest.1));
    }
    Ok(tree)
}
