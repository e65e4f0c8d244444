//! File names as people number them: `tile_2` comes before `tile_10`.

use std::collections::{BTreeMap, BTreeSet};

/// What to sort names by.
pub fn key(name: &str) -> (Vec<(usize, String)>, String) {
    let part = |run: &str| match is_number(run) {
        true => (run.trim_start_matches('0').len(), run.trim_start_matches('0').to_owned()),
        false => (usize::MAX, run.to_lowercase()),
    };
    (runs(name).map(part).collect(), name.to_owned())
}

/// Each of the names once, in natural order.
pub fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut names: Vec<&str> = names.collect::<BTreeSet<_>>().into_iter().collect();
    names.sort_by_cached_key(|name| key(name));
    names
}

/// The indices of the largest set of names that differ only in their numbers.
pub fn family(names: &[&str]) -> Vec<usize> {
    let mut families: BTreeMap<Vec<String>, Vec<usize>> = BTreeMap::new();
    for (index, name) in names.iter().enumerate() {
        let skeleton = runs(name).map(|run| if is_number(run) { "" } else { run });
        families.entry(skeleton.map(str::to_lowercase).collect()).or_default().push(index);
    }
    families.into_values().max_by_key(Vec::len).unwrap_or_default()
}

/// The numbers that vary within a family: a list for each place in the names.
pub fn counters(family: &[&str]) -> Vec<Vec<usize>> {
    let numbers =
        |name| runs(name).filter(|run| is_number(run)).map(|run| run.parse().unwrap_or(usize::MAX));
    let places = family.first().map_or(0, |name| numbers(name).count());
    let counter =
        |place| family.iter().filter_map(|name| numbers(name).nth(place)).collect::<Vec<_>>();
    (0..places)
        .map(counter)
        .filter(|counter| counter.iter().any(|&number| number != counter[0]))
        .collect()
}

fn is_number(run: &str) -> bool {
    run.starts_with(|first: char| first.is_ascii_digit())
}

/// The name, cut wherever digits start or end.
fn runs(mut name: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = name.find(|next: char| next.is_ascii_digit() != is_number(name));
        let (run, rest) = name.split_at(end.unwrap_or(name.len()));
        name = rest;
        (!run.is_empty()).then_some(run)
    })
}
