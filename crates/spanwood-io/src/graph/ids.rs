//! Numbering the nodes from 0, whatever the file calls them.
//!
//! An id is its text: `7`, `07` and `7.0` are three nodes. Most files use plain small numbers,
//! which stand for themselves while the file is read and need no look-up.

use spanwood_core::parallel::*;

use crate::table::cells::Cells;
use crate::table::dictionary::Dictionary;
use crate::table::texts::Texts;

/// Codes from here up stand for texts, in the order of their first use.
const FIRST_TEXT: u32 = 1 << 31;

/// The texts that are looked up at a time.
const BATCH: usize = 256;

/// The sources and the targets so far, as codes. End 0 is the source.
#[derive(Default)]
pub struct Ids {
    codes: [Vec<u32>; 2],
    /// One more than the greatest id that is its own code.
    bound: u32,
    dictionary: Dictionary,
    /// Texts that have no code yet, and the end and the edge of each.
    waiting: Texts,
    places: Vec<(usize, usize)>,
}

impl Ids {
    pub fn edges(&self) -> usize {
        self.codes[0].len()
    }

    /// The memory that they take.
    #[inline]
    pub fn bytes(&self) -> usize {
        8 * self.edges() + self.dictionary.bytes()
    }

    /// Whether the next ids might have no codes left.
    pub fn is_full(&self) -> bool {
        self.dictionary.len() + 2 * BATCH >= FIRST_TEXT as usize
    }

    /// Adds an id that is known by its value.
    #[inline]
    pub fn push_number(&mut self, end: usize, id: u64) {
        if id >= FIRST_TEXT.into() {
            return self.push_text(end, itoa::Buffer::new().format(id).as_bytes());
        }
        self.bound = self.bound.max(id as u32 + 1);
        self.codes[end].push(id as u32);
    }

    /// Adds an id that is known by its spelling.
    pub fn push_text(&mut self, end: usize, id: &[u8]) {
        self.places.push((end, self.codes[end].len()));
        self.waiting.push(id);
        self.codes[end].push(FIRST_TEXT);
        if self.places.len() == BATCH {
            self.look_up();
        }
    }

    fn look_up(&mut self) {
        let positions = self.dictionary.positions(&self.waiting);
        for ((end, edge), position) in self.places.drain(..).zip(positions) {
            self.codes[end][edge] += position;
        }
        self.waiting.clear();
    }

    /// The ends as node numbers: first the plain numbers in ascending order, which keeps the
    /// file's neighbours close in memory, and then the texts.
    pub fn number(mut self) -> ([Vec<u32>; 2], Names) {
        self.look_up();
        let (mut codes, texts) = (self.codes, self.dictionary.into_texts());
        let plain = codes.iter().flatten().copied().filter(|&code| code < FIRST_TEXT);
        let ranks = Ranks::new(plain, self.bound, codes[0].len());
        let count = ranks.numbers.len() as u32;
        if count < self.bound || texts.len() > 0 {
            codes.par_iter_mut().flatten().for_each(|code| {
                *code =
                    code.checked_sub(FIRST_TEXT).map_or_else(|| ranks.of(*code), |at| count + at);
            });
        }
        (codes, Names { numbers: ranks.numbers, texts })
    }
}

/// The distinct numbers in use, and where each stands among them.
struct Ranks {
    numbers: Vec<u32>,
    /// For each run of 32 numbers, those in use as bits, and how many lie below it.
    /// Empty if the numbers are so sparse that it would outweigh the edges.
    runs: Vec<[u32; 2]>,
}

impl Ranks {
    fn new(used: impl Iterator<Item = u32>, bound: u32, edges: usize) -> Self {
        let runs = bound.div_ceil(32) as usize;
        if runs > edges {
            let mut numbers: Vec<u32> = used.collect();
            numbers.par_sort_unstable();
            numbers.dedup();
            numbers.shrink_to_fit();
            return Self { numbers, runs: Vec::new() };
        }
        let (mut numbers, mut runs) = (Vec::new(), vec![[0_u32; 2]; runs]);
        used.for_each(|number| runs[number as usize / 32][0] |= 1 << (number % 32));
        for (run, [bits, below]) in (0..).zip(&mut runs) {
            *below = numbers.len() as u32;
            let mut left = *bits;
            while left != 0 {
                numbers.push(32 * run + left.trailing_zeros());
                left &= left - 1;
            }
        }
        Self { numbers, runs }
    }

    #[inline]
    fn of(&self, number: u32) -> u32 {
        match self.runs.get(number as usize / 32) {
            Some([bits, below]) => below + (bits & ((1 << (number % 32)) - 1)).count_ones(),
            None => self.numbers.partition_point(|&other| other < number) as u32,
        }
    }
}

/// What the file calls each node.
#[derive(Debug)]
pub struct Names {
    /// The first nodes, ascending.
    numbers: Vec<u32>,
    /// The rest.
    texts: Texts,
}

impl Names {
    pub fn len(&self) -> usize {
        self.numbers.len() + self.texts.len()
    }

    /// The nodes whose ids are not plain small numbers, and those ids.
    pub fn texts(&self) -> impl Iterator<Item = (u32, &[u8])> + Clone {
        (self.numbers.len() as u32..).zip(self.texts.iter())
    }

    /// Whether a node has this plain small number for its id.
    pub fn has_number(&self, id: u32) -> bool {
        self.numbers.binary_search(&id).is_ok()
    }

    /// The ids of these nodes.
    pub fn cells(&self, nodes: impl Iterator<Item = u32>) -> Cells {
        if self.texts.len() == 0 {
            return Cells::Whole(nodes.map(|node| self.numbers[node as usize].into()).collect());
        }
        let (mut ids, mut buffer) = (Texts::default(), itoa::Buffer::new());
        for node in nodes.map(|node| node as usize) {
            match self.numbers.get(node) {
                Some(&number) => ids.push(buffer.format(number)),
                None => ids.push(self.texts.get(node - self.numbers.len())),
            }
        }
        Cells::Verbatim(ids)
    }
}
