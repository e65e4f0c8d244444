//! The labels of rows that are in no cluster.

/// The label of a row that is in no cluster.
pub const NOISE: i32 = -1;
/// The label of a row that holds an infinity and no NaN. Its probability is 0.
pub const INFINITE: i32 = -2;
/// The label of a row that holds a NaN. Its probability is NaN.
pub const MISSING: i32 = -3;
