//! The labels of rows that are in no cluster.

use spanwood_core::RowMap;

/// The label of a row that is in no cluster.
pub const NOISE: i32 = -1;
/// The label of a row that holds an infinity and no NaN. Its probability is 0.
pub const INFINITE: i32 = -2;
/// The label of a row that holds a NaN. Its probability is NaN.
pub const MISSING: i32 = -3;

/// Labels the rows that have no point. An empty row is noise.
pub(crate) fn label_left_out(RowMap { missing, infinite, empty, .. }: &RowMap, labels: &mut [i32]) {
    for (rows, label) in [(missing, MISSING), (infinite, INFINITE), (empty, NOISE)] {
        rows.iter().for_each(|&row| labels[row as usize] = label);
    }
}
