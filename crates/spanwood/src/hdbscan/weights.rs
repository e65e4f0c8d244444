//! Sample weights: a row of weight w is w identical rows, and one of weight 0 is a new point.

use std::ops::ControlFlow;

use spanwood_core::{Error, MAX_ITEMS, Observer, Points, Progress, Result, Span, Stage, Weights};

use super::predict::{self, DeviceSelector, Queries, SearchContext, non_finite};
use super::{Clustering, Hdbscan};
use crate::device::OnHost;
use crate::mst::spanning_tree::{SpanningTree, Weightless};

impl Hdbscan {
    /// Clusters the points as if each were repeated as many times as its weight says, in the time
    /// and memory that the rows alone take. `min_samples` and all sizes count weight.
    ///
    /// Rows of weight 0 take no part, and are labelled as [`Predictor`](crate::Predictor) would.
    ///
    /// ```
    /// use spanwood::{Hdbscan, Points};
    ///
    /// let points = Points::new(&[0.0, 1.0, 0.5, 10.0, 11.0], 1)?;
    /// let settings = Hdbscan::new().min_cluster_size(6).min_samples(2);
    /// let clustering = settings.fit_weighted(points, &[5.0, 1.0, 0.0, 3.0, 3.0])?;
    /// assert_eq!(clustering.labels(), [0, 0, 0, 1, 1]);
    /// # Ok::<(), spanwood::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and unless each row has a whole number that is not negative, and
    /// they sum to between 1 and 2³¹ − 1.
    pub fn fit_weighted(&self, points: Points, weights: &[f64]) -> Result<Clustering> {
        self.fit_weighted_with(points, weights, |_| ControlFlow::Continue(()))
    }

    /// [`fit_weighted`](Self::fit_weighted), telling `progress` how far it has come, as
    /// [`fit_with`](Self::fit_with) does.
    ///
    /// # Errors
    /// As [`fit_weighted`](Self::fit_weighted), and [`Error::Cancelled`] soon after the callback
    /// breaks.
    pub fn fit_weighted_with(
        &self,
        points: Points,
        weights: &[f64],
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<Clustering> {
        self.run_weighted(points, weights, &progress)
    }

    fn run_weighted(
        &self,
        points: Points,
        weights: &[f64],
        observer: Observer,
    ) -> Result<Clustering> {
        SpanningTree::reserve(points.rows())?;
        let weights = whole_weights(weights, points.rows())?;
        self.run(observer, |settings| {
            let points = OnHost::for_metric(points, self.metric)?;
            let mut found = settings.spanning_tree(points.points()?, Some(&weights), observer)?;
            let devices = DeviceSelector::new(self.device);
            self.add_weightless(&mut found.0, points.points()?, &devices, observer)?;
            found.2.extend(devices.log().warnings);
            Ok(found)
        })
    }

    /// Anchors the finite rows of weight 0.
    fn add_weightless(
        &self,
        tree: &mut SpanningTree,
        points: Points,
        devices: &DeviceSelector,
        observer: Observer,
    ) -> Result<()> {
        let mut rows: Vec<u32> = (0..points.rows() as u32).collect();
        rows.retain(|&row| {
            tree.weight(row as usize) == 0 && !tree.core_distances[row as usize].is_nan()
        });
        let queries = Queries::Dense(points);
        let mut non_finite = non_finite(tree, queries, &rows)?.into_iter();
        rows.retain(|_| non_finite.next() == Some(None));
        if rows.is_empty() {
            return Ok(());
        }
        let span = Span::begin(observer, Stage::Predicting)?;
        let context = SearchContext { devices, span, rows: rows.len() };
        let anchors = predict::space(self, tree, points)?.anchors(queries, &rows, context)?;
        for (row, (anchor, core)) in rows.into_iter().zip(anchors) {
            tree.core_distances[row as usize] = core;
            tree.weightless.push(Weightless { row, anchor });
        }
        Ok(())
    }
}

fn whole_weights(weights: &[f64], rows: usize) -> Result<Vec<u32>> {
    Weights::new(Some(weights), rows)?;
    if let Some(row) = weights.iter().position(|weight| weight.fract() != 0.0) {
        return Err(Error::shape(format!(
            "sample_weight[{row}] is {}, but it counts repeats of a row, so it must be a whole \
             number; scale and round the weights, and scale min_samples and min_cluster_size alike",
            weights[row]
        )));
    }
    let total: f64 = weights.iter().sum();
    if total > MAX_ITEMS as f64 {
        return Err(Error::shape(format!(
            "sample_weight sums to {total}, but the limit is {MAX_ITEMS}; scale the weights down"
        )));
    }
    Ok(weights.iter().map(|&weight| weight as u32).collect())
}
