//! Which way a stage's axes run in the images.

use std::fmt;

/// How given positions map to the images' x, which runs right, and y, which runs down.
///
/// That depends on how the camera is mounted, which files do not record.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StageAxes {
    /// Whether the stage's x runs along the images' y, and its y along their x.
    pub swapped: bool,
    /// Whether the stage's x, and its y, run against the images' axis.
    pub reversed: [bool; 2],
}

impl StageAxes {
    /// All eight, with the likelier first.
    pub(super) fn all() -> [Self; 8] {
        std::array::from_fn(|at| Self { swapped: at & 4 > 0, reversed: [at & 2 > 0, at & 1 > 0] })
    }

    /// A position of the stage, in the images' axes.
    pub(super) fn apply(self, position: [f64; 2]) -> [f64; 2] {
        let [x, y] = [0, 1].map(|k| if self.reversed[k] { -position[k] } else { position[k] });
        if self.swapped { [y, x] } else { [x, y] }
    }
}

impl fmt::Display for StageAxes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y] = [0, 1].map(|k| {
            [["right", "left"], ["down", "up"]][k ^ usize::from(self.swapped)]
                [usize::from(self.reversed[k])]
        });
        write!(f, "x runs {x} and y runs {y}")
    }
}
