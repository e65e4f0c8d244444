//! What a saved model keeps of k-means.

use std::io;
use std::sync::Arc;

use spanwood_core::{Error, MAX_COLUMNS, Metric, Points, Result, SparseRows};

use crate::archive::tensor::Tensor;
use crate::archive::{Archive, damaged};
use crate::{Device, KMeans, MISSING, Partition, PointsBuf};

/// The centres of k-means in a [`Model`](super::Model), and a record of the fit that found them.
#[derive(Debug, Clone)]
pub struct SavedCentres {
    values: Vec<f64>,
    /// The same values, if they are saved as f32, or sparse because dense points cannot be so wide.
    saved: Option<Arc<PointsBuf>>,
    columns: usize,
    /// The distance between points.
    pub metric: Metric,
    /// Those of the fitted rows, or none. A row that was left out has a negative one.
    pub labels: Vec<i32>,
    /// As [`Partition::inertia`].
    pub inertia: f64,
    /// As [`Partition::n_iter`].
    pub n_iter: usize,
    /// The device that ran the fit.
    pub device: Device,
}

impl SavedCentres {
    /// A copy of these centres, with no record as yet. They are saved as `f32`, or sparse, if they
    /// are that.
    ///
    /// # Errors
    /// As [`PointsBuf::on_host`].
    pub fn new(centres: Points, metric: Metric) -> Result<Self> {
        let values = PointsBuf::on_host(centres)?.into_f64()?;
        let differs = centres.is_single_precision() || centres.is_sparse();
        let saved = differs.then(|| PointsBuf::on_host(centres).map(Arc::new)).transpose()?;
        let columns = centres.columns();
        let (labels, device) = (Vec::new(), Device::Cpu);
        Ok(Self { values, saved, columns, metric, labels, inertia: 0.0, n_iter: 0, device })
    }

    /// What k-means found with those settings.
    pub fn of(settings: &KMeans, partition: &Partition) -> Self {
        let (values, columns) = (partition.centres(), partition.columns);
        let sparse =
            || PointsBuf::from_sparse(SparseRows::from_dense(values, columns, columns)).into();
        Self {
            values: values.to_vec(),
            saved: (columns > MAX_COLUMNS).then(sparse),
            columns,
            metric: settings.metric,
            labels: partition.labels().to_vec(),
            inertia: partition.inertia(),
            n_iter: partition.n_iter(),
            device: partition.device(),
        }
    }

    /// The centres, one after another.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The settings that [predict](KMeans::predict) by these centres.
    pub fn settings(&self) -> KMeans {
        KMeans::new(self.values.len() / self.columns).metric(self.metric)
    }

    pub(super) fn points(&self) -> Result<Points<'_>> {
        match &self.saved {
            Some(copy) => Ok(copy.points()),
            None => Points::new(&self.values, self.columns),
        }
    }

    pub(super) fn put<'a>(&'a self, archive: &mut Archive<'a>) {
        self.points().into_iter().for_each(|points| archive.put_points("centres", points));
        archive.put_list("labels", &self.labels);
        archive.put_text("metric", self.metric);
        archive.put_text("inertia", format!("{:?}", self.inertia));
        archive.put_text("n_iter", self.n_iter);
        archive.put_text("device", self.device);
    }

    pub(super) fn take(archive: &mut Archive) -> io::Result<Self> {
        let saved = archive.optional_points("centres")?;
        let points = saved.as_ref().and_then(Tensor::points);
        let points = points.ok_or_else(|| damaged("it has no table of centres"))?;
        let centres = Self {
            labels: archive.list("labels")?,
            inertia: archive.text("inertia")?,
            n_iter: archive.text("n_iter")?,
            device: archive.text("device")?,
            ..Self::new(points, archive.text("metric")?).map_err(io::Error::other)?
        };
        centres.check().map(|()| centres).map_err(damaged)
    }

    /// Refuses what no fit could have given.
    pub(super) fn check(&self) -> Result<()> {
        let clusters = self.points()?.rows() as i32;
        let reason = if !self.values.iter().all(|value| value.is_finite()) {
            "a centre is not finite"
        } else if !self.labels.iter().all(|label| (MISSING..clusters).contains(label)) {
            "a label has no centre"
        } else if !matches!(self.metric, Metric::Euclidean | Metric::Cosine) {
            "k-means has no such metric"
        } else {
            return Ok(());
        };
        Err(Error::shape(reason.to_owned()))
    }
}
