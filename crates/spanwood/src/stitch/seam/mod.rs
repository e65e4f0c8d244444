//! Measuring one seam: where a tile lies against its neighbour.
//!
//! Phase correlation of binned bands proposes shifts, correlation picks one and says whether chance
//! could explain it, and the full pixels refine it.

mod band;
mod correlation;
mod edges;
mod fixed_pattern;
mod phase;

use std::ops::RangeInclusive;

use band::{Band, Filter};
use correlation::Comparison;
use edges::Edges;
pub use fixed_pattern::FixedPattern;
use phase::Surface;
use spanwood_core::{Image, stop};

use super::layout::AGREEMENT;

/// Where the second band lies against the first, in whole pixels, as `[across, along]`.
type Shift = [isize; 2];

/// The peaks of the phase correlation that are tried.
const PEAKS: usize = 8;
/// A window is searched shift by shift if that compares no more pixels than this.
const EXHAUSTIVE_PIXELS: usize = 1 << 22;
/// Stripes are sought over at least this many lines, so that they can be told from the sample.
const STRIPE_DEPTH: isize = 64;
/// Chance should give a match in about one of this many searches.
const ODDS: f64 = 2000.0;
/// Up to this many binned pixels, an overlap may be one cell seen from both sides of a join.
const THIN: usize = 16;
/// The quality of touching edges is discounted if fewer stretches than this bear it out.
const FULL_SUPPORT: f64 = 6.0;
/// The correlation by which touching edges must beat an overlap that the layout expects.
const BENEFIT: f64 = 0.1;
/// The [log odds](Edges::log_odds) that show that tiles touch, and those that refute a weak match.
pub const TELLING: f64 = 2.5;
const REFUTING: f64 = -1.0;
/// The log odds of touching edges that are worth as much as a perfect match.
pub const DECISIVE: f64 = 8.0;
/// A weak match that correlates less than this may be of a speck that an edge cuts.
pub const CLOSE: f64 = 0.9;

/// The offsets to search: from `low` to `high`, in pixels, as (x, y).
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub low: [f64; 2],
    pub high: [f64; 2],
}

impl Window {
    pub fn around(centre: [f64; 2], reach: [f64; 2]) -> Self {
        Self {
            low: [0, 1].map(|k| centre[k] - reach[k]),
            high: [0, 1].map(|k| centre[k] + reach[k]),
        }
    }

    pub fn contains(&self, offset: [f64; 2]) -> bool {
        (0..2).all(|k| (self.low[k]..=self.high[k]).contains(&offset[k]))
    }
}

/// An offset at which two tiles agree better than chance allows.
#[derive(Clone, Copy, Debug)]
pub struct Match {
    /// The second tile's position less the first's.
    pub offset: [f64; 2],
    /// The normalised cross-correlation there.
    pub quality: f64,
    pub evidence: Evidence,
}

/// How much of a seam bears a match out.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Evidence {
    /// The tiles do not overlap, but the sample runs on from one to the other.
    Touching,
    /// A speck or two, or a faint likeness: it counts only where the stage model expects it.
    Weak,
    /// Enough to build the stage model on.
    Strong,
    /// Enough to believe against the stage model.
    Certain,
}

impl Match {
    /// Tiles of that size edge to edge on `axis`, as near to `nominal` as that allows.
    pub fn touching(mut nominal: [f64; 2], size: [f64; 2], axis: usize, quality: f64) -> Self {
        if !only_touch(nominal[axis], size, axis) {
            nominal[axis] = size[axis];
        }
        Self { offset: nominal, quality, evidence: Evidence::Touching }
    }

    pub fn is_strong(&self) -> bool {
        self.evidence >= Evidence::Strong
    }

    /// Whether it is strong, and too close for the faint pattern of a camera to explain.
    pub fn is_clear(&self) -> bool {
        self.is_strong() && self.quality >= 0.5
    }
}

/// Whether tiles of that size, so far apart on `axis`, overlap by too little to measure.
pub fn only_touch(apart: f64, size: [f64; 2], axis: usize) -> bool {
    let least = 3.0 * bin(size.map(|side| side as usize)) as f64;
    size[axis] - apart < least.min(size[axis] / 50.0)
}

/// Whether tiles of that size, so far apart on `axis`, overlap by more than a cell can feign.
pub fn overlap_widely(apart: f64, size: [f64; 2], axis: usize) -> bool {
    size[axis] - apart > (THIN * bin(size.map(|side| side as usize))) as f64
}

/// Two tiles, of which `b` lies beyond `a` on an axis.
pub struct Matcher<'a> {
    a: &'a Image<'a>,
    b: &'a Image<'a>,
    size: [usize; 2],
    coarse: Filter<'a>,
    fine: Filter<'a>,
}

impl<'a> Matcher<'a> {
    pub fn new(a: &'a Image, b: &'a Image, axis: usize, pattern: Option<&'a FixedPattern>) -> Self {
        let size = turned(a.size(), axis);
        let bin = bin(size);
        let radius = (size[1] / 16).clamp(4, 16 * bin);
        let fine = Filter { axis, bin: 1, radius, pattern };
        Self { a, b, size, coarse: Filter { bin, radius: radius / bin, ..fine }, fine }
    }

    /// The best match in any of the windows.
    pub fn measure(&self, windows: &[Window]) -> Option<Match> {
        let Filter { axis, bin, .. } = self.coarse;
        let found = windows.iter().filter_map(|window| self.search(self.coarse, window));
        let rank = |found: &Candidate| {
            (found.evidence.map(|evidence| evidence >= Evidence::Strong), found.correlation)
        };
        let found =
            found.reduce(|best, next| if rank(&next) > rank(&best) { next } else { best })?;

        let start = found.shift.map(|shift| shift * bin as isize);
        let reach = bin as isize + 2;
        let (a, b) = self.bands(self.fine, &start.map(|at| at - reach..=at + reach), 0)?;
        let mut comparison = Comparison::new(&a, &b);
        let peak = comparison.climb(start, reach as usize)?;
        let (fraction, quality) = (comparison.fraction(peak), comparison.at(peak));
        let offset = turned([0, 1].map(|k| peak[k] as f64 + fraction[k]), axis);
        // Removing stripes can print a bright cell's profile on both bands. These have no such print.
        let is_faded = quality < found.correlation / 2.0;
        let evidence =
            found.evidence.map(|evidence| if is_faded { Evidence::Weak } else { evidence });
        let evidence = evidence.or_else(|| {
            // Removing stripes can take a smooth sample with them. These bands still have theirs,
            // so only what stands above the correlation a little way across counts.
            let across = comparison.size(peak)[0].min(8 * bin) as isize;
            let ridge = comparison.at([peak[0] - across, peak[1]]).max(0.0);
            (discounted((quality - ridge) / (1.0 - ridge), found.luck) > 0.0)
                .then_some(Evidence::Weak)
        })?;
        let found = (quality > 0.0).then_some(Match { offset, quality, evidence })?;
        Some(self.by_difference(found, peak).unwrap_or(found))
    }

    /// Refines a weak match by the mean square difference. The rim of a speck correlates with any
    /// part of its slope, and best with the brightest, but is equal to only one.
    fn by_difference(&self, found: Match, start: Shift) -> Option<Match> {
        if found.is_strong() || found.quality >= CLOSE {
            return None;
        }
        let reach = 2 * self.coarse.bin as isize + 14;
        let refined = |radius: usize| {
            let filter = Filter { radius, ..self.fine };
            let (a, b) = self.bands(filter, &start.map(|at| at - reach..=at + reach), 0)?;
            let mut comparison = Comparison::by_difference(&a, &b);
            let peak = comparison.climb(start, reach as usize)?;
            let fraction = comparison.fraction(peak);
            let offset = turned([0, 1].map(|k| peak[k] as f64 + fraction[k]), filter.axis);
            Some((Match { offset, ..found }, Comparison::new(&a, &b).at(peak)))
        };
        // A speck at the end of the seam shows only through the running mean, unless that is short.
        let short = refined((self.fine.radius / 4).max(3)).filter(|short| short.1 > found.quality);
        Some(short.or_else(|| refined(self.fine.radius))?.0)
    }

    /// The [log odds](Edges::log_odds) that the tiles only touch, near `nominal` along the seam.
    pub fn odds_of_touching(&self, nominal: [f64; 2]) -> f64 {
        self.join(&Edges::new(self.a, self.b, self.fine), nominal).1
    }

    /// The [log odds](Edges::log_odds) that the tiles overlap at that offset.
    pub fn odds_of_overlap(&self, offset: [f64; 2]) -> f64 {
        let [across, along] = turned(offset, self.fine.axis).map(|pixels| pixels.round() as isize);
        let depth = self.size[0].saturating_add_signed(-across);
        Edges::new(self.a, self.b, self.fine).log_odds(depth, along)
    }

    /// The shift along the seam at which the outermost lines agree best, and its log odds.
    fn join(&self, edges: &Edges, nominal: [f64; 2]) -> (isize, f64) {
        let Filter { axis, bin, .. } = self.coarse;
        let along = turned(nominal, axis)[1].round() as isize;
        // A camera may be half a degree askew.
        let reach = (self.size[0] / 100 / bin).max(2) as isize;
        let shifts = (-reach..=reach).map(|step| along + step * bin as isize);
        let shifts = shifts.map(|shift| (edges.agreement(1, shift), shift));
        let shift = shifts.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(along, |best| best.1);
        (shift, edges.log_odds(1, shift).max(edges.log_odds(1, along)))
    }

    /// The match, unless the tiles' [edges](Edges) say that they only touch. Where the sample shows
    /// that they do, the result is [`Evidence::Touching`], as near to `nominal` as that allows.
    pub fn check_edges(&self, found: Option<Match>, nominal: [f64; 2]) -> Option<Match> {
        let Filter { axis, bin, .. } = self.coarse;
        let edges = Edges::new(self.a, self.b, self.fine);
        let apart = nominal[axis];
        let (shift, odds) = self.join(&edges, nominal);
        let touching = edges.agreement(1, shift);
        let is_stated = only_touch(apart, self.size.map(|side| side as f64), 0);
        let mut is_feigned = false;
        if let Some(found) = found {
            let [across, along] = turned(found.offset, axis).map(|pixels| pixels.round() as isize);
            let depth = self.size[0].saturating_add_signed(-across);
            // An overlap that the layout expects has the benefit of the doubt.
            let is_expected =
                !is_stated && (across as f64 - apart).abs() <= AGREEMENT * self.size[0] as f64;
            let benefit = if is_expected { BENEFIT } else { 0.0 };
            let (is_thin, own) = (depth <= THIN * bin, edges.log_odds(depth, along));
            let is_refuted = (!found.is_clear() && own < REFUTING)
                || ((is_thin || !found.is_strong()) && odds > own.max(0.0) + TELLING);
            let rival = touching.max(edges.agreement(1, along));
            if !is_refuted && edges.agreement(depth, along) + benefit > rival {
                return Some(found);
            }
            is_feigned = is_refuted || (!is_expected && is_thin);
        }
        if odds < TELLING && (odds < REFUTING || !edges.is_continuous(shift, bin)) {
            return found.filter(|_| !is_feigned);
        }
        let quality = touching * (edges.support(shift) / FULL_SUPPORT).min(1.0);
        Some(Match::touching(nominal, self.a.size().map(|side| side as f64), axis, quality))
    }
}

/// Binning may not leave too few lines of a thin overlap, nor too short a seam.
fn bin(size: [usize; 2]) -> usize {
    match size[0].min(size[1]) {
        0..512 => 1,
        512..2048 => 2,
        _ => 4,
    }
}

/// About the most memory that a [`Matcher`] takes: whole tiles as bands, or their binned
/// transforms.
pub fn working_bytes(size: [usize; 2]) -> usize {
    size[0] * size[1] * (40 / bin(size).pow(2)).max(16)
}

/// The correlation that is left once `luck` has been allowed for, on Fisher's scale.
fn discounted(correlation: f64, luck: f64) -> f64 {
    libm::tanh(libm::atanh(correlation.clamp(-0.999, 0.999)) - luck)
}

/// (x, y) as `[across, along]`, or back.
fn turned<T>(mut pair: [T; 2], axis: usize) -> [T; 2] {
    pair.rotate_left(axis);
    pair
}

struct Candidate {
    shift: Shift,
    correlation: f64,
    /// How much of it chance could give, on Fisher's scale.
    luck: f64,
    /// `None` if chance could give it all.
    evidence: Option<Evidence>,
}

impl Matcher<'_> {
    /// The parts of both tiles that overlap at some shift in a window.
    fn bands(
        &self,
        filter: Filter,
        window: &[RangeInclusive<isize>; 2],
        least_depth: isize,
    ) -> Option<(Band, Band)> {
        let size = self.size.map(|side| (side / filter.bin) as isize);
        let low = [(*window[0].start()).min(size[0] - least_depth), *window[1].start()];
        let high = [*window[0].end(), *window[1].end()];
        let within = |k: usize, from: isize, to: isize| {
            from.clamp(0, size[k]) as usize..to.clamp(0, size[k]) as usize
        };
        let of_a = [0, 1].map(|k| within(k, low[k], size[k] + high[k]));
        let of_b = [0, 1].map(|k| within(k, -high[k], size[k] - low[k]));
        Some((Band::new(self.a, filter, of_a)?, Band::new(self.b, filter, of_b)?))
    }

    fn search(&self, filter: Filter, window: &Window) -> Option<Candidate> {
        stop::check();
        let (low, high) = (turned(window.low, filter.axis), turned(window.high, filter.axis));
        let window = [0, 1].map(|k| {
            let side = self.size[k] as f64;
            let binned = |pixels: f64| pixels.clamp(-side, side) / filter.bin as f64;
            binned(low[k]).floor() as isize..=binned(high[k]).ceil() as isize
        });
        let (mut a, mut b) = self.bands(filter, &window, STRIPE_DEPTH)?;
        Band::remove_stripes(&mut a, &mut b);
        // Lines that overlap at no shift in the window would only drown a thin overlap.
        let depth = (self.size[0] / filter.bin) as isize - window[0].start();
        a.keep_lines(*window[0].start()..isize::MAX);
        b.keep_lines(0..depth);
        let surface = Surface::new(&a, &b)?;
        let mut comparison = Comparison::new(&a, &b);

        // A regular pattern has few independent samples, but where it fits it does fit.
        let grain = surface.grain.clamp(1.0, ((2 * filter.radius + 1) as f64).powi(2));
        let shifts: usize = window.iter().map(|range| range.clone().count()).product();
        let chance = (2.0 * libm::log(ODDS * (shifts as f64 / grain).max(1.0))).sqrt();
        let luck = |comparison: &Comparison, shift: Shift| {
            let [lines, length] = comparison.size(shift).map(|side| side as f64);
            // However few the lines, they hold as many samples as one does.
            let samples = length * (lines / grain).max(grain.sqrt().recip());
            chance / (samples - 3.0).max(1e-6).sqrt()
        };
        // By this measure a sliver of an overlap does not win by luck.
        let merit = |comparison: &mut Comparison, shift: Shift| {
            discounted(comparison.at(shift), luck(comparison, shift))
        };

        let starts = if shifts * a.size[0] * a.size[1] <= EXHAUSTIVE_PIXELS {
            let lines = window[0].clone();
            lines.flat_map(|across| window[1].clone().map(move |along| [across, along])).collect()
        } else {
            surface.peaks(&window, PEAKS)
        };
        let mut starts: Vec<_> =
            starts.into_iter().map(|shift| (merit(&mut comparison, shift), shift)).collect();
        starts.sort_by(|left, right| right.0.total_cmp(&left.0));
        let tops = starts.iter().take(2).filter_map(|&(_, start)| {
            let top = comparison.climb(start, 8)?;
            let is_inside = (0..2).all(|k| window[k].contains(&top[k]));
            is_inside.then(|| (merit(&mut comparison, top), top))
        });
        let (merit, shift) = tops.reduce(|best, next| if next.0 > best.0 { next } else { best })?;
        let correlation = comparison.at(shift);
        let support = comparison.support(shift, (2.0 * grain.sqrt()) as usize);
        let evidence = match (merit, if a.is_faint || b.is_faint { 0.0 } else { support }) {
            (0.3.., 10.0..) | (0.6.., 4.0..) => Some(Evidence::Certain),
            (0.1.., 4.0..) => Some(Evidence::Strong),
            _ if merit > 0.0 => Some(Evidence::Weak),
            // It is worth a look at the full pixels.
            _ if correlation > 0.5 => None,
            _ => return None,
        };
        Some(Candidate { shift, correlation, luck: luck(&comparison, shift), evidence })
    }
}
