//! The options that say where a job runs, and parsers for the values of any option.

use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use spanwood::{Device, Error, KMeans, Metric, default_threads, with_threads};

/// One thread takes in the records in order, and more than this would only wait for it.
const MOST_READERS: usize = 8;

#[derive(clap::Args)]
pub struct Engine {
    /// auto, cpu, gpu, cuda[:N] or wgpu[:N]; the variable SPANWOOD_DEVICE replaces auto
    #[arg(long, value_name = "D", default_value = "auto", value_parser = named::<Device>)]
    pub device: Device,

    /// The number of CPU threads [default: one for each core, within OMP_NUM_THREADS]
    #[arg(long, value_name = "N", value_parser = at_least::<1>)]
    pub threads: Option<usize>,
}

impl Engine {
    /// Has k-means run here.
    pub fn kmeans(&self, settings: KMeans) -> KMeans {
        self.threads.into_iter().fold(settings.device(self.device), KMeans::threads)
    }

    /// Does the command's own parallel work, such as reading, on no more threads than were asked for.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> crate::Result<T> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let count = self.threads.unwrap_or_else(default_threads).min(MOST_READERS).min(cores);
        Ok(with_threads(Some(count), || Ok(work()))?)
    }
}

/// Parses a count, so that a bad one is refused before any file is read.
pub fn at_least<const LEAST: usize>(text: &str) -> Result<usize, String> {
    let count = text.trim().parse().ok().filter(|&count| count >= LEAST);
    count.ok_or_else(|| format!("it must be a whole number, {LEAST} or more"))
}

/// The metrics that neighbours are searched by.
pub const METRICS: &[&str] = &["euclidean", "cosine", "manhattan", "chebyshev", "haversine"];

/// Parses the name of one of some metrics.
pub fn metric(among: &'static [&'static str]) -> impl TypedValueParser<Value = Metric> {
    PossibleValuesParser::new(among).try_map(|name| name.parse::<Metric>())
}

/// Parses one of the library's names, and leaves it to clap to name the option.
pub fn named<T: FromStr<Err = Error>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error| match error {
        Error::Parameter { requirement, .. } => format!("it must be {requirement}"),
        other => other.to_string(),
    })
}
