//! What a caller should know about a job that succeeded.

use std::fmt;

use crate::Error;

/// Something to tell the user about a result.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// [`Device::Auto`](crate::Device::Auto) chose a GPU, which could not do the job; or a GPU was
    /// named for sparse points.
    FellBackToCpu(Error),
    /// Identical rows are infinitely dense, so enough of them always make a cluster of their own.
    #[non_exhaustive]
    RepeatedRows {
        /// The number of such clusters.
        clusters: usize,
        /// The most identical rows in one of them.
        most: usize,
    },
    /// Some rows differ by too little, beside the largest value, for f64 to square the difference.
    Underflow,
    /// Under the haversine metric, a latitude lies beyond a pole.
    #[non_exhaustive]
    Latitude {
        /// The first such row.
        row: usize,
    },
    /// Some of the centres of k-means are nearest to no row.
    #[non_exhaustive]
    FewerClusters {
        /// The centres that are nearest to some row.
        found: usize,
        /// All the centres.
        asked: usize,
    },
    /// No cut of a hierarchy has the number of clusters that was asked for.
    #[non_exhaustive]
    OtherCount {
        /// The clusters of the result.
        found: usize,
        /// The number that was asked for.
        asked: usize,
    },
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FellBackToCpu(error) => write!(f, "ran on the CPU, because {error}"),
            Self::RepeatedRows { clusters, most } => {
                match clusters {
                    1 => write!(f, "{most} identical rows form a cluster of their own")?,
                    _ => write!(
                        f,
                        "identical rows, up to {most} at a time, form {clusters} clusters of their own"
                    )?,
                }
                write!(f, "; if that is not wanted, raise min_samples above {most}")
            }
            Self::Latitude { row } => write!(
                f,
                "row {row} (counting from 0) has a latitude beyond a pole; the haversine metric \
                 takes latitude first and longitude second, in radians"
            ),
            Self::FewerClusters { found, asked } => write!(
                f,
                "only {found} of the {asked} clusters have rows, as when there are fewer distinct \
                 rows than clusters"
            ),
            Self::OtherCount { found, asked } => {
                write!(f, "there are {found} clusters, not {asked}, because ")?;
                f.write_str(match found < asked {
                    true => "the hierarchy has no more; lower min_cluster_size or min_samples",
                    false => "several of them part at one distance",
                })
            }
            Self::Underflow => f.write_str(
                "some rows differ by less than 1e-300 times the largest value, so their distance \
                 may count as zero",
            ),
        }
    }
}
