//! Measuring all the seams of a plate: a survey, the seams, and then the doubtful ones again.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;
use spanwood_core::{Error, Format, Image, Observer, Result, Span, Stage, Tiles, reserve};

use super::cache::{CACHE_BYTES, Cache, Source};
use super::layout::{Pair, Plan};
use super::model::{Model, everywhere};
use super::seam::{self, Match};

/// How many seams of each direction the survey has searched after each of its rounds.
const SURVEY_ROUNDS: [usize; 3] = [12, 40, 128];
/// The good seams of one direction at which the survey stops.
const ENOUGH: usize = 6;

/// A match where one is expected beats one elsewhere if it has this share of its quality.
const RIVAL: f64 = 0.8;

/// A seam of one well: the indices of both.
type Task = [usize; 2];

/// One mosaic of a plate, with the best match so far for each pair of the plan.
pub struct Well<'a> {
    pub source: Source<'a>,
    pub matches: Vec<Option<Match>>,
}

/// Wells that share a layout. One that has failed takes no further part.
pub struct Plate<'a> {
    pub wells: Vec<Result<Well<'a>>>,
    pub plan: Plan,
    format: Format,
}

/// Reads the first tile of every well, and fails the wells that are unlike most.
pub fn open<'a>(wells: &[&'a dyn Tiles], places: usize) -> Vec<Result<Source<'a>>> {
    let sources: Vec<_> = wells.par_iter().map(|&tiles| Source::open(tiles, places)).collect();
    let opened = || sources.iter().flatten();
    let alike = |source: &&Source| opened().filter(|other| other.format == source.format).count();
    let Some(&usual) = opened().rev().max_by_key(alike) else { return sources };
    let check = |source: Source<'a>| {
        usual.check(source.tiles, source.first, source.format).map(|()| source)
    };
    sources.into_iter().map(|source| source.and_then(check)).collect()
}

impl<'a> Plate<'a> {
    pub fn new(sources: Vec<Result<Source<'a>>>, format: Format, plan: Plan) -> Self {
        let well = |source| Well { source, matches: vec![None; plan.pairs.len()] };
        Self { wells: sources.into_iter().map(|source| source.map(well)).collect(), plan, format }
    }

    /// Measures every seam. If the layout `is_informed`, its own offsets are searched first.
    pub fn measure(&mut self, is_informed: bool, observer: Observer) -> Result<Model> {
        let Self { format, ref plan, ref wells } = *self;
        let threads = rayon::current_num_threads().min(plan.pairs.len() * wells.len());
        let kept = (plan.positions.len() * wells.len()).min(self.tiles_to_keep()) * format.bytes();
        let each = 2 * format.bytes() + seam::working_bytes(format.size);
        reserve(kept.min(CACHE_BYTES) + threads * each, format_args!("tiles of {format}"))?;
        self.survey(is_informed, Span::begin(observer, Stage::Survey)?)?;

        let model = self.model();
        let tasks = self.tasks(|_, found| !found.is_some_and(|found| found.is_strong()));
        self.update(&tasks, Span::begin(observer, Stage::Seams)?, &|a, b, pair, old| {
            seam::measure(a, b, pair.axis, &[model.surroundings(pair)]).or(old)
        })?;

        let model = self.model();
        let is_sound = |pair: &Pair, found: Match| model.bounds(pair).contains(found.offset);
        let tasks = self.tasks(|pair, found| {
            !found.is_some_and(|found| found.is_strong() && is_sound(pair, found))
        });
        self.update(&tasks, Span::begin(observer, Stage::DoubtfulSeams)?, &|a, b, pair, old| {
            let new = seam::measure(a, b, pair.axis, &[model.bounds(pair)]);
            match (old, new) {
                (Some(old), Some(new)) if is_sound(pair, old) && old.quality > new.quality => {
                    Some(old)
                }
                // A strong match out of bounds is a slip of the stage, unless there is one within
                // them too: then the sample repeats itself.
                (Some(old), Some(new))
                    if old.is_strong() && !new.is_strong() && new.quality < RIVAL * old.quality =>
                {
                    Some(old)
                }
                _ => new.or(old.filter(|&old| old.is_strong() || is_sound(pair, old))),
            }
        })?;
        Ok(self.model())
    }

    /// Searches seams from all over the plate at every overlap, until enough of them agree.
    fn survey(&mut self, is_informed: bool, span: Span) -> Result<()> {
        let (size, unmeasured) = (self.plan.size, self.model());
        let queues = [0, 1].map(|axis| scattered(self.tasks(|pair, _| pair.axis == axis)));
        let mut done = 0;
        for (round, end) in SURVEY_ROUNDS.into_iter().enumerate() {
            let open =
                queues.iter().zip(self.model().steps).filter(|(_, step)| step.seams < ENOUGH);
            let mut tasks: Vec<Task> =
                open.flat_map(|(queue, _)| queue.iter().take(end).skip(done)).copied().collect();
            tasks.sort_unstable();
            let share = 1.0 / SURVEY_ROUNDS.len() as f32;
            let span = span.part(round as f32 * share, (round + 1) as f32 * share);
            self.update(&tasks, span, &|a, b, pair, _| {
                let near = [unmeasured.surroundings(pair)];
                let near = is_informed.then(|| seam::measure(a, b, pair.axis, &near)).flatten();
                if near.is_some_and(|near| near.is_strong()) {
                    return near;
                }
                // A sample that repeats itself matches in many places, and the layout knows which.
                let far = seam::measure(a, b, pair.axis, &everywhere(pair, size));
                far.filter(|far| near.is_none_or(|near| near.quality < RIVAL * far.quality))
                    .or(near)
            })?;
            done = end;
        }
        Ok(())
    }

    fn model(&self) -> Model {
        let seams =
            self.wells.iter().flatten().flat_map(|well| self.plan.pairs.iter().zip(&well.matches));
        Model::fit(seams.filter_map(|(pair, found)| Some((pair, (*found)?))), self.plan.size)
    }

    /// The seams that have both their tiles and are `wanted`.
    fn tasks(&self, wanted: impl Fn(&Pair, Option<Match>) -> bool) -> Vec<Task> {
        let mut tasks = Vec::new();
        for (index, well) in self.wells.iter().enumerate() {
            let Ok(Well { source, matches }) = well else { continue };
            for (seam, pair) in self.plan.pairs.iter().enumerate() {
                let is_whole = !pair.tiles.iter().any(|&tile| source.tiles.is_hole(tile));
                if is_whole && wanted(pair, matches[seam]) {
                    tasks.push([index, seam]);
                }
            }
        }
        tasks
    }

    /// Replaces the match of each task by what `search` makes of its tiles and its old match.
    fn update(&mut self, tasks: &[Task], span: Span, search: Search) -> Result<()> {
        let pairs = &self.plan.pairs;
        // Threads take the tasks in order, so that a tile is still kept when the next row needs
        // it. One takes all the seams that end at a tile, so that none waits for another's read.
        let groups: Vec<&[Task]> = tasks
            .chunk_by(|a, b| a[0] == b[0] && pairs[a[1]].tiles[1] == pairs[b[1]].tiles[1])
            .collect();
        let cache = Cache::new(self.format, self.tiles_to_keep());
        let (next, counter) = (AtomicUsize::new(0), span.counter(groups.len()));
        let shares = rayon::broadcast(|_| {
            let mut results = Vec::new();
            while let Some(&group) = groups.get(next.fetch_add(1, Relaxed)) {
                for &[index, seam] in group {
                    let Ok(well) = &self.wells[index] else { continue };
                    let [b, a] =
                        [1, 0].map(|end| cache.get(index, &well.source, pairs[seam].tiles[end]));
                    let found =
                        a.and_then(|a| Ok(search(&a, &*b?, &pairs[seam], well.matches[seam])));
                    results.push(([index, seam], found));
                }
                counter.advance(1).inspect_err(|_| next.store(groups.len(), Relaxed))?;
            }
            Ok::<_, Error>(results)
        });
        let mut results = shares.into_iter().collect::<Result<Vec<_>>>()?.concat();
        results.sort_by_key(|result| result.0);
        for ([index, seam], found) in results {
            match (&mut self.wells[index], found) {
                (Ok(well), Ok(found)) => well.matches[seam] = found,
                (well @ Ok(_), Err(error)) => *well = Err(error),
                (Err(_), _) => {}
            }
        }
        Ok(())
    }

    /// At most how many tiles are read between two uses of one, and a few for each thread.
    fn tiles_to_keep(&self) -> usize {
        let mut last_use = vec![None; self.plan.positions.len()];
        let uses = self
            .plan
            .pairs
            .iter()
            .enumerate()
            .flat_map(|(at, pair)| pair.tiles.map(|tile| (at, tile)));
        let gaps = uses.filter_map(|(at, tile)| Some(at - last_use[tile].replace(at)?));
        gaps.max().unwrap_or(0) + 2 + 4 * rayon::current_num_threads()
    }
}

type Search<'a> = &'a (dyn Fn(&Image, &Image, &Pair, Option<Match>) -> Option<Match> + Sync);

/// The items in an order whose every beginning is spread evenly over the old one.
pub fn scattered<T>(items: Vec<T>) -> Vec<T> {
    // Multiples of the golden ratio never fall into step with the width of a grid.
    let mut keyed: Vec<_> = (0u32..).map(|at| at.wrapping_mul(0x9e37_79b9)).zip(items).collect();
    keyed.sort_by_key(|(key, _)| *key);
    keyed.into_iter().map(|(_, item)| item).collect()
}
