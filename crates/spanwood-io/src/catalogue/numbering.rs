//! Which place of a grid each file belongs in.

use super::{left_out, natural};

/// Numbers in file names, read as a place in a grid.
pub struct Numbering {
    /// For each counter: what it is called, its first value, and how many values it has.
    counters: Vec<(&'static str, usize, usize)>,
    /// What had to be assumed.
    pub doubt: Option<String>,
}

impl Numbering {
    /// Fits counters, slowest first, each to its count or else to the values that it takes.
    pub fn new(counters: &[(&'static str, &[usize], Option<usize>)]) -> Result<Self, String> {
        let mut numbering = Self { counters: Vec::new(), doubt: None };
        for &(noun, values, count) in counters {
            let (least, most) =
                (values.iter().min().unwrap_or(&0), values.iter().max().unwrap_or(&0));
            let span = (most - least).saturating_add(1);
            let count = count.unwrap_or(span);
            if span > count {
                return Err(format!(
                    "the {noun}s in the names run from {least} to {most}, but the grid has {count}"
                ));
            }
            let first = if span < count && *most <= count { 1.min(*least) } else { *least };
            if span < count && first > 0 && *most != count {
                numbering.doubt = Some(format!(
                    "the names have the {noun}s {least} to {most} of {count}, which are taken to \
                     be counted from {first}"
                ));
            }
            numbering.counters.push((noun, first, count));
        }
        Ok(numbering)
    }

    /// The number of values of each counter.
    pub fn counts(&self) -> Vec<usize> {
        self.counters.iter().map(|&(.., count)| count).collect()
    }

    /// The place of the file with these numbers.
    pub fn place(&self, numbers: impl IntoIterator<Item = usize>) -> usize {
        let digits = self.counters.iter().zip(numbers);
        digits.fold(0, |place, (&(_, first, count), number)| place * count + number - first)
    }

    /// What to call a place that has no file.
    pub fn hole(&self, mut place: usize) -> String {
        let mut parts = Vec::new();
        for &(noun, first, count) in self.counters.iter().rev() {
            parts.insert(0, format!("{noun} {}", first + place % count));
            place /= count;
        }
        format!("the tile with {}", parts.join(", "))
    }
}

/// The files of a grid, when no pattern says which number is which.
pub struct Guess {
    /// For each place, the index of a name or what to call the hole.
    pub places: Vec<Result<usize, String>>,
    pub doubts: Vec<String>,
}

/// Fills `count` places, in lines of `run`, from names in natural order. If there are not that many
/// names, their numbers tell which files are missing or do not belong.
pub fn guess(names: &[&str], count: usize, run: usize) -> Result<Guess, String> {
    let family = natural::family(names);
    let stray = (0..names.len()).find(|index| family.binary_search(index).is_err());
    if names.len() == count {
        // One odd name among many may be an overview that makes up for a missing tile.
        let odd = stray.filter(|_| 2 * family.len() > count.max(4)).map(|at| {
            format!(
                "{} is not named as the other tiles are, but is taken as tile {}",
                names[at],
                at + 1
            )
        });
        return Ok(Guess { places: (0..count).map(Ok).collect(), doubts: Vec::from_iter(odd) });
    }
    let refusal = || {
        format!(
            "there are {} images for a grid of {count} tiles; check the grid, or give a pattern \
             that picks out the tiles and their places",
            names.len()
        )
    };
    let strays = (0..names.len()).filter(|index| family.binary_search(index).is_err());
    let strays: Vec<_> = strays.map(|index| names[index].to_owned()).collect();
    let mut doubts = Vec::from_iter(left_out(&strays, "is not named as the tiles are"));
    if family.len() == count {
        return Ok(Guess { places: family.into_iter().map(Ok).collect(), doubts });
    }
    let counters = natural::counters(&family.iter().map(|&index| names[index]).collect::<Vec<_>>());
    let numbering = match &counters[..] {
        _ if family.len() > count || family.len() < count.div_ceil(2) => return Err(refusal()),
        [running] => Numbering::new(&[("number", running, Some(count))]),
        [slow, fast] => Numbering::new(&[
            ("first number", slow, Some(count / run)),
            ("second number", fast, Some(run)),
        ]),
        _ => return Err(refusal()),
    };
    let numbering = numbering.map_err(|_| refusal())?;
    let mut places: Vec<_> = (0..count).map(|place| Err(numbering.hole(place))).collect();
    for (member, &index) in family.iter().enumerate() {
        let place = &mut places[numbering.place(counters.iter().map(|counter| counter[member]))];
        if std::mem::replace(place, Ok(index)).is_ok() {
            return Err(refusal());
        }
    }
    doubts.extend(numbering.doubt);
    Ok(Guess { places, doubts })
}
