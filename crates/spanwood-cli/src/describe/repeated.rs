//! Whether the clusters are just the values of one column.
//!
//! They are if each predicts the other, by Goodman and Kruskal's lambda: the share of the errors in
//! guessing the commonest value of one that knowing the other avoids.

use std::collections::HashMap;

use spanwood_io::Column;

use crate::table::Data;

/// It is judged on an even sample of about this many clustered rows.
const SAMPLE: usize = 20_000;
const LEAST_LAMBDA: f64 = 0.95;

/// That column, among several, and whether it is used as a number.
pub fn column<'a>(labels: &[i32], data: &'a Data) -> Option<(&'a Column, bool)> {
    let (numbers, categorical) = (data.originals(), &data.table.categorical);
    if numbers.columns.len() + categorical.len() < 2 {
        return None;
    }
    let clustered = (0..labels.len()).filter(|&row| labels[row] >= 0);
    let rows: Vec<usize> = clustered.clone().step_by(clustered.count() / SAMPLE + 1).collect();
    let is_repeated = |value: &dyn Fn(usize) -> u64| {
        let mut counts = HashMap::<[u64; 2], usize>::new();
        // Values that hardly repeat would predict any labels.
        let repeats = rows.iter().all(|&row| {
            *counts.entry([labels[row] as u64, value(row)]).or_default() += 1;
            counts.len() <= (rows.len() / 4).min(1000)
        });
        repeats && (0..2).all(|guessed| lambda(&counts, guessed) >= LEAST_LAMBDA)
    };
    let of_numbers = numbers
        .scalars()
        .into_iter()
        .find(|&at| is_repeated(&|row| (data.array().get(row, at) + 0.0).to_bits()));
    of_numbers.map(|at| (&numbers.columns[at], true)).or_else(|| {
        let found = categorical.iter().find(|(_, c)| is_repeated(&|row| c.codes[row].into()));
        found.map(|(column, _)| (column, false))
    })
}

/// For one side of the pairs, given the other. It is 0 if that side never varies.
fn lambda(counts: &HashMap<[u64; 2], usize>, guessed: usize) -> f64 {
    let (mut totals, mut modes) = (HashMap::<u64, usize>::new(), HashMap::<u64, usize>::new());
    for (pair, &count) in counts {
        *totals.entry(pair[guessed]).or_default() += count;
        let mode = modes.entry(pair[1 - guessed]).or_default();
        *mode = count.max(*mode);
    }
    let (rows, commonest) =
        (counts.values().sum::<usize>(), totals.into_values().max().unwrap_or(0));
    (modes.values().sum::<usize>() - commonest) as f64 / (rows - commonest).max(1) as f64
}
