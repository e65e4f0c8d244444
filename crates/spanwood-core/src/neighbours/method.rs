//! The choice between a k-d tree and brute force.

/// The points in every leaf of a k-d tree but the last, or on a GPU the last two.
///
/// The tree is complete and binary. The root is node 1 and the children of node `i` are `2i` and
/// `2i + 1`, so nodes `leaves` to `2 * leaves - 1` are the leaves, and the deepest of them hold the
/// first points. Splitting by count keeps it balanced whatever the outliers.
pub const LEAF: usize = 16;

/// How neighbours are found. Every method is exact.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Search {
    /// Whichever is expected to be faster.
    #[default]
    Auto,
    /// A k-d tree. Above 16 columns brute force is used, unless a GPU finds that the rows fill few
    /// dimensions.
    KdTree,
    /// All pairs, filtered by a matrix product.
    BruteForce,
}

/// Whether to search by a k-d tree where there can be one, given whether that is expected to be faster.
pub fn by_tree(search: Search, faster: bool) -> bool {
    search == Search::KdTree || search == Search::Auto && faster
}
