//! Placing new rows on a fitted map.
//!
//! A new row feels only the attraction of its nearest fitted rows. It starts at the one that has the
//! most of the others around it, since their mean may lie between clusters, and mean shift takes it
//! to where the forces balance.

use std::ops::ControlFlow;

use spanwood_core::map::MAX_DIMENSIONS;
use spanwood_core::parallel::*;
use spanwood_core::{Points, Progress, Reader, Result, reserve, stop};

use super::FittedMap;
use crate::device::OnHost;
use crate::topics::{NearestPoints, PointIndex, SAME_POINT, rank_weight};
use crate::{Device, Warning, threads};

/// The steps of mean shift.
const STEPS: usize = 10;

/// A [`FittedMap`] together with its points, ready to place others. The map stays as it is, a row's
/// place does not depend on the rows beside it, and a fitted row gets its own.
///
/// ```
/// use spanwood::{NeighborMap, Points};
///
/// let fitted = Points::new(&[1.0, 0.0, 9.0, 0.1, 5.0, 0.2, 0.0, 1.0, 0.1, 7.0, 0.1, 3.0], 2)?;
/// let map = NeighborMap::new().n_neighbors(2).fit(fitted)?;
/// let placed = map.predictor(fitted)?.predict(Points::new(&[0.1, 5.0, 9.0, 0.1], 2)?)?;
/// assert_eq!(placed.coordinates()[2..], map.coordinates()[2..4]);
/// # Ok::<(), spanwood::Error>(())
/// ```
#[derive(Debug)]
pub struct MapPredictor {
    map: FittedMap,
    index: PointIndex,
    threads: Option<usize>,
}

/// What a [`MapPredictor`] found.
#[derive(Debug, Clone)]
pub struct MapPrediction {
    coordinates: Vec<f32>,
    device: Device,
    warnings: Vec<Warning>,
}

impl FittedMap {
    /// A predictor, which keeps a copy of the distinct points. They are those that were fitted. It
    /// has the device and the threads of the fit.
    ///
    /// # Errors
    /// If they have another number of rows.
    pub fn predictor(&self, fitted: Points) -> Result<MapPredictor> {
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
    ) -> Result<MapPredictor> {
        self.expect_rows(fitted)?;
        let index = threads::run(threads, || {
            let (host, single) =
                (OnHost::for_metric(fitted, self.metric())?, fitted.is_single_precision());
            let fitted = Reader { points: host.points()?, metric: self.metric() };
            PointIndex::new(fitted, &self.first_rows, single, device, threads)
        })?;
        Ok(MapPredictor { map: self.clone(), index, threads })
    }

    /// Writes the place of a row that has these nearest points, with these weights.
    fn place(&self, neighbours: &[usize], weights: &[f32], place: &mut [f32]) {
        let others = || neighbours.iter().map(|&point| self.of(self.first_rows[point]));
        let pull = |at: &[f32], (other, weight): (&[f32], &f32)| {
            weight / at.iter().zip(other).fold(1.0, |sum, (a, b)| sum + (a - b) * (a - b))
        };
        let density = |at: &[f32]| others().zip(weights).map(|link| pull(at, link)).sum::<f32>();
        let densest =
            others().map(|at| (density(at), at)).reduce(|a, b| if b.0 > a.0 { b } else { a });
        place.copy_from_slice(densest.expect("a map has a point").1);
        for _ in 0..STEPS {
            let (mut sums, mut total) = ([0.0; MAX_DIMENSIONS], 0.0);
            for link in others().zip(weights) {
                let pull = pull(place, link);
                sums.iter_mut().zip(link.0).for_each(|(sum, value)| *sum += pull * value);
                total += pull;
            }
            place.iter_mut().zip(sums).for_each(|(value, sum)| *value = sum / total);
        }
    }
}

impl MapPredictor {
    /// Places the points. Their nearest fitted rows are searched for exactly.
    ///
    /// # Errors
    /// If they have another number of columns than the fitted points, one is all zeros under the
    /// cosine metric, or the device cannot do the job.
    pub fn predict(&self, points: Points) -> Result<MapPrediction> {
        self.predict_with(points, |_| ControlFlow::Continue(()))
    }

    /// Places the points, telling `progress` how far it has come.
    ///
    /// # Errors
    /// As [`predict`](Self::predict), and [`Cancelled`](crate::Error::Cancelled) soon after the
    /// callback breaks.
    pub fn predict_with(
        &self,
        points: Points,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<MapPrediction> {
        let (map, rows, dimensions) = (&self.map, points.rows(), self.map.n_components());
        let k = map.settings.n_neighbors.min(map.first_rows.len());
        reserve(rows * (4 * dimensions + 40), format_args!("the places of {rows} rows"))?;
        threads::run(self.threads, || {
            let host = OnHost::for_metric(points, map.metric())?;
            let points = host.points()?;
            let NearestPoints { finite, neighbours, .. } =
                self.index.nearest(points, points.is_single_precision(), k, &progress)?;
            let mut coordinates = vec![f32::NAN; rows * dimensions];
            let Some(found) = neighbours else {
                return Ok(MapPrediction {
                    coordinates,
                    device: Device::Cpu,
                    warnings: Vec::new(),
                });
            };

            // The nearest weigh most, as the fit's mutual links do.
            let weights = Vec::from_iter((0..k).map(|rank| (rank_weight(rank) as f32).powi(2)));
            coordinates.par_chunks_mut(dimensions).enumerate().for_each(|(row, place)| {
                stop::check_at(row);
                let Ok(query) = finite.binary_search(&row) else { return };
                let (neighbours, distances) = found.of(query);
                match distances[0] <= SAME_POINT * distances[k - 1] {
                    true => place.copy_from_slice(map.of(map.first_rows[neighbours[0]])),
                    false => map.place(neighbours, &weights, place),
                }
            });
            let (device, warnings) = (found.device(), found.warnings().to_vec());
            Ok(MapPrediction { coordinates, device, warnings })
        })
    }
}

impl MapPrediction {
    /// Each row's coordinates, as in [`FittedMap::coordinates`].
    pub fn coordinates(&self) -> &[f32] {
        &self.coordinates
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
