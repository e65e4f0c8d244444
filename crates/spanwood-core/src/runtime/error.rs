//! Everything that can go wrong.

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job did not finish.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter is outside its range.
    #[error("{name} is {value}, but it must be {requirement}")]
    #[non_exhaustive]
    Parameter {
        /// The parameter's name.
        name: &'static str,
        /// What was given.
        value: String,
        /// What is allowed.
        requirement: String,
    },
    /// The values do not form a table or a graph that can be used.
    #[error("{reason}")]
    #[non_exhaustive]
    Shape {
        /// What does not fit.
        reason: String,
    },
    /// There are fewer usable rows than a neighbourhood needs.
    #[error(
        "min_samples is {min_samples} but there {}; lower it (it defaults to min_cluster_size) \
         or give more data",
        usable_rows(*rows, *skipped)
    )]
    #[non_exhaustive]
    TooFewRows {
        /// The size of a neighbourhood.
        min_samples: usize,
        /// The rows whose values are all finite.
        rows: usize,
        /// The other rows.
        skipped: usize,
    },
    /// A row has no direction, so its cosine distance is undefined.
    #[error(
        "row {row} (counting from 0) is all zeros, so its cosine distance is undefined; \
         remove it or use the euclidean metric"
    )]
    #[non_exhaustive]
    ZeroVector {
        /// The first such row.
        row: usize,
    },
    /// A row holds NaN or infinity, and the job cannot set it aside.
    #[error("row {row} (counting from 0) holds NaN or infinity; remove it or fill it in")]
    #[non_exhaustive]
    NotFinite {
        /// The first such row.
        row: usize,
    },
    /// A value is so far beyond the others that f64 cannot square both it and their differences.
    #[error(
        "row {row} (counting from 0) holds a value over 1e300 times the distances between the \
         other rows; if it stands for a missing value, leave the row out"
    )]
    #[non_exhaustive]
    HugeValue {
        /// The row with the largest value.
        row: usize,
    },
    /// A row of a sparse matrix of distances has too few of them for a core distance.
    #[error(
        "row {row} (counting from 0) has distances to {neighbours} other rows, but min_samples is \
         {min_samples}, which needs {}; lower it or give more distances",
        min_samples.saturating_sub(1)
    )]
    #[non_exhaustive]
    TooFewNeighbours {
        /// The first such row.
        row: usize,
        /// The other rows that it has a distance to.
        neighbours: usize,
        /// The size of a neighbourhood.
        min_samples: usize,
    },
    /// A sparse matrix of distances does not connect all its rows.
    #[error(
        "the distances form a disconnected graph of {components} components; give distances that \
         join them, or cluster each by itself"
    )]
    #[non_exhaustive]
    Disconnected {
        /// The number of its connected parts.
        components: usize,
    },
    /// A tile cannot be read, or is unlike the others.
    #[error("{name}: {reason}")]
    #[non_exhaustive]
    Tile {
        /// The tile's index.
        tile: usize,
        /// What its source calls it.
        name: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The device that was asked for is absent, or cannot run this job.
    #[error("device {device} cannot be used: {reason}")]
    #[non_exhaustive]
    DeviceUnavailable {
        /// The device's name.
        device: String,
        /// What it lacks.
        reason: String,
    },
    /// The device broke down during the job.
    #[error("device {device} failed: {reason}")]
    #[non_exhaustive]
    DeviceFailed {
        /// The device's name.
        device: String,
        /// What its driver reported.
        reason: String,
    },
    /// The host has too little memory left.
    #[error(
        "out of memory: {purpose} would take another {} MiB, and the system can give {} MiB",
        needed.div_ceil(1 << 20),
        available >> 20
    )]
    #[non_exhaustive]
    OutOfMemory {
        /// What the memory was for.
        purpose: String,
        /// The bytes that it takes, by an estimate.
        needed: usize,
        /// The bytes that could be had.
        available: usize,
    },
    /// The caller asked to stop.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// Makes an [`Error::Parameter`].
    pub fn parameter(name: &'static str, value: impl ToString, requirement: impl ToString) -> Self {
        Self::Parameter { name, value: value.to_string(), requirement: requirement.to_string() }
    }

    /// Makes an [`Error::Shape`].
    pub fn shape(reason: String) -> Self {
        Self::Shape { reason }
    }

    /// Refuses a parameter that is below its bound, or NaN.
    ///
    /// # Errors
    /// [`Error::Parameter`] unless `value` is at least `least`.
    pub fn unless_at_least<V: PartialOrd + ToString>(
        name: &'static str,
        value: V,
        least: V,
    ) -> Result<()> {
        match value >= least {
            true => Ok(()),
            false => Err(Self::parameter(name, value, format!("at least {}", least.to_string()))),
        }
    }

    /// Makes an [`Error::TooFewNeighbours`].
    pub fn too_few_neighbours(row: usize, neighbours: usize, min_samples: usize) -> Self {
        Self::TooFewNeighbours { row, neighbours, min_samples }
    }

    /// Makes an [`Error::Disconnected`].
    pub fn disconnected(components: usize) -> Self {
        Self::Disconnected { components }
    }

    /// Makes an [`Error::ZeroVector`].
    pub fn zero_vector(row: usize) -> Self {
        Self::ZeroVector { row }
    }

    /// Makes an [`Error::NotFinite`].
    pub fn not_finite(row: usize) -> Self {
        Self::NotFinite { row }
    }

    /// Makes an [`Error::HugeValue`].
    pub fn huge_value(row: usize) -> Self {
        Self::HugeValue { row }
    }

    /// Makes an [`Error::TooFewRows`].
    pub fn too_few_rows(min_samples: usize, rows: usize, skipped: usize) -> Self {
        Self::TooFewRows { min_samples, rows, skipped }
    }

    /// Makes an [`Error::Tile`].
    pub fn tile(tile: usize, name: String, reason: impl ToString) -> Self {
        Self::Tile { tile, name, reason: reason.to_string() }
    }

    /// Makes an [`Error::DeviceUnavailable`].
    pub fn unavailable(device: impl ToString, reason: impl ToString) -> Self {
        Self::DeviceUnavailable { device: device.to_string(), reason: reason.to_string() }
    }

    /// Makes an [`Error::DeviceFailed`].
    pub fn failed(device: impl ToString, reason: impl ToString) -> Self {
        Self::DeviceFailed { device: device.to_string(), reason: reason.to_string() }
    }
}

/// Refuses a `min_samples` above the total weight of the usable rows.
pub fn check_total_weight(min_samples: usize, total: u32) -> Result<()> {
    if min_samples <= total as usize {
        return Ok(());
    }
    let limit = format!("at most {total}, the total sample_weight of the finite rows");
    Err(Error::parameter("min_samples", min_samples, limit))
}

fn usable_rows(rows: usize, skipped: usize) -> String {
    let count = match rows {
        1 => "is only 1 row".to_owned(),
        _ => format!("are only {rows} rows"),
    };
    match skipped {
        0 => count,
        _ => format!("{count} without NaN or infinity, out of {}", rows.saturating_add(skipped)),
    }
}
