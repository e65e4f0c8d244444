//! Reasons to look at a stitching before trusting it.

use std::fmt;

use super::{Grid, StageAxes};

/// Something to tell the user about a stitching.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// Some tiles may not lie where they belong.
    Doubt(Doubt),
    /// One of the [`Placement`](super::Placement)'s own warnings.
    Placement(crate::Warning),
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Doubt(doubt) => doubt.fmt(f),
            Self::Placement(warning) => warning.fmt(f),
        }
    }
}

/// Why some tiles may not lie where they belong.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Doubt {
    /// The tiles match their neighbours better in another order than the one given.
    #[non_exhaustive]
    Order {
        /// The grid that fits.
        fits: Grid,
    },
    /// The seams do not show which way the axes of the given positions run.
    #[non_exhaustive]
    Axes {
        /// The axes that the tiles were placed by.
        assumed: StageAxes,
        /// Others that the seams allow, and that would give another mosaic.
        rival: StageAxes,
    },
    /// No overlap was given, and the seams show too little to be sure of one.
    #[non_exhaustive]
    Overlap {
        /// The overlap that the tiles were placed at, in percent.
        assumed: f64,
    },
    /// The tiles overlap by over 80%, though no overlap was given.
    DeepOverlap,
    /// Some tiles are missing, and leave holes.
    #[non_exhaustive]
    Holes {
        /// The number of them.
        tiles: usize,
        /// The name of the first.
        first: String,
    },
    /// No seam could be measured, so the tiles lie as the layout or the other wells put them.
    NothingMatched,
    /// The tiles only touch, though the layout did not say so. They lie edge to edge.
    Touching,
    /// The layout has gaps between all the tiles, so no seam could be measured.
    Apart,
    /// Some tiles match none of their neighbours, so the stage model placed them.
    #[non_exhaustive]
    Modelled {
        /// The number of them.
        tiles: usize,
        /// The name of the first.
        first: String,
    },
    /// The measured tiles form groups that no measured seam joins.
    #[non_exhaustive]
    Islands {
        /// The number of groups.
        groups: usize,
    },
    /// Some seams were contradicted by the loops around them.
    #[non_exhaustive]
    Contradicted {
        /// The number of them.
        seams: usize,
        /// The names of the first one's tiles.
        first: [String; 2],
    },
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Order { fits } => write!(
                f,
                "the tiles do not seem to be in the order given; they fit the grid {fits}"
            ),
            Self::Axes { assumed, rival } => write!(
                f,
                "the stage's axes are ambiguous, since the seams show too little of the sample: \
                 the tiles were placed as if {assumed}, but it may be that {rival}; measure on a \
                 channel with more detail, or give a grid with its origin and overlap"
            ),
            Self::Overlap { assumed } => write!(
                f,
                "the overlap is ambiguous, since too little of the sample matches: \
                 {assumed:.0}% was assumed; check the layout and give the overlap, or measure on a \
                 channel with more detail"
            ),
            Self::DeepOverlap => f.write_str(
                "the tiles overlap by over 80%, so what matched may be a scale bar or the camera's \
                 own marks; check the order and the origin, or give the overlap",
            ),
            Self::Holes { tiles: 1, first } => write!(f, "{first} is missing, and leaves a hole"),
            Self::Holes { tiles, first } => {
                write!(f, "{tiles} tiles are missing, and leave holes; the first is {first}")
            }
            Self::NothingMatched => f.write_str(
                "no tile matches a neighbour, so every position is an estimate; check the layout, \
                 and that the tiles overlap and show some detail",
            ),
            Self::Touching => {
                f.write_str("the tiles touch but do not overlap, so they were put edge to edge")
            }
            Self::Apart => f.write_str(
                "no two tiles overlap or touch, so they lie where the layout has them; if they \
                 should, check that the positions are in pixels, or the pixel size",
            ),
            Self::Modelled { tiles: 1, first } => {
                write!(f, "{first} matches no neighbour, so the stage model placed it")
            }
            Self::Modelled { tiles, first } => write!(
                f,
                "{tiles} tiles match no neighbour, so the stage model placed them; the first is \
                 {first}"
            ),
            Self::Islands { groups } => write!(
                f,
                "the measured tiles form {groups} groups with no match between them, so the stage \
                 model placed each against the others"
            ),
            Self::Contradicted { seams: 1, first: [a, b] } => {
                write!(f, "the seam between {a} and {b} disagrees with the others, and was dropped")
            }
            Self::Contradicted { seams, first: [a, b] } => write!(
                f,
                "{seams} seams disagree with the others, and were dropped; the first is between \
                 {a} and {b}"
            ),
        }
    }
}
