//! What a saved model keeps of k-means.

use std::io;

use spanwood_core::{Error, Init, Metric, Points, Result};

use crate::archive::floats::Floats;
use crate::archive::tensor::Tensor;
use crate::archive::{Archive, damaged};
use crate::{Device, KMeans, MISSING, Partition};

/// The centres, and a record of the fit that found them.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct Centres {
    values: Floats,
    width: usize,
    pub metric: Metric,
    /// Those of the fitted rows. The command line gives a negative one to a row that it left out.
    pub labels: Vec<i32>,
    pub inertia: f64,
    pub iterations: usize,
    pub device: Device,
}

impl Centres {
    /// The result of a fit.
    pub fn new(settings: &KMeans, partition: &Partition) -> Self {
        let (clusters, metric) = settings.clusters_and_metric();
        Self {
            values: Floats::Double(partition.centres().to_vec()),
            width: partition.centres().len() / clusters.max(1),
            metric,
            labels: bytemuck::cast_slice(partition.labels()).to_vec(),
            inertia: partition.inertia(),
            iterations: partition.n_iter(),
            device: partition.device(),
        }
    }

    /// These centres, which are on the host, with no record as yet.
    pub fn at(centres: Points, metric: Metric) -> Self {
        let (values, width) = (Floats::of(centres, 0..centres.rows(), &|_| ()), centres.columns());
        let device = Device::Cpu;
        Self { values, width, metric, labels: Vec::new(), inertia: 0.0, iterations: 0, device }
    }

    /// The settings of a fit that labels rows and moves no centre.
    pub fn settings(&self) -> KMeans {
        let values = self.values.widened();
        KMeans::new(values.len() / self.width)
            .init(Init::Centres(values))
            .max_iter(0)
            .metric(self.metric)
    }

    pub(super) fn points(&self) -> Result<Points<'_>> {
        self.values.points(self.width)
    }

    pub(super) fn put<'a>(&'a self, archive: &mut Archive<'a>) {
        self.points().into_iter().for_each(|p| archive.put("centres", Tensor::of_points(p)));
        archive.put_list("labels", &self.labels);
        archive.put_text("metric", self.metric);
        archive.put_text("inertia", format!("{:?}", self.inertia));
        archive.put_text("n_iter", self.iterations);
        archive.put_text("device", self.device);
    }

    pub(super) fn take(archive: &mut Archive) -> io::Result<Self> {
        let saved = archive.optional("centres");
        let points = saved.as_ref().and_then(Tensor::points);
        let points = points.ok_or_else(|| damaged("it has no table of centres"))?;
        let centres = Self {
            labels: archive.list("labels")?,
            inertia: archive.text("inertia")?,
            iterations: archive.text("n_iter")?,
            device: archive.text("device")?,
            ..Self::at(points, archive.text("metric")?)
        };
        centres.check().map(|()| centres).map_err(damaged)
    }

    /// Refuses what no fit could have given.
    pub fn check(&self) -> Result<()> {
        let (values, clusters) = (self.values.widened(), self.points()?.rows() as i32);
        let reason = if !values.iter().all(|value| value.is_finite()) {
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
