//! Placing new rows among fitted topics, by a vote of their nearest fitted rows.

use std::ops::ControlFlow;

use spanwood_core::parallel::*;
use spanwood_core::{Points, Progress, Reader, Result, reserve, stop};

use super::fitted_copies::FittedCopies;
use super::links::rank_weight;
use super::neighbours::nearest_and_mean;
use super::{NearestPoints, PointIndex, SAME_POINT, TopicClustering};
use crate::device::OnHost;
use crate::fitted::check_fitted;
use crate::{Device, INFINITE, MISSING, NOISE, Warning, threads};

/// A [`TopicClustering`] together with its points, ready to say where others belong.
///
/// A new row takes the label with the most weight among its nearest fitted rows, which weigh as the
/// links of the fit do. A fitted row gets exactly what the fit gave it.
///
/// ```
/// use spanwood::{Points, Topics};
///
/// let fitted = Points::new(&[1.0, 0.0, 9.0, 0.1, 5.0, 0.2, 0.0, 1.0, 0.1, 7.0, 0.1, 3.0], 2)?;
/// let topics = Topics::new().min_cluster_size(3).n_neighbors(2).fit(fitted)?;
/// let prediction = topics.predictor(fitted)?.predict(Points::new(&[0.1, 5.0], 2)?)?;
/// assert_eq!((prediction.labels(), prediction.memberships()?), (&[1][..], vec![0.0, 1.0]));
/// # Ok::<(), spanwood::Error>(())
/// ```
#[derive(Debug)]
pub struct TopicPredictor {
    clustering: TopicClustering,
    index: PointIndex,
    copies: FittedCopies,
    threads: Option<usize>,
}

/// What a [`TopicPredictor`] found.
#[derive(Debug, Clone)]
pub struct TopicPrediction {
    labels: Vec<i32>,
    probabilities: Vec<f64>,
    outlier_scores: Vec<f64>,
    /// For each row, the clusters that it has a share in, and those shares.
    shares: Vec<Vec<(i32, f32)>>,
    clusters: usize,
    device: Device,
    warnings: Vec<Warning>,
}

/// The answer for one row.
struct Placement {
    label: i32,
    probability: f64,
    outlier_score: f64,
    shares: Vec<(i32, f32)>,
}

impl TopicClustering {
    /// A predictor, which keeps a copy of the distinct points. They are those that were fitted. It
    /// has the device and the threads of the fit.
    ///
    /// # Errors
    /// If they have another number of rows.
    pub fn predictor(&self, fitted: Points) -> Result<TopicPredictor> {
        self.predictor_on(fitted, self.settings.device, self.settings.threads)
    }

    /// [`predictor`](Self::predictor), on this device and that many threads, or the default number.
    ///
    /// # Errors
    /// As that method, and if the device is absent.
    pub fn predictor_on(
        &self,
        fitted: Points,
        device: Device,
        threads: Option<usize>,
    ) -> Result<TopicPredictor> {
        self.expect_rows(fitted)?;
        threads::run(threads, || {
            let host = OnHost::for_metric(fitted, self.settings.metric)?;
            let fitted = Reader { points: host.points()?, metric: self.settings.metric };
            let index =
                PointIndex::new(fitted, &self.first_rows, self.graph.single, device, threads)?;
            let copies = FittedCopies::new(self, fitted.points)?;
            Ok(TopicPredictor { clustering: self.clone(), index, copies, threads })
        })
    }

    /// Each fitted row's share in each cluster, as in [`TopicPrediction::memberships`].
    ///
    /// # Errors
    /// If they do not fit in memory.
    pub fn memberships(&self) -> Result<Vec<f32>> {
        let of_row =
            |&point: &i32| usize::try_from(point).map_or(Vec::new(), |point| self.shares(point));
        table_of_shares(self.graph.points_of_rows.iter().map(of_row), self.n_clusters())
    }

    /// A fitted point's share in each cluster that it has a link to.
    fn shares(&self, point: usize) -> Vec<(i32, f32)> {
        let links = self.subgraph.of(point);
        let mut votes = links.map(|(other, weight)| (self.point_labels[other], weight)).peekable();
        // A cluster of one row's copies may have no links.
        let own = votes.peek().is_none().then_some((self.point_labels[point], 1));
        narrowed(shares(votes.chain(own)))
    }

    /// Refuses points that have another number of rows than those that were fitted.
    pub(crate) fn expect_rows(&self, points: Points) -> Result<()> {
        check_fitted(Some(points), self.labels().len(), self.settings.metric)
    }

    /// The answer for a row that is this fitted point.
    fn place_fitted(&self, point: usize) -> Placement {
        let (label, probability) = (self.point_labels[point], self.probability(point));
        let outlier_score = self.graph.isolations[point].score;
        Placement { label, probability, outlier_score, shares: self.shares(point) }
    }

    /// The answer for a finite row that has these neighbours, at these distances.
    fn place(&self, neighbours: &[usize], distances: &[f64]) -> Placement {
        let point = neighbours[0];
        if distances[0] <= SAME_POINT * self.graph.distances[point][1] {
            return self.place_fitted(point);
        }
        let points = Vec::from_iter(neighbours.iter().map(|&point| point as u32));
        let isolation = self.graph.isolation(&points, nearest_and_mean(distances.iter().copied()));
        // A row beside an outlier has nothing to do with the other neighbours either.
        let voters =
            if self.graph.isolations[point].is_outlier { &neighbours[..1] } else { neighbours };
        let voters = voters.iter().enumerate().filter(|_| !isolation.is_outlier);
        let shares =
            shares(voters.map(|(rank, &point)| (self.point_labels[point], rank_weight(rank))));
        let best = shares.iter().copied().reduce(|a, b| if b.1 > a.1 { b } else { a });
        let (label, probability) = best.unwrap_or((NOISE, 0.0));
        Placement { label, probability, outlier_score: isolation.score, shares: narrowed(shares) }
    }
}

/// Each cluster's share of the weight of some votes, in the order of their first votes.
fn shares(votes: impl Iterator<Item = (i32, u32)>) -> Vec<(i32, f64)> {
    let (mut weights, mut total) = (Vec::<(i32, u64)>::new(), 0);
    for (label, weight) in votes.map(|(label, weight)| (label, u64::from(weight))) {
        total += weight;
        match weights.iter_mut().find(|(earlier, _)| *earlier == label) {
            Some((_, sum)) => *sum += weight,
            None => weights.extend((label >= 0).then_some((label, weight))),
        }
    }
    weights.into_iter().map(|(label, weight)| (label, weight as f64 / total as f64)).collect()
}

fn narrowed(shares: Vec<(i32, f64)>) -> Vec<(i32, f32)> {
    shares.into_iter().map(|(label, share)| (label, share as f32)).collect()
}

/// Each row's shares, with a column for each cluster.
fn table_of_shares(
    rows: impl ExactSizeIterator<Item: AsRef<[(i32, f32)]>>,
    clusters: usize,
) -> Result<Vec<f32>> {
    let len = rows.len().saturating_mul(clusters);
    reserve(len.saturating_mul(4), format_args!("{len} memberships"))?;
    let mut table = vec![0.0; len];
    for (at, (row, shares)) in table.chunks_mut(clusters.max(1)).zip(rows).enumerate() {
        stop::check_at(at);
        shares.as_ref().iter().for_each(|&(label, share)| row[label as usize] = share);
    }
    Ok(table)
}

impl TopicPredictor {
    /// Places the points. They are rounded to the precision of the fit.
    ///
    /// # Errors
    /// If they have another number of columns than the fitted points, one is all zeros under the
    /// cosine metric, or the device cannot do the job.
    pub fn predict(&self, points: Points) -> Result<TopicPrediction> {
        self.predict_with(points, |_| ControlFlow::Continue(()))
    }

    /// Places the points, telling `progress` how far it has come.
    ///
    /// # Errors
    /// As [`predict`](Self::predict), and [`Cancelled`](crate::Error::Cancelled) soon after the callback breaks.
    pub fn predict_with(
        &self,
        points: Points,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<TopicPrediction> {
        let (clustering, metric, k) =
            (&self.clustering, self.clustering.metric(), self.clustering.graph.k);
        reserve(
            points.rows() * (8 * k + 128),
            format_args!("the places of {} rows", points.rows()),
        )?;
        threads::run(self.threads, || {
            let host = OnHost::for_metric(points, metric)?;
            let points = host.points()?;
            let NearestPoints { magnitudes, finite, neighbours } =
                self.index.nearest(points, clustering.graph.single, k.max(1), &progress)?;
            let mut prediction =
                TopicPrediction::of_rows_left_out(&magnitudes, clustering.n_clusters());
            for row in (Reader { points, metric }).empty_rows() {
                prediction.labels[row as usize] = NOISE;
            }
            let Some(found) = neighbours else { return Ok(prediction) };
            let placements = (0..finite.len()).into_par_iter().map(|query| {
                stop::check_at(query);
                let (neighbours, distances) = found.of(query);
                match self.copies.point(points, finite[query]) {
                    Some(point) => clustering.place_fitted(point),
                    None => clustering.place(neighbours, distances),
                }
            });
            for (&row, placement) in finite.iter().zip(placements.collect::<Vec<_>>()) {
                prediction.set(row, placement);
            }
            Ok(TopicPrediction {
                device: found.device(),
                warnings: found.warnings().to_vec(),
                ..prediction
            })
        })
    }
}

impl TopicPrediction {
    /// The answers for rows of these magnitudes, were none of them finite.
    fn of_rows_left_out(sizes: &[f64], clusters: usize) -> Self {
        let unless_nan =
            |value| sizes.iter().map(|size| if size.is_nan() { f64::NAN } else { value }).collect();
        Self {
            labels: sizes
                .iter()
                .map(|size| if size.is_nan() { MISSING } else { INFINITE })
                .collect(),
            probabilities: unless_nan(0.0),
            outlier_scores: unless_nan(1.0),
            shares: vec![Vec::new(); sizes.len()],
            clusters,
            device: Device::Cpu,
            warnings: Vec::new(),
        }
    }

    fn set(
        &mut self,
        row: usize,
        Placement { label, probability, outlier_score, shares }: Placement,
    ) {
        (self.labels[row], self.probabilities[row]) = (label, probability);
        (self.outlier_scores[row], self.shares[row]) = (outlier_score, shares);
    }

    /// Each row's cluster, as in [`TopicClustering::labels`].
    pub fn labels(&self) -> &[i32] {
        &self.labels
    }

    /// Each row's share in its cluster, as in [`TopicClustering::probabilities`].
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    /// As [`TopicClustering::outlier_scores`].
    pub fn outlier_scores(&self) -> &[f64] {
        &self.outlier_scores
    }

    /// Each row's share in each cluster, a row after another. A row's shares sum to at most 1.
    ///
    /// # Errors
    /// If they do not fit in memory.
    pub fn memberships(&self) -> Result<Vec<f32>> {
        table_of_shares(self.shares.iter(), self.clusters)
    }

    /// The device that searched.
    pub fn device(&self) -> Device {
        self.device
    }

    /// What the user should be told about this result.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}
