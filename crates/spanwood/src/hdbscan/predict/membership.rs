//! Soft membership, a batch of rows at a time.

use std::ops::Range;

use spanwood_core::parallel::*;
use spanwood_core::{Error, Result, reserve};

use super::shares::Shares;
use super::{Prediction, Predictor};
use crate::MISSING;

/// About the most pairs of a row and a cluster in one batch, for each thread.
const PAIRS: usize = 1 << 17;

impl Prediction<'_> {
    /// How much each of these points belongs to each cluster: one value for each label, a point
    /// after another. Ask for all the points, or for a batch at a time.
    ///
    /// A cluster's share falls with the square of the reachability at which the point joins it in
    /// the hierarchy, and with that of the distance to its nearest exemplar. A point in a cluster
    /// has its largest value there, and its values sum to its probability. Those of a noise point
    /// sum to what its probability would be in the cluster with the largest.
    ///
    /// # Errors
    /// If there are no such points, or no memory for the result; and [`Error::Cancelled`] soon
    /// after the progress callback breaks.
    pub fn memberships(&self, points: Range<usize>) -> Result<Vec<f32>> {
        if self.labels().get(points.clone()).is_none() {
            let rule = format!("within the {} points", self.labels().len());
            return Err(Error::parameter("the range of rows", format!("{points:?}"), rule));
        }
        let width = self.predictor.clustering.n_clusters();
        self.gather(points, width, &|_, values, out| out.copy_from_slice(values))
    }

    /// The `count` largest [`memberships`](Self::memberships) of every point, largest first, or
    /// all if there are fewer clusters: their labels, and their values. No others are kept.
    ///
    /// A point that is not finite has its own label throughout.
    ///
    /// # Errors
    /// If `count` is 0, and as [`memberships`](Self::memberships).
    pub fn top_memberships(&self, count: usize) -> Result<(Vec<i32>, Vec<f32>)> {
        Error::unless_at_least("the number of memberships", count, 1)?;
        let count = count.min(self.predictor.clustering.n_clusters());
        let top = self.gather(0..self.labels().len(), count, &|row, values, out| {
            let own = self.labels()[row];
            if self.places[row].is_none() {
                return out.fill((own, values[0]));
            }
            // Floats that are not negative order as their bits do.
            let rank = |(label, value): (u64, &f32)| u64::from(!value.to_bits()) << 32 | label;
            let mut ranks: Vec<u64> = (0..).zip(values).map(rank).collect();
            ranks.select_nth_unstable(count - 1);
            ranks[..count].sort_unstable();
            for (out, rank) in out.iter_mut().zip(ranks) {
                *out = (rank as i32, values[rank as u32 as usize]);
            }
        })?;
        reserve(size_of_val(&top[..]), format_args!("{} memberships", top.len()))?;
        Ok(top.into_iter().unzip())
    }

    /// What `keep` makes of each row's memberships, in `width` places a row.
    fn gather<V: bytemuck::Zeroable + Send>(
        &self,
        rows: Range<usize>,
        width: usize,
        keep: &Keep<V>,
    ) -> Result<Vec<V>> {
        reserve(
            (rows.len() * width).saturating_mul(size_of::<V>()),
            format_args!("{} rows of {width} memberships, not asked for in batches,", rows.len()),
        )?;
        let mut kept = bytemuck::zeroed_vec(rows.len() * width);
        if width == 0 {
            return Ok(kept);
        }
        let Predictor { clustering, space, shares, .. } = self.predictor;
        let clusters = clustering.n_clusters();
        self.run(rows.len(), |queries, context| {
            let shares = shares.get_or_init(|| Shares::new(clustering));
            let size = (PAIRS / clusters).clamp(32, 4096).next_multiple_of(16);
            let size = size * rayon::current_num_threads();
            for (first, out) in rows.clone().step_by(size).zip(kept.chunks_mut(size * width)) {
                context.span.report((first - rows.start) as f32 / rows.len() as f32)?;
                let batch = first as u32..(first + out.len() / width) as u32;
                let finite: Vec<u32> =
                    batch.filter(|&r| self.places[r as usize].is_some()).collect();
                let closeness = space.closeness(queries, &finite, &shares.exemplars, context)?;
                let scratch = || (vec![0.0; 2 * clusters], vec![0.0; clusters]);
                let each = out.par_chunks_mut(width).enumerate().with_min_len(8);
                each.for_each_init(scratch, |(scratch, values), (at, out)| {
                    let row = first + at;
                    match (self.places[row], finite.binary_search(&(row as u32))) {
                        (Some((place, _)), Ok(at)) => {
                            let closeness = &closeness[at * clusters..][..clusters];
                            shares.divide(clustering, place, closeness, scratch, values);
                        }
                        _ if self.labels()[row] == MISSING => values.fill(f32::NAN),
                        _ => values.fill(0.0),
                    }
                    keep(row, values, out);
                });
            }
            Ok(())
        })?;
        Ok(kept)
    }
}

/// Takes a row's number and its memberships, and fills in what is kept of them.
type Keep<'a, V> = dyn Fn(usize, &[f32], &mut [V]) + Sync + 'a;
