//! The clusters' sums in fixed point, and their means. It mirrors [`Grid`].
//!
//! A word is held as two halves, since WGSL has only 32-bit atomics. CUDA adds to both at once.
//! `W` is the widest float that the device is trusted with. Only f64 rounds a weighted term as the
//! host does.

use cubecl::prelude::*;
use spanwood_core::{Grid, Layout, NONE, Real, Result};

use super::table::{DeviceRows, Piece};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, UNITS, check_loops, spread};
use crate::points::embed::{divisors, embedded, has_direction, scaled};
use crate::raw::{Imported, Raw};
use crate::sum::add_halves;

/// What each word of a sum is worth, in the next.
const BASE: f32 = (1u64 << 32) as f32;
/// The rows whose values a unit reads before it uses any. The values are declared mutable, or NVRTC
/// would put the reads off.
const AHEAD: usize = 4;
/// To reduce contention, few sums are kept in several copies, up to this many sums in all.
const MOST_SUMS: usize = 1 << 15;

pub struct Sums<'a, R: Runtime, W> {
    device: &'a Device<R>,
    grid: &'a Grid,
    factors: Buffer<W>,
    clusters: usize,
    copies: usize,
    halves: Buffer<u32>,
    /// The cluster whose sums hold each row.
    pub counted: Buffer<u32>,
}

/// Where the words are.
#[derive(CubeType, CubeLaunch)]
pub struct WordLayout {
    pub clusters: usize,
    copies: usize,
    words: usize,
    /// The columns, and the weight.
    width: usize,
}

/// The place of a word. Its low half is at twice that, and its high half next.
#[cube]
fn place(
    word_layout: &WordLayout,
    copy: usize,
    cluster: usize,
    word: usize,
    column: usize,
) -> usize {
    ((cluster * word_layout.words + word) * word_layout.copies + copy) * word_layout.width + column
}

/// A row's weight, from those of all the rows or from one that they share.
#[cube]
pub fn weight<W: Float>(weights: &Array<W>, row: usize) -> W {
    weights[min(row, weights.len() - 1)]
}

impl<'a, R: Runtime, W: Scalar> Sums<'a, R, W> {
    /// Sums that hold none of that many rows.
    pub fn new(
        device: &'a Device<R>,
        grid: &'a Grid,
        clusters: usize,
        rows: usize,
    ) -> Result<Self> {
        let copies = (MOST_SUMS / clusters / grid.factors.len()).clamp(1, 32);
        // Only a column of zeros has factors beyond f32.
        let factor = |&factor: &f64| <W as Real>::from_f64(factor).smaller(W::FAR);
        let factors: Vec<W> = grid.factors.as_flattened().iter().map(factor).collect();
        let (factors, counted) =
            (Buffer::small(&device.client, &factors), device.filled(rows, NONE)?);
        let halves = device.filled(2 * copies * clusters * grid.size(), 0)?;
        Ok(Self { device, grid, factors, clusters, copies, halves, counted })
    }

    pub fn word_layout(&self) -> WordLayoutLaunch<R> {
        WordLayoutLaunch::new(self.clusters, self.copies, self.grid.words, self.grid.factors.len())
    }

    pub fn halves(&self) -> ArrayArg<R> {
        self.halves.arg()
    }

    /// Brings the sums up to date with a piece's labels. If any changed, the last of `flags` is set.
    pub fn update<F: Scalar>(
        &self,
        piece: &Piece<F>,
        labels: &Buffer<u32>,
        weights: &Buffer<W>,
        flags: &Buffer<F>,
    ) {
        let (rows, wide) =
            (piece.rows.len(), self.device.has_wide_atomics() && size_of::<W>() == 8);
        let (words, launch): (_, fn(_, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _)) = match wide
        {
            true => (
                self.halves.clone().cast::<u64>(self.halves.len() / 2).arg(),
                update_sums::launch::<F, W, u64, R>,
            ),
            false => (self.halves(), update_sums::launch::<F, W, u32, R>),
        };
        launch(
            &self.device.client,
            spread(rows),
            CUBE,
            piece.values.arg(),
            piece.rows.start,
            rows,
            (self.grid.factors.len() - 1).next_power_of_two().min(UNITS),
            weights.arg(),
            self.factors.arg(),
            labels.arg(),
            self.counted.arg(),
            self.word_layout(),
            self.halves(),
            words,
            flags.arg(),
            self.device.alarm.arg(),
            wide,
        );
    }

    /// Each cluster's mean, if it has any weight.
    pub fn means(&self) -> Result<Vec<Option<Vec<f64>>>> {
        let (halves, width) = (self.device.read(&self.halves)?, self.grid.factors.len());
        let mean = |halves: &[u32]| {
            let sums = self.grid.assemble(|column, word| {
                let copies = halves.chunks(2 * width).skip(word * self.copies).take(self.copies);
                copies
                    .map(|both| i64::from(both[2 * column + 1]) << 32 | i64::from(both[2 * column]))
                    .sum()
            });
            (!self.grid.is_empty(&sums)).then(|| self.grid.mean(&sums))
        };
        Ok(halves.chunks(halves.len() / self.clusters).map(mean).collect())
    }

    /// Where the centres move to, as [`Layout::centre_at`] has it.
    pub fn centres<F: Scalar>(
        &self,
        table: &DeviceRows<R, F>,
        layout: Layout,
        old: &Buffer<F>,
    ) -> Result<Buffer<F>> {
        if !table.trusts_f64() {
            let mut centres = table.read(old, layout)?;
            for (centre, mean) in centres.chunks_mut(layout.stride).zip(self.means()?) {
                mean.into_iter().for_each(|mut mean| layout.centre_at(&mut mean, centre));
            }
            return table.upload(&centres, layout);
        }
        let (device, count) = (self.device, spread(old.len()));
        let (means, centres) = (device.empty::<f64>(old.len())?, device.empty(old.len())?);
        let (client, factors) = (&device.client, self.factors.arg());
        cluster_means::launch::<W, R>(
            client,
            count.clone(),
            CUBE,
            self.word_layout(),
            self.halves(),
            factors,
            means.arg(),
        );
        let means = Imported::table(means, table.pitch);
        move_centres::launch::<F, R>(
            client,
            count,
            CUBE,
            self.word_layout(),
            self.halves(),
            means.arg(),
            divisors(device, &means, table.task.metric)?.arg(),
            table.factors.arg(),
            old.arg(),
            centres.arg(),
        );
        Ok(centres)
    }
}

/// Moves rows from the sums that hold them to those of their labels. A cube finds which of its rows
/// must move, and shares them out among teams, in which each unit has its own columns.
#[cube(launch)]
fn update_sums<F: Float, W: Float, Word: Int>(
    values: &mut Array<F>,
    first: usize,
    rows: usize,
    team: usize,
    weights: &Array<W>,
    factors: &Array<W>,
    labels: &Array<u32>,
    counted: &mut Array<u32>,
    word_layout: &WordLayout,
    halves: &mut Array<Atomic<u32>>,
    words: &mut Array<Atomic<Word>>,
    flags: &mut Array<F>,
    alarm: &mut Array<u32>,
    #[comptime] wide: bool,
) {
    let count = SharedMemory::<Atomic<u32>>::new(1usize);
    // For each, where its values start, and the first places of its new sums and its old.
    let mut movers = SharedMemory::<u32>::new(3 * UNITS);
    let mut row_weights = SharedMemory::<W>::new(UNITS);
    let mut total = SharedMemory::<u32>::new(1usize);
    let (unit, columns) = (UNIT_POS as usize, word_layout.width - 1);
    if unit == 0 {
        count[0].store(0);
    }
    sync_cube();
    if ABSOLUTE_POS < rows {
        let (old, new) = (counted[first + ABSOLUTE_POS], labels[first + ABSOLUTE_POS]);
        if old != new {
            let (mover, copy) = (count[0].fetch_add(1) as usize, CUBE_POS % word_layout.copies);
            let to = place(word_layout, copy, new as usize, 0, 0) as u32;
            let from =
                select(old == NONE, NONE, place(word_layout, copy, old as usize, 0, 0) as u32);
            let row_weight = weight(weights, first + ABSOLUTE_POS);
            movers[3 * mover] = (ABSOLUTE_POS * (values.len() / rows)) as u32;
            movers[3 * mover + 1] = to;
            movers[3 * mover + 2] = from;
            row_weights[mover] = row_weight;
            counted[first + ABSOLUTE_POS] = new;
            let term = factors[2 * columns] * factors[2 * columns + 1] * row_weight;
            move_term::<W, Word>(word_layout, halves, words, term, columns, to, from, wide);
        }
    }
    sync_cube();
    if unit == 0 {
        total[0] = count[0].load();
        if total[0] > 0 {
            flags[flags.len() - 1] = F::new(1.0);
        }
    }
    sync_cube();

    let (moving, teams) = (total[0] as usize, UNITS / team);
    for column in range_stepped(unit % team, select(moving > 0, columns, 0usize), team) {
        let (factor, further) = (factors[2 * column], factors[2 * column + 1]);
        for start in range_stepped(unit / team, moving, AHEAD * teams) {
            let mut read = Array::<F>::new(AHEAD);
            #[unroll]
            for turn in 0..AHEAD {
                let mover = min(start + turn * teams, moving - 1);
                read[turn] = values[movers[3 * mover] as usize + column];
            }
            #[unroll]
            for turn in 0..AHEAD {
                let mover = start + turn * teams;
                if mover < moving {
                    let term = W::cast_from(read[turn]) * factor * further * row_weights[mover];
                    let (to, from) = (movers[3 * mover + 1], movers[3 * mover + 2]);
                    move_term::<W, Word>(word_layout, halves, words, term, column, to, from, wide);
                }
            }
        }
    }
    check_loops(alarm);
}

/// Adds a term to a column of one cluster's sums, and takes it from another's if it was in any.
#[cube]
fn move_term<W: Float, Word: Int>(
    word_layout: &WordLayout,
    halves: &mut Array<Atomic<u32>>,
    words: &mut Array<Atomic<Word>>,
    term: W,
    column: usize,
    to: u32,
    from: u32,
    #[comptime] wide: bool,
) {
    let mut rest = term;
    let mut offset = column;
    for _ in 0..word_layout.words {
        rest *= W::new(BASE);
        let (to, leaving) = (to as usize + offset, from as usize + offset);
        if wide {
            let rounder = f64::new(comptime!(Grid::ROUNDER as f32));
            let rounded = f64::cast_from(rest) + rounder;
            let digit = u64::reinterpret(rounded) - comptime!(Grid::ROUNDER.to_bits());
            rest -= W::cast_from(rounded - rounder);
            if digit != 0 {
                words[to].fetch_add(Word::cast_from(digit));
                if from != NONE {
                    words[leaving].fetch_add(Word::cast_from(!digit + 1));
                }
            }
        } else {
            // Not `round`: without AVX-512, Mesa's software driver leaves an f64 above 2²⁴ as it is.
            let (negative, whole) = (rest < W::new(0.0), u32::cast_from(W::abs(rest)));
            let over = W::abs(rest) - W::cast_from(whole);
            let up = over > W::new(0.5) || (over == W::new(0.5) && whole & 1 == 1);
            let (size, left) = (whole + u32::cast_from(up), select(up, over - W::new(1.0), over));
            rest = select(negative, -left, left);
            if size != 0 {
                add(halves, 2 * to, 1usize, size, negative);
                if from != NONE {
                    add(halves, 2 * leaving, 1usize, size, !negative);
                }
            }
        }
        offset += word_layout.copies * word_layout.width;
    }
}

/// Adds a number other than zero to a 64-bit word whose halves are `apart`.
#[cube]
pub fn add(halves: &mut Array<Atomic<u32>>, at: usize, apart: usize, size: u32, negative: bool) {
    add_halves(halves, at, apart, select(negative, !size + 1, size), select(negative, NONE, 0u32));
}

/// Whether a cluster has no weight. A row leaves the copy that it entered, so all of them are zero.
#[cube]
pub fn is_empty(word_layout: &WordLayout, halves: &Array<u32>, cluster: usize) -> bool {
    let mut bits = 0u32.runtime();
    for line in 0..word_layout.words * word_layout.copies {
        let at =
            place(word_layout, 0, cluster, 0, word_layout.width - 1) + line * word_layout.width;
        bits |= halves[2 * at] | halves[2 * at + 1];
    }
    bits == 0
}

#[cube]
fn total<W: Float>(
    word_layout: &WordLayout,
    halves: &Array<u32>,
    factors: &Array<W>,
    cluster: usize,
    column: usize,
) -> f64 {
    let mut sum = 0.0f64.runtime();
    for later in 0..word_layout.words {
        let mut word = 0u64.runtime();
        for copy in 0..word_layout.copies {
            let at = place(word_layout, copy, cluster, word_layout.words - 1 - later, column);
            word += u64::cast_from(halves[2 * at + 1]) << 32 | u64::cast_from(halves[2 * at]);
        }
        sum = (sum + f64::cast_from(i64::reinterpret(word))) / f64::new(BASE);
    }
    sum / f64::cast_from(factors[2 * column]) / f64::cast_from(factors[2 * column + 1])
}

/// [`Grid::mean`], for each padded centre. That of an empty cluster is zero.
#[cube(launch)]
fn cluster_means<W: Float>(
    word_layout: &WordLayout,
    halves: &Array<u32>,
    factors: &Array<W>,
    means: &mut Array<f64>,
) {
    let pitch = means.len() / word_layout.clusters;
    let (cluster, column) = (ABSOLUTE_POS / pitch, ABSOLUTE_POS % pitch);
    if cluster < word_layout.clusters {
        let weight = total(word_layout, halves, factors, cluster, word_layout.width - 1);
        let mut mean = 0.0f64.runtime();
        if weight != 0.0 && column + 1 < word_layout.width {
            mean = total(word_layout, halves, factors, cluster, column) / weight;
        }
        means[ABSOLUTE_POS] = mean;
    }
}

#[cube(launch)]
fn move_centres<F: Float>(
    word_layout: &WordLayout,
    halves: &Array<u32>,
    means: &Raw,
    divisors: &Array<f64>,
    factors: &Array<f64>,
    old: &Array<F>,
    centres: &mut Array<F>,
) {
    let pitch = centres.len() / word_layout.clusters;
    let (cluster, column) = (ABSOLUTE_POS / pitch, ABSOLUTE_POS % pitch);
    if cluster < word_layout.clusters {
        let mut value = old[ABSOLUTE_POS];
        if !is_empty(word_layout, halves, cluster) && has_direction(divisors, cluster) {
            let mean = embedded(means, divisors, cluster, column);
            // A direction has unit length, and must be scaled again.
            value = select(divisors.len() > 1, scaled::<F>(mean, factors), F::cast_from(mean));
        }
        centres[ABSOLUTE_POS] = value;
    }
}
