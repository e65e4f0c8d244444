//! The spanning tree of a full matrix of distances.

use spanwood_core::parallel::*;
use spanwood_core::{
    Embedding, Error, Key, Observer, Points, Result, Span, Stage, check_total_weight, keep_nearest,
};

use super::{Matrix, assemble};
use crate::mst::points::TreeSettings;
use crate::mst::prim::prim;
use crate::mst::spanning_tree::SpanningTree;

/// The tree of a matrix on the host, which is never copied.
pub fn spanning_tree(
    settings: &TreeSettings,
    points: Points,
    weights: Option<&[u32]>,
    observer: Observer,
) -> Result<SpanningTree> {
    let TreeSettings { min_samples, metric, alpha, .. } = *settings;
    let matrix = Matrix::new(points, Span::begin(observer, Stage::Preparing)?)?;
    let count = points.rows();
    let weight = |row: u32| weights.map_or(1, |weights| weights[row as usize]);
    let those =
        |kind: fn(f64) -> bool| (0..count as u32).filter(move |&row| kind(matrix.diagonal(row)));
    let rows: Vec<u32> = those(f64::is_finite).filter(|&row| weight(row) > 0).collect();
    if weights.is_some() {
        check_total_weight(min_samples, rows.iter().map(|&row| weight(row)).sum())?;
    } else if rows.len() < min_samples {
        return Err(Error::too_few_rows(min_samples, rows.len(), count - rows.len()));
    }

    let counter = Span::begin(observer, Stage::CoreDistances)?.counter(rows.len());
    let cores = rows.par_iter().map_init(Vec::new, |distances, &row| {
        matrix.read(row as usize, distances);
        let others = rows.iter().map(|&other| (distances[other as usize], weight(other)));
        counter.advance(1).map(|()| keep_nearest(&mut others.collect(), min_samples))
    });
    let cores = cores.collect::<Result<Vec<f64>>>()?;

    let (span, mut distances) = (Span::begin(observer, Stage::SpanningTree)?, Vec::new());
    let gain = metric.gain(alpha);
    let key = |[a, b]: [f64; 2], distance| Key::new(a.max(b), distance, gain);
    let edges = prim(&cores, span, key, |node, others, out| {
        matrix.read(rows[node as usize] as usize, &mut distances);
        for (out, &other) in out.iter_mut().zip(others) {
            *out = distances[rows[other as usize] as usize];
        }
    })?;
    let mut tree = assemble(rows, cores, edges, count, weights);
    those(f64::is_nan).for_each(|row| tree.core_distances[row as usize] = f64::NAN);
    Ok(tree)
}
