//! Which part of the plane a plot shows, and at what scale.

use super::evenly;

/// The plot area's greatest and least size, in pixels.
const LARGEST: [f64; 2] = [1200.0, 1000.0];
const SMALLEST: [f64; 2] = [700.0, 400.0];

/// The share of the plot area that the points span.
const FILL: f64 = 0.94;

/// Points that spread this many times further along one axis would look like a line.
const FLAT: f64 = 20.0;

/// The least and the greatest coordinate on each axis.
#[derive(Clone, Copy)]
struct Bounds([[f64; 2]; 2]);

impl Bounds {
    fn including(self, points: impl Iterator<Item = [f64; 2]>) -> Self {
        points.fold(self, |Self(ranges), point| {
            Self([0, 1].map(|at| [ranges[at][0].min(point[at]), ranges[at][1].max(point[at])]))
        })
    }

    /// Halved first, so that nothing overflows.
    fn half_sides(self) -> [f64; 2] {
        self.0.map(|[low, high]| high / 2.0 - low / 2.0)
    }
}

/// A window on the plane, with one scale for both axes unless that would flatten the points.
pub struct View {
    /// The plot area, in pixels.
    pub size: [f32; 2],
    centre: [f64; 2],
    units_per_pixel: [f64; 2],
    has_height: bool,
    /// Whether the axes have different scales.
    pub is_stretched: bool,
    is_map: bool,
}

impl View {
    /// A view of every cluster, and of all the noise but the strays that would dwarf the rest.
    pub fn around(points: impl Iterator<Item = ([f64; 2], i32)> + Clone, has_height: bool) -> Self {
        let positions = points.clone().map(|(point, _)| point);
        let bulk = Bounds([0, 1].map(|at| middle(positions.clone().map(|p| p[at]).collect())))
            .including(points.filter(|&(_, label)| label >= 0).map(|(point, _)| point));
        let [across, up] = bulk.half_sides();
        let is_flat = across.min(up) > 0.0 && across.max(up) > FLAT * across.min(up);
        let per_axis = |sizes: [f64; 2]| if is_flat { sizes } else { [sizes[0].max(sizes[1]); 2] };
        let reaches = per_axis([2.0 * across, 2.0 * up]);
        let is_near = |point: &[f64; 2]| {
            point.iter().zip(bulk.0).zip(reaches).all(|((value, [low, high]), reach)| {
                reach == 0.0 || (low - reach..=high + reach).contains(value)
            })
        };
        let bounds = bulk.including(positions.filter(is_near));

        let half = bounds.half_sides();
        let needed = [0, 1].map(|at| half[at] / (FILL * LARGEST[at] / 2.0));
        let units_per_pixel = per_axis(needed).map(|units| if units > 0.0 { units } else { 0.01 });
        let side =
            |at: usize| (half[at] / units_per_pixel[at] * 2.0 / FILL).max(SMALLEST[at]).round();
        Self {
            size: [side(0) as f32, side(1) as f32],
            centre: bounds.0.map(|[low, high]| low / 2.0 + high / 2.0),
            units_per_pixel,
            has_height,
            is_stretched: units_per_pixel[0] != units_per_pixel[1],
            is_map: false,
        }
    }

    /// The same for longitudes and latitudes, in the equirectangular projection that is true to
    /// scale at their middle latitude.
    pub fn of_map(places: impl Iterator<Item = ([f64; 2], i32)> + Clone) -> Self {
        let [south, north] = middle(places.clone().map(|(place, _)| place[1]).collect());
        let parallel = south.midpoint(north).to_radians().cos().max(0.1);
        let mut view = Self::around(places.map(|([x, y], label)| ([x * parallel, y], label)), true);
        view.centre[0] /= parallel;
        view.units_per_pixel[0] /= parallel;
        Self { is_map: true, ..view }
    }

    /// The pixel of the plot area that shows a point, if any does.
    /// On a line, `index` gives the point a height.
    pub fn locate(&self, point: [f64; 2], index: usize) -> Option<[f32; 2]> {
        let y = if self.has_height {
            self.pixel(1, point[1])
        } else {
            self.size[1] * (0.1 + 0.8 * evenly(index) as f32)
        };
        let at = [self.pixel(0, point[0]), y];
        (0..2).all(|axis| (0.0..=self.size[axis]).contains(&at[axis])).then_some(at)
    }

    fn pixel(&self, axis: usize, value: f64) -> f32 {
        let offset = ((value - self.centre[axis]) / self.units_per_pixel[axis]) as f32;
        self.size[axis] / 2.0 + if axis == 0 { offset } else { -offset }
    }

    /// Round values along an axis, as whole pixels and text.
    pub fn ticks(&self, axis: usize) -> Vec<(f32, String)> {
        let least = 130.0 * self.units_per_pixel[axis];
        let decade = 10f64.powf(least.log10().floor());
        let steps = [1.0, 2.0, 5.0].map(|multiple| multiple * decade);
        let step = steps.into_iter().find(|&step| step >= least).unwrap_or(10.0 * decade);
        let last_digit = (step * 1.01).log10().floor();
        let text = |value: f64| {
            if value != 0.0 && last_digit.abs() > 6.0 {
                let digits = (value.abs().log10().floor() - last_digit) as usize;
                format!("{value:.digits$e}")
            } else {
                format!(
                    "{value:.digits$}",
                    digits = if value == 0.0 { 0 } else { -last_digit as usize }
                )
            }
        };
        let text = |value: f64| {
            if !self.is_map {
                return text(value);
            }
            let angle = value - 360.0 * (value / 360.0).round();
            let side = [["W", "E"], ["S", "N"]][axis][usize::from(angle > 0.0)];
            format!("{}°{}", text(angle.abs()), if angle % 180.0 == 0.0 { "" } else { side })
        };
        let middle = (self.centre[axis] / step).round();
        let values = (-6..=6).map(|offset| (middle + f64::from(offset)) * step);
        values
            .filter(|value| !self.is_map || axis == 0 || value.abs() <= 90.0)
            .map(|value| (self.pixel(axis, value).round(), text(value)))
            .filter(|(pixel, _)| (0.0..=self.size[axis]).contains(pixel))
            .collect()
    }
}

/// The range of the values without the lowest and the highest hundredth.
fn middle(mut values: Vec<f64>) -> [f64; 2] {
    let Some(last) = values.len().checked_sub(1) else {
        return [0.0; 2];
    };
    let tail = last.div_ceil(100).min(last / 4);
    [tail, last - tail].map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1)
}
