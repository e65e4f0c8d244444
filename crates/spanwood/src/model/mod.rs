//! Saved models. `docs/models.md` describes the format.
//!
//! A model of HDBSCAN is its settings and its spanning tree, and loading runs the hierarchy stages
//! again. So checking that the edges are a sorted spanning tree is all it takes for no file to
//! cause a panic, and the condensed tree can change its form between releases.

mod centres;
mod columns;

use std::io::{self, Read, Write};

use crate::archive::points::SPARSE_VERSION;
use crate::archive::tensor::Tensor;
use crate::archive::{Archive, damaged, require};
pub use centres::SavedCentres;
pub use columns::{CategoricalColumn, ColumnRule, Columns};
use spanwood_core::{Error, Metric, Points, Result};

use crate::{
    Clustering, DbscanClustering, Device, FittedMap, KMeans, Partition, PointsBuf, Predictor,
    TopicClustering,
};

/// A fit with all that it needs to label new rows, in the file format that Python and the command
/// line share. A file that one release writes opens in every later one, and holds no code.
///
/// ```
/// use spanwood::{Hdbscan, Model, NOISE, Points};
///
/// let points = Points::new(&[0.0, 1.0, 2.0, 10.0, 11.0, 12.0], 1)?;
/// let clustering = Hdbscan::new().min_cluster_size(3).fit(points)?;
/// let mut file = Vec::new();
/// Model::hdbscan(clustering, Some(points))?.write(&mut file)?;
///
/// let model = Model::read(&file[..])?;
/// assert_eq!(model.predict(Points::new(&[11.5, 0.5, 90.0], 1)?)?, [1, 0, NOISE]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Model<'a> {
    fit: Fit<'a>,
    columns: Columns,
    /// The parameters of the Python estimator that saved it, as JSON. Only Python reads them.
    pub python_parameters: Option<String>,
}

enum Fit<'a> {
    Hdbscan(Box<Clustering>, Option<Tensor<'a>>),
    Dbscan(Box<DbscanClustering>, Option<Tensor<'a>>),
    KMeans(SavedCentres),
    Map(Box<FittedMap>, Tensor<'a>),
    Topics(Box<TopicClustering>, Tensor<'a>),
}

impl<'a> Model<'a> {
    /// A clustering and the points that were fitted. Precomputed distances need none.
    ///
    /// # Errors
    /// If the points are needed and absent, or have another number of rows.
    pub fn hdbscan(clustering: Clustering, points: Option<Points<'a>>) -> Result<Self> {
        clustering.check_fitted(points)?;
        Ok(Self::of(Fit::Hdbscan(clustering.into(), points.map(Tensor::fetch).transpose()?)))
    }

    /// As [`hdbscan`](Self::hdbscan), for DBSCAN.
    ///
    /// # Errors
    /// As that method.
    pub fn dbscan(clustering: DbscanClustering, points: Option<Points<'a>>) -> Result<Self> {
        clustering.check_fitted(points)?;
        Ok(Self::of(Fit::Dbscan(clustering.into(), points.map(Tensor::fetch).transpose()?)))
    }

    /// Topics, and the points that were fitted.
    ///
    /// # Errors
    /// If the points have another number of rows.
    pub fn topics(topics: TopicClustering, points: Points<'a>) -> Result<Self> {
        topics.expect_rows(points)?;
        Ok(Self::of(Fit::Topics(topics.into(), Tensor::fetch(points)?)))
    }

    /// A map, and the points that were fitted. It has no labels and no clusters.
    ///
    /// # Errors
    /// If the points have another number of rows.
    pub fn map(map: FittedMap, points: Points<'a>) -> Result<Self> {
        map.expect_rows(points)?;
        Ok(Self::of(Fit::Map(map.into(), Tensor::fetch(points)?)))
    }

    /// What k-means found with those settings.
    pub fn kmeans(settings: &KMeans, partition: &Partition) -> Self {
        Self::of(Fit::KMeans(SavedCentres::of(settings, partition)))
    }

    /// A model of k-means with these centres.
    ///
    /// # Errors
    /// If a centre is not finite, a label has no centre, or k-means has no such metric.
    pub fn from_centres(centres: SavedCentres) -> Result<Self> {
        centres.check().map(|()| Self::of(Fit::KMeans(centres)))
    }

    /// The model, with a record of how its points were made from a table.
    ///
    /// # Errors
    /// If a list has not one entry for each column, or a rule is out of range.
    pub fn with_columns(self, columns: Columns) -> Result<Self> {
        columns.check(self.width()).map(|()| Self { columns, ..self })
    }

    /// The names of the columns, and how they were filled and scaled, as far as that is known.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    fn of(fit: Fit<'a>) -> Self {
        Self { fit, columns: Columns::default(), python_parameters: None }
    }

    /// The result, if the model is of HDBSCAN.
    pub fn clustering(&self) -> Option<&Clustering> {
        match &self.fit {
            Fit::Hdbscan(clustering, _) => Some(clustering),
            _ => None,
        }
    }

    /// The result, if the model is of DBSCAN.
    pub fn dbscan_clustering(&self) -> Option<&DbscanClustering> {
        match &self.fit {
            Fit::Dbscan(clustering, _) => Some(clustering),
            _ => None,
        }
    }

    /// The result, if the model is of topics.
    pub fn topic_clustering(&self) -> Option<&TopicClustering> {
        match &self.fit {
            Fit::Topics(topics, _) => Some(topics),
            _ => None,
        }
    }

    /// The result, if the model is a map.
    pub fn fitted_map(&self) -> Option<&FittedMap> {
        match &self.fit {
            Fit::Map(map, _) => Some(map),
            _ => None,
        }
    }

    /// The fitted rows, or the centres of k-means, after any scaling.
    pub fn points(&self) -> Option<Points<'_>> {
        match &self.fit {
            Fit::Hdbscan(_, points) | Fit::Dbscan(_, points) => points.as_ref()?.points(),
            Fit::KMeans(centres) => centres.points().ok(),
            Fit::Map(_, points) | Fit::Topics(_, points) => points.points(),
        }
    }

    /// The centres, if the model is of k-means.
    pub fn centres(&self) -> Option<&SavedCentres> {
        match &self.fit {
            Fit::KMeans(centres) => Some(centres),
            _ => None,
        }
    }

    /// The distance between points.
    pub fn metric(&self) -> Metric {
        match &self.fit {
            Fit::Hdbscan(clustering, _) => clustering.metric(),
            Fit::Dbscan(clustering, _) => clustering.metric(),
            Fit::KMeans(centres) => centres.metric,
            Fit::Map(map, _) => map.metric(),
            Fit::Topics(topics, _) => topics.metric(),
        }
    }

    /// The labels of the fitted rows.
    pub fn labels(&self) -> &[i32] {
        match &self.fit {
            Fit::Hdbscan(clustering, _) => clustering.labels(),
            Fit::Dbscan(clustering, _) => clustering.labels(),
            Fit::KMeans(centres) => &centres.labels,
            Fit::Map(..) => &[],
            Fit::Topics(topics, _) => topics.labels(),
        }
    }

    /// The number of clusters.
    pub fn n_clusters(&self) -> usize {
        match &self.fit {
            Fit::Hdbscan(clustering, _) => clustering.n_clusters(),
            Fit::KMeans(_) => self.points().map_or(0, |centres| centres.rows()),
            Fit::Dbscan(clustering, _) => clustering.n_clusters(),
            Fit::Map(..) => 0,
            Fit::Topics(topics, _) => topics.n_clusters(),
        }
    }

    /// The number of columns that new rows must have.
    pub fn width(&self) -> usize {
        self.points().map_or(self.labels().len(), |points| points.columns())
    }

    /// The label of each new row. If the command line filled or scaled the fitted rows, the same is
    /// done to these first.
    ///
    /// Each call indexes the fitted rows again. For many, keep a [`Clustering::predictor`].
    ///
    /// # Errors
    /// If the points have other columns, for k-means a row is not finite, or the model is a map.
    pub fn predict(&self, points: Points) -> Result<Vec<i32>> {
        let (given, width) = (points.columns(), self.width());
        if given != width {
            let reason = format!("the points have {given} columns, but {width} were fitted");
            return Err(Error::shape(reason));
        }
        let prepared =
            (!self.columns.rules.is_empty()).then(|| self.columns.prepared(points)).transpose()?;
        let points = prepared.as_ref().map_or(points, PointsBuf::points);
        Ok(match &self.fit {
            Fit::Hdbscan(..) => self.predictor()?.predict(points)?.labels().to_vec(),
            Fit::Dbscan(clustering, _) => {
                self.check_metric()?;
                let silent = |_| std::ops::ControlFlow::Continue(());
                clustering.predict_with(self.points(), points, Device::Auto, None, silent)?.labels
            }
            Fit::Map(..) => {
                return Err(Error::shape("the model is a map, which has no labels".to_owned()));
            }
            Fit::Topics(topics, fitted) => {
                let fitted = fitted.points().expect("a model's points are a table");
                topics.predictor(fitted)?.predict(points)?.labels().to_vec()
            }
            Fit::KMeans(centres) => {
                centres
                    .settings()
                    .distances(false)
                    .predict(centres.values(), points)?
                    .into_parts()
                    .1
            }
        })
    }

    /// The predictor of an HDBSCAN model, which takes [prepared](Columns::prepared) rows.
    ///
    /// # Errors
    /// If the model is of another kind, or has a metric that only Python can measure.
    pub fn predictor(&self) -> Result<Predictor> {
        self.check_metric()?;
        let clustering = self
            .clustering()
            .ok_or_else(|| Error::shape("the model is not of HDBSCAN".to_owned()))?;
        self.points().map_or_else(
            || clustering.precomputed_predictor(),
            |points| clustering.predictor(points),
        )
    }

    /// Checks that the distances from new rows can be found here.
    ///
    /// # Errors
    /// If the model has a metric that only Python can measure.
    pub fn check_metric(&self) -> Result<()> {
        match (self.metric(), self.points()) {
            (Metric::Precomputed, Some(_)) => {
                Err(Error::shape("the model has a metric that only Python can measure".to_owned()))
            }
            _ => Ok(()),
        }
    }

    /// Writes the model as a safetensors file.
    ///
    /// # Errors
    /// Those of `out`.
    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        // The earliest that has its kind, so that earlier releases open what they can.
        let version = match self.fit {
            _ if self.points().is_some_and(|points| points.is_sparse()) => SPARSE_VERSION,
            Fit::Hdbscan(..) | Fit::KMeans(_) => 1,
            Fit::Dbscan(..) | Fit::Topics(..) => 2,
            Fit::Map(..) => 4,
        };
        self.archive().write(self.columns.version().max(version), &mut out)
    }

    fn archive(&self) -> Archive<'_> {
        let mut archive = Archive::default();
        match &self.fit {
            Fit::Hdbscan(clustering, _) => {
                archive.put_text("model", "hdbscan");
                clustering.put(&mut archive);
            }
            Fit::KMeans(centres) => {
                archive.put_text("model", "kmeans");
                centres.put(&mut archive);
            }
            Fit::Dbscan(clustering, _) => {
                archive.put_text("model", "dbscan");
                clustering.put(&mut archive);
            }
            Fit::Map(map, _) => {
                archive.put_text("model", "map");
                map.put(&mut archive);
            }
            Fit::Topics(topics, _) => {
                archive.put_text("model", "topics");
                topics.put(&mut archive);
            }
        }
        if let (Some(points), None) = (self.points(), self.centres()) {
            archive.put_points("points", points);
        }
        self.columns.put(&mut archive);
        self.python_parameters.iter().for_each(|parameters| archive.put_text("python", parameters));
        archive
    }

    /// Reads a model that was written here, in Python or by the command line.
    ///
    /// # Errors
    /// Those of `input`, and [`InvalidData`](io::ErrorKind::InvalidData) if the file is no model,
    /// is damaged, or has a later version of the format.
    pub fn read(mut input: impl Read) -> io::Result<Self> {
        Self::take(Archive::read(&mut input)?)
    }

    fn take(mut archive: Archive<'a>) -> io::Result<Self> {
        let saved = archive.optional_points("points")?;
        let points = saved.as_ref().and_then(Tensor::points);
        let mut model = Self::of(match archive.text::<String>("model")?.as_str() {
            "hdbscan" => {
                let clustering = Clustering::take(&mut archive)?;
                clustering.check_fitted(points).map_err(damaged)?;
                Fit::Hdbscan(clustering.into(), saved)
            }
            "dbscan" => {
                let clustering = DbscanClustering::take(&mut archive)?;
                clustering.check_fitted(points).map_err(damaged)?;
                Fit::Dbscan(clustering.into(), saved)
            }
            "kmeans" => {
                require(saved.is_none(), "k-means keeps no points")?;
                Fit::KMeans(SavedCentres::take(&mut archive)?)
            }
            "map" => {
                let map = FittedMap::take(&mut archive)?;
                points.map_or(Ok(()), |points| map.expect_rows(points)).map_err(damaged)?;
                Fit::Map(map.into(), saved.ok_or_else(|| damaged("it has no points"))?)
            }
            "topics" => {
                let topics = TopicClustering::take(&mut archive)?;
                points.map_or(Ok(()), |points| topics.expect_rows(points)).map_err(damaged)?;
                Fit::Topics(topics.into(), saved.ok_or_else(|| damaged("it has no points"))?)
            }
            _ => return Err(damaged("it is of no kind that Spanwood has")),
        });
        model = model.with_columns(Columns::take(&mut archive)?).map_err(damaged)?;
        model.python_parameters = archive.optional_text("python")?;
        archive.finish().map(|()| model)
    }
}

impl std::fmt::Debug for Model<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Model").field("points", &self.points()).finish_non_exhaustive()
    }
}
