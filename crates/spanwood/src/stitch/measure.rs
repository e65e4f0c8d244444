//! Measuring all the seams of a plate: a survey, the seams, and then the doubtful ones again.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use spanwood_core::parallel::*;
use spanwood_core::{Error, Format, Observer, Result, Span, Stage, Tiles, reserve};

use super::Layout;
use super::cache::{CACHE_BYTES, Cache, Source};
use super::layout::{Pair, Plan};
use super::model::{Model, everywhere};
use super::seam::{self, CLOSE, Evidence, FixedPattern, Match, Matcher, TELLING};
use super::statistics::scattered;

/// How many seams of each direction the survey has searched after each of its rounds.
const SURVEY_ROUNDS: [usize; 3] = [12, 40, 128];
/// The good seams of one direction at which the survey stops.
const ENOUGH: usize = 6;
/// The most seams that are asked whether the tiles only touch.
const JOINS: usize = 256;
/// The fewest weak matches whose agreement is not taken for chance.
const CROWD: usize = 3;

/// A match where one is expected beats one elsewhere if it has this share of its quality.
const RIVAL: f64 = 0.8;

/// A seam of one well: the indices of both.
type Task = [usize; 2];

/// One mosaic of a plate, with the best match so far for each pair of the plan.
pub struct Well<'a> {
    pub source: Source<'a>,
    pub plan: Plan,
    pub matches: Vec<Option<Match>>,
}

/// Wells that share a camera and a stage. One that has failed takes no further part.
pub struct Plate<'a> {
    pub wells: Vec<Result<Well<'a>>>,
    pub pattern: Option<FixedPattern>,
    format: Format,
}

/// Reads the first tile of every well, and fails the wells that are unlike most.
pub fn open<'a>(wells: &[&'a dyn Tiles], layout: &Layout) -> Vec<Result<Source<'a>>> {
    let open = |(well, &tiles)| Source::open(tiles, layout.count(well));
    let sources: Vec<_> = wells.par_iter().enumerate().map(open).collect();
    let opened = || sources.iter().flatten();
    let alike = |source: &&Source| opened().filter(|other| other.format == source.format).count();
    let Some(&usual) = opened().rev().max_by_key(alike) else { return sources };
    let check = |source: Source<'a>| {
        usual.check(source.tiles, source.first, source.format).map(|()| source)
    };
    sources.into_iter().map(|source| source.and_then(check)).collect()
}

/// What tiles from all over the plate show alike.
pub fn fixed_pattern(sources: &[Result<Source>], format: Format) -> Result<Option<FixedPattern>> {
    // No site is in both halves, so what every well shows at one site is not taken for dust.
    let halves = [0, 1].map(|half| {
        let tiles = sources.iter().flatten().flat_map(|source| {
            source.present().filter(move |tile| tile % 2 == half).map(move |tile| (source, tile))
        });
        scattered(tiles.collect())
    });
    FixedPattern::estimate(&halves, format.size, |&(source, tile)| source.read(tile))
}

impl<'a> Plate<'a> {
    pub fn new(
        sources: Vec<Result<Source<'a>>>,
        format: Format,
        pattern: Option<FixedPattern>,
        plan: impl Fn(usize) -> Plan,
    ) -> Self {
        let well = |(index, source): (usize, Result<Source<'a>>)| {
            let (source, plan) = (source?, plan(index));
            Ok(Well { source, matches: vec![None; plan.pairs.len()], plan })
        };
        Self { wells: sources.into_iter().enumerate().map(well).collect(), pattern, format }
    }

    /// Measures every seam. If the layout `is_informed`, its own offsets are searched first.
    pub fn measure(&mut self, is_informed: bool, observer: Observer) -> Result<Model> {
        let (format, size, is_a_line) = (self.format, self.size(), self.is_a_line());
        let plans = || self.wells.iter().flatten().map(|well| &well.plan);
        let threads = rayon::current_num_threads().min(plans().map(|plan| plan.pairs.len()).sum());
        let tiles: usize = plans().map(|plan| plan.positions.len()).sum();
        let kept = tiles.min(self.tiles_to_keep()) * format.bytes();
        let each = 2 * format.bytes() + seam::working_bytes(format.size);
        reserve(kept.min(CACHE_BYTES) + threads * each, format_args!("tiles of {format}"))?;
        self.survey(is_informed, Span::whole(observer, Stage::Survey))?;

        let model = self.model();
        let tasks = self.tasks(|pair, found| {
            !model.only_touch(pair) && !found.is_some_and(|found| found.is_strong())
        });
        self.update(&tasks, Span::begin(observer, Stage::Seams)?, &|matcher, pair, old| {
            let mut found = matcher.measure(&[model.surroundings(pair)]);
            if is_a_line && !found.is_some_and(|found| found.is_strong()) {
                found = matcher.measure(&everywhere(pair, size)).filter(Match::is_strong).or(found);
            }
            checked(matcher, pair, found, &model).or(old)
        })?;

        let model = self.model();
        let is_sound = |pair: &Pair, found: Match| model.bounds(pair).contains(found.offset);
        let tasks = self.tasks(|pair, found| {
            !model.only_touch(pair)
                && !found.is_some_and(|found| found.is_strong() && is_sound(pair, found))
        });
        self.update(
            &tasks,
            Span::begin(observer, Stage::DoubtfulSeams)?,
            &|matcher, pair, old| {
                let new = checked(matcher, pair, matcher.measure(&[model.bounds(pair)]), &model);
                match (old, new) {
                    (Some(old), Some(new)) if is_sound(pair, old) && old.quality > new.quality => {
                        Some(old)
                    }
                    // A strong match out of bounds is a slip of the stage, unless there is one
                    // within them too: then the sample repeats itself.
                    (Some(old), Some(new))
                        if old.is_strong()
                            && !new.is_strong()
                            && new.quality < RIVAL * old.quality =>
                    {
                        Some(old)
                    }
                    _ => new.or(old.filter(|&old| old.is_strong() || is_sound(pair, old))),
                }
            },
        )?;

        let model = self.final_model(is_informed, observer)?;
        for Well { plan, matches, .. } in self.wells.iter_mut().flatten() {
            for (pair, found) in plan.pairs.iter().zip(matches) {
                *found = found.filter(|found| match model.only_touch(pair) {
                    true => {
                        found.evidence == Evidence::Certain
                            && seam::overlap_widely(found.offset[pair.axis], size, pair.axis)
                    }
                    false => found.evidence != Evidence::Touching,
                });
            }
        }
        Ok(model)
    }

    /// A sparse sample gives a few matches by chance. So unless one is certain, the edges of tiles
    /// from all over the plate are asked together whether they only touch.
    fn final_model(&mut self, is_informed: bool, observer: Observer) -> Result<Model> {
        let (model, size) = (self.model(), self.size());
        let count = |wanted: &dyn Fn(&Pair, Match) -> bool| {
            self.tasks(|pair, found| found.is_some_and(|found| wanted(pair, found))).len()
        };
        if self.tasks(|pair, _| !model.only_touch(pair)).is_empty()
            || count(&|_, found| found.evidence == Evidence::Certain && found.is_clear()) > 0
        {
            return Ok(model);
        }
        let strong = count(&|_, found| found.is_strong());
        let clear = count(&|_, found| found.is_clear());
        let agreeing = count(&|pair, found| !model.only_touch(pair) && model.supports(pair, found));
        let is_stated = self
            .tasks(|pair, _| !seam::only_touch(pair.nominal[pair.axis], size, pair.axis))
            .is_empty();
        let mut tasks = scattered(self.tasks(|_, _| true));
        if agreeing >= CROWD && (2 * agreeing > tasks.len() || is_informed && !is_stated) {
            return Ok(model);
        }
        tasks.truncate(JOINS);
        tasks.sort_unstable();
        let span = Span::begin(observer, Stage::DoubtfulSeams)?;
        let seams = self.visit(&tasks, span, |matcher, &pair, found| {
            let overlap = found.filter(|found| found.evidence == Evidence::Weak);
            let overlap = overlap.map(|found| (found, matcher.odds_of_overlap(found.offset)));
            (pair, matcher.odds_of_touching(pair.nominal), overlap)
        })?;
        let seams = || seams.iter().map(|(_, seam)| seam);
        let odds: [f64; 2] =
            [0, 1].map(|axis| seams().filter(|seam| seam.0.axis == axis).map(|seam| seam.1).sum());
        let may_touch = odds.iter().all(|&odds| odds > -TELLING);
        let join = |pair: &Pair| Some(Match::touching(pair.nominal, size, pair.axis, 1.0));
        let touching = Model::fit(seams().map(|(pair, ..)| (pair, join(pair))), size);
        let needed = TELLING * (strong as f64 + if is_stated { -1.0 } else { 1.0 });
        if may_touch && odds[0] + odds[1] > needed {
            return Ok(touching);
        }
        if is_informed || clear > 0 || agreeing >= CROWD {
            return Ok(model);
        }
        if strong > 0 {
            return Ok(if agreeing > 1 { model } else { model.guessed() });
        }
        // One speck is the best guess at the overlap. Failing that, edge to edge hides no pixel.
        let specks = seams().filter_map(|(pair, _, overlap)| Some((pair, (*overlap)?)));
        let specks = specks.filter(|(pair, (found, odds))| {
            *odds > TELLING || found.quality >= CLOSE && model.bounds(pair).contains(found.offset)
        });
        Ok(match specks.max_by(|a, b| a.1.1.total_cmp(&b.1.1)) {
            Some((pair, (found, _))) if agreeing == 0 => {
                let found = Match { evidence: Evidence::Strong, ..found };
                Model::fit([(pair, Some(found))].into_iter(), size)
            }
            None if may_touch => touching,
            _ => model,
        }
        .guessed())
    }

    /// Searches seams from all over the plate at every overlap, until enough of them agree.
    fn survey(&mut self, is_informed: bool, span: Span) -> Result<()> {
        let (size, unmeasured) = (self.size(), self.model());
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
            self.update(&tasks, span, &|matcher, pair, _| {
                let near = [unmeasured.surroundings(pair)];
                let near = is_informed.then(|| matcher.measure(&near)).flatten();
                let near = near.and_then(|near| matcher.check_edges(Some(near), pair.nominal));
                if near.is_some_and(|near| near.is_strong()) {
                    return near;
                }
                // A sample that repeats itself matches in many places, and the layout knows which.
                let far =
                    matcher.check_edges(matcher.measure(&everywhere(pair, size)), pair.nominal);
                far.filter(|far| near.is_none_or(|near| near.quality < RIVAL * far.quality))
                    .or(near)
            })?;
            done = end;
        }
        Ok(())
    }

    /// Whether there is just one line of tiles. It may have been moved by hand, with any step, and
    /// it has no loop of seams by which to check one.
    pub fn is_a_line(&self) -> bool {
        matches!(&self.wells[..], [Ok(Well { plan, .. })] if plan.pairs.len() < plan.positions.len())
    }

    fn size(&self) -> [f64; 2] {
        self.format.size.map(|side| side as f64)
    }

    fn model(&self) -> Model {
        let wells = self.wells.iter().flatten();
        let seams = wells.flat_map(|well| well.plan.pairs.iter().zip(well.matches.iter().copied()));
        Model::fit(seams, self.size())
    }

    /// The seams that have both their tiles and are `wanted`.
    fn tasks(&self, wanted: impl Fn(&Pair, Option<Match>) -> bool) -> Vec<Task> {
        let mut tasks = Vec::new();
        for (index, well) in self.wells.iter().enumerate() {
            let Ok(Well { source, plan, matches }) = well else { continue };
            for (seam, pair) in plan.pairs.iter().enumerate() {
                if source.has_both(pair.tiles) && wanted(pair, matches[seam]) {
                    tasks.push([index, seam]);
                }
            }
        }
        tasks
    }

    /// Replaces the match of each task by what `search` makes of its tiles and its old match.
    fn update(&mut self, tasks: &[Task], span: Span, search: Search) -> Result<()> {
        for ([index, seam], found) in self.visit(tasks, span, search)? {
            if let Ok(well) = &mut self.wells[index] {
                well.matches[seam] = found;
            }
        }
        Ok(())
    }

    /// What `look` makes of each task's tiles and match. A tile that cannot be read fails its well.
    fn visit<R: Clone + Send>(
        &mut self,
        tasks: &[Task],
        span: Span,
        look: impl Fn(&Matcher, &Pair, Option<Match>) -> R + Sync,
    ) -> Result<Vec<(Task, R)>> {
        let target = |&[index, seam]: &Task| {
            (index, self.wells[index].as_ref().ok().map(|well| well.plan.pairs[seam].tiles[1]))
        };
        // Threads take the tasks in order, so that a tile is still kept when the next row needs
        // it. One takes all the seams that end at a tile, so that none waits for another's read.
        let groups: Vec<&[Task]> = tasks.chunk_by(|a, b| target(a) == target(b)).collect();
        let cache = Cache::new(self.format, self.tiles_to_keep());
        let (next, counter) = (AtomicUsize::new(0), span.counter(groups.len()));
        let shares = rayon::broadcast(|_| {
            let mut results = Vec::new();
            while let Some(&group) = groups.get(next.fetch_add(1, Relaxed)) {
                for &[index, seam] in group {
                    let Ok(well) = &self.wells[index] else { continue };
                    let pair = &well.plan.pairs[seam];
                    let [b, a] = [1, 0].map(|end| cache.get(index, &well.source, pair.tiles[end]));
                    let found = a.and_then(|a| {
                        let b = b?;
                        let matcher = Matcher::new(&a, &b, pair.axis, self.pattern.as_ref());
                        Ok(look(&matcher, pair, well.matches[seam]))
                    });
                    results.push(([index, seam], found));
                }
                counter.advance(1).inspect_err(|_| next.store(groups.len(), Relaxed))?;
            }
            Ok::<_, Error>(results)
        });
        let mut results = shares.into_iter().collect::<Result<Vec<_>>>()?.concat();
        results.sort_by_key(|result| result.0);
        let mut seen = Vec::new();
        for (task @ [index, _], found) in results {
            match (&mut self.wells[index], found) {
                (Ok(_), Ok(found)) => seen.push((task, found)),
                (well @ Ok(_), Err(error)) => *well = Err(error),
                (Err(_), _) => {}
            }
        }
        Ok(seen)
    }

    /// At most how many tiles are read between two uses of one, and a few for each thread.
    fn tiles_to_keep(&self) -> usize {
        let longest_gap = |plan: &Plan| {
            let mut last_use = vec![None; plan.positions.len()];
            let pairs = plan.pairs.iter().enumerate();
            let uses = pairs.flat_map(|(at, pair)| pair.tiles.map(|tile| (at, tile)));
            uses.filter_map(|(at, tile)| Some(at - last_use[tile].replace(at)?)).max()
        };
        let gaps = self.wells.iter().flatten().filter_map(|well| longest_gap(&well.plan));
        gaps.max().unwrap_or(0) + 2 + 4 * rayon::current_num_threads()
    }
}

type Search<'a> = &'a (dyn Fn(&Matcher, &Pair, Option<Match>) -> Option<Match> + Sync);

/// The match, if the stage model expects it or the tiles' edges allow it.
fn checked(matcher: &Matcher, pair: &Pair, found: Option<Match>, model: &Model) -> Option<Match> {
    match found? {
        found if model.supports(pair, found) => Some(found),
        found => matcher.check_edges(Some(found), pair.nominal),
    }
}
