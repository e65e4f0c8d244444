//! HDBSCAN's options, and the library's messages in their spelling.

use spanwood::{Clustering, Error, Hdbscan, Metric, Selection, Warning};

use crate::Result;
use crate::distance::Distance;
use crate::engine::{Engine, METRICS, at_least, metric, named};
use crate::report::counted;
use crate::table::Data;
use crate::terminal::{self, Bar};

const SELECTION: &str = "Choosing clusters";

#[derive(clap::Args)]
pub struct Parameters {
    /// The fewest points that make a cluster; several values print a comparison
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = at_least::<2>)]
    #[arg(default_value = "5")]
    min_cluster_size: Vec<usize>,

    /// How many neighbours, the point included, measure its density; more gives more noise;
    /// several values print a comparison [default: --min-cluster-size]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = at_least::<1>)]
    min_samples: Vec<usize>,

    /// The distance between rows; haversine takes latitude and longitude, in degrees or radians,
    /// and distances such as 100km or 250m
    #[arg(long, value_name = "NAME", default_value = "euclidean", ignore_case = true)]
    #[arg(value_parser = metric(METRICS))]
    pub metric: Metric,

    /// Divide distances between points by this before comparing them with core distances
    #[arg(long, value_name = "X", default_value_t = 1.0)]
    alpha: f64,

    #[command(flatten)]
    pub engine: Engine,

    /// eom takes the clusters that last longest, and leaf the finest
    #[arg(long, value_name = "eom|leaf", default_value = "eom", help_heading = SELECTION)]
    #[arg(value_parser = named::<Selection>)]
    pub cluster_selection_method: Selection,

    /// Merge clusters that part at a smaller distance than this
    #[arg(long, value_name = "X", default_value = "0", help_heading = SELECTION)]
    pub cluster_selection_epsilon: Distance,

    /// Make eom split clusters that are born at a greater distance than this
    #[arg(long, value_name = "X", help_heading = SELECTION)]
    cluster_selection_epsilon_max: Option<Distance>,

    /// Merge a branch into its parent unless its density, 1 over a distance, rises by this much
    #[arg(long, value_name = "X", default_value_t = 0.0, help_heading = SELECTION)]
    cluster_selection_persistence: f64,

    /// Make eom split clusters of more points than this
    #[arg(long, value_name = "N", help_heading = SELECTION)]
    max_cluster_size: Option<usize>,

    /// Allow the answer that all the data is one cluster
    #[arg(long, help_heading = SELECTION)]
    pub allow_single_cluster: bool,

    /// Cut the hierarchy at one distance, as DBSCAN does, instead of choosing clusters
    #[arg(long, value_name = "DISTANCE", help_heading = SELECTION, value_parser = Distance::non_negative)]
    #[arg(conflicts_with_all = [
        "cluster_selection_method", "cluster_selection_epsilon", "cluster_selection_epsilon_max",
        "cluster_selection_persistence", "max_cluster_size", "allow_single_cluster", "clusters",
        "centroids", "medoids", "plot_tree", "save", "assign_noise",
    ])]
    pub dbscan_cut: Option<Distance>,
}

impl Parameters {
    /// Each pair of a minimum cluster size and `min_samples` that was asked for, once. They ascend
    /// by the second, so that those which share a tree are together.
    pub fn grid(&self) -> Vec<(usize, usize)> {
        let mut grid = Vec::new();
        for size in &self.min_cluster_size {
            let all = if self.min_samples.is_empty() { &[*size][..] } else { &self.min_samples };
            grid.extend(all.iter().map(|&samples| (*size, samples)));
        }
        grid.sort_unstable_by_key(|&(size, samples)| (samples, size));
        grid.dedup();
        grid
    }

    pub fn settings(&self, (size, samples): (usize, usize)) -> Hdbscan {
        let settings = Hdbscan::new()
            .min_cluster_size(size)
            .min_samples(samples)
            .metric(self.metric)
            .alpha(self.alpha)
            .cluster_selection_method(self.cluster_selection_method)
            .cluster_selection_epsilon(self.cluster_selection_epsilon.value)
            .cluster_selection_epsilon_max(
                self.cluster_selection_epsilon_max.map_or(f64::INFINITY, |most| most.value),
            )
            .cluster_selection_persistence(self.cluster_selection_persistence)
            .max_cluster_size(self.max_cluster_size.unwrap_or(usize::MAX))
            .allow_single_cluster(self.allow_single_cluster)
            .device(self.engine.device);
        self.engine.threads.into_iter().fold(settings, Hdbscan::threads)
    }

    pub fn validate(&self) -> Result<()> {
        self.engine.device.check()?;
        for (distance, option) in [
            (Some(self.cluster_selection_epsilon), "--cluster-selection-epsilon"),
            (self.cluster_selection_epsilon_max, "--cluster-selection-epsilon-max"),
            (self.dbscan_cut, "--dbscan-cut"),
        ] {
            Distance::check(distance, option, self.metric)?;
        }
        self.settings(self.grid()[0]).validate().map_err(|error| match error {
            Error::Parameter { name, value, requirement, .. } => {
                let option = name.replace('_', "-");
                format!("--{option} is {value}, but it must be {requirement}").into()
            }
            other => other.into(),
        })
    }

    pub fn fit(&self, pair: (usize, usize), data: &Data) -> Result<Clustering> {
        let (settings, points) = (self.settings(pair), data.points()?);
        let fitted = Bar::during("starting", |bar| settings.fit_with(points, bar.observer()));
        fitted.map_err(|error| match error {
            Error::TooFewRows { min_samples, rows, .. } => {
                let follows = if self.min_samples.is_empty() { ", like --min-cluster-size," } else { "" };
                let remedy = match data.gaps() {
                    Some(gaps) => format!("lower it, or see to the gaps ({gaps}) with --exclude or --missing"),
                    None => "lower it or give more data".to_owned(),
                };
                let rows = counted(rows, "row");
                format!("--min-samples{follows} is {min_samples} but only {rows} can be clustered; {remedy}").into()
            }
            other => data.locate(other, |row| row),
        })
    }

    /// Each row's label: of the cut if there is one, and otherwise of the chosen clusters.
    pub fn labels(&self, clustering: &Clustering, min_cluster_size: usize) -> Result<Vec<i32>> {
        Ok(match self.dbscan_cut {
            None => clustering.labels().to_vec(),
            Some(cut) => clustering.dbscan(cut.value, min_cluster_size)?,
        })
    }

    /// Prints the warnings of a fit that are not among those `said`.
    pub fn warn(&self, clustering: &Clustering, said: &mut Vec<String>) {
        // A cut discards the selection, and with it the clusters that repeated rows made.
        let applies = |warning: &&Warning| {
            self.dbscan_cut.is_none() || !matches!(warning, Warning::RepeatedRows { .. })
        };
        let warnings = clustering.warnings().iter().filter(applies);
        let texts =
            warnings.map(|warning| warning.to_string().replace("min_samples", "--min-samples"));
        let new: Vec<String> = texts.filter(|text| !said.contains(text)).collect();
        terminal::warn(&new);
        said.extend(new);
    }
}
