//! Which columns of an edge list hold the source, the target and the weight.

use super::layout::Layout;
use crate::error::{Place, Result};
use crate::table::column::{Column, find};

/// Two names that differ only by one of these, at either end, are the two ends of an edge:
/// `from_id` and `to_id`, or `SrcNId` and `DstNId`. Nodes are not called so.
pub const END_WORDS: &[[&str; 2]] = &[
    ["source", "target"],
    ["source", "destination"],
    ["source", "dest"],
    ["from", "to"],
    ["src", "dst"],
    ["src", "dest"],
    ["src", "tgt"],
    ["origin", "destination"],
    ["origin", "dest"],
];

/// These mark the ends in a row that is known to be a header, but nodes may well be called so.
pub const END_MARKS: &[[&str; 2]] =
    &[["1", "2"], ["a", "b"], ["u", "v"], ["i", "j"], ["start", "end"], ["parent", "child"]];

/// What a weight is called, if not `weight`.
const WEIGHT_WORDS: [&str; 10] =
    ["w", "weights", "cost", "distance", "dist", "length", "value", "score", "count", "similarity"];

/// The user's choice of columns, each by name or by number from 1. The rest follow from the header.
#[derive(Clone, Debug, Default)]
pub struct EdgeColumns {
    /// The sheet of a workbook, by name or by number from 1.
    pub sheet: Option<String>,
    /// The columns of the source and the target.
    pub ends: Option<[String; 2]>,
    /// The column of the weight.
    pub weight: Option<String>,
    /// Read no weights, though the file may have them.
    pub unweighted: bool,
}

impl EdgeColumns {
    pub(super) fn given(&self) -> impl Iterator<Item = &String> {
        self.ends.iter().flatten().chain(&self.weight)
    }

    /// The columns of the source, the target and any weight.
    pub(super) fn choose(&self, layout: &Layout, file: &Place) -> Result<Vec<Column>> {
        let all = &layout.columns;
        let has_header = all.iter().any(|column| column.name.is_some());
        let mut free: Vec<&Column> =
            all.iter().filter(|c| !layout.empty.contains(&c.index)).collect();
        free.retain(|column| !(has_header && all.len() > 2 && column.is_index(all)));
        let given_weight =
            self.weight.as_ref().map(|word| find(all, word.trim(), file)).transpose()?;
        free.retain(|&column| Some(column) != given_weight);

        let named = match &self.ends {
            Some([a, b]) => Some([find(all, a.trim(), file)?, find(all, b.trim(), file)?]),
            None => named_ends(&free, END_WORDS).or_else(|| named_ends(&free, END_MARKS)),
        };
        let unnamed: Vec<&Column> = free.iter().copied().filter(|c| !is_weight(c)).collect();
        let ends = match (named, &unnamed[..], &free[..]) {
            (Some(ends), ..) => ends,
            (None, &[a, b], _) | (None, _, &[a, b]) => [a, b],
            (None, _, &[a, b, _]) if unnamed.len() == 3 => [a, b],
            (None, _, &[a, b, ..]) if !has_header => [a, b],
            (None, _, [] | [_]) => {
                return Err(file.error("an edge needs two columns, for its source and its target"));
            }
            _ => {
                return Err(file.error(format!(
                    "the header does not say which columns are the ends of an edge; \
                     choose among {} with --source and --target",
                    Column::list(all)
                )));
            }
        };
        if ends[0] == ends[1] || given_weight.is_some_and(|weight| ends.contains(&weight)) {
            return Err(file.error("--source, --target and --weight must be different columns"));
        }
        free.retain(|column| !ends.contains(column));
        let weight = match given_weight {
            _ if self.unweighted => None,
            Some(weight) => Some(weight),
            None if has_header => weight_by_name(&free, ends, named.is_some(), layout, file)?,
            // Where the ends are not first, position says nothing of the weight.
            None if free.len() > 1 && ends.iter().any(|end| end.index > 1) => {
                return Err(which_weight(&free, file));
            }
            None => free.first().copied(),
        };
        if let Some(weight) = weight
            && given_weight.is_none()
            && !is_weight(weight)
            && !layout.with_numbers.contains(&weight.index)
        {
            return Err(file.column(weight).error(
                "it should hold the weights, but has no numbers; choose the columns with \
                 --source, --target and --weight, or give --unweighted",
            ));
        }
        Ok(ends.into_iter().chain(weight).cloned().collect())
    }
}

/// The column called `weight`, or else the only one that has a name like it, or else the only one
/// with numbers. If the ends were only guessed, a third column must be the weight to bear that out.
fn weight_by_name<'a>(
    free: &[&'a Column],
    ends: [&Column; 2],
    ends_are_named: bool,
    layout: &'a Layout,
    file: &Place,
) -> Result<Option<&'a Column>> {
    let unused = layout.columns.iter().filter(|column| !ends.contains(column));
    let could_be = |column: &&Column| {
        let is_id = matches!(key(column).as_str(), "id" | "key" | "edge" | "edgeid");
        !ends_are_named || layout.with_numbers.contains(&column.index) && !is_id
    };
    let tiers: [Vec<&Column>; 3] = [
        unused.filter(|column| key(column) == "weight").collect(),
        free.iter().copied().filter(|column| is_weight(column)).collect(),
        free.iter().copied().filter(could_be).collect(),
    ];
    match tiers.iter().find(|tier| !tier.is_empty()).map(Vec::as_slice) {
        None => Ok(None),
        Some(&[only]) => Ok(Some(only)),
        Some(several) => Err(which_weight(several, file)),
    }
}

fn which_weight(candidates: &[&Column], file: &Place) -> crate::Error {
    let candidates: Vec<Column> = candidates.iter().copied().cloned().collect();
    file.error(format!(
        "any of the columns {} could be the weight; choose one with --weight, or give --unweighted",
        Column::list(&candidates)
    ))
}

/// The pair of columns that the bare `words` name, or else the only pair that bears them.
pub fn named_ends<'a>(columns: &[&'a Column], words: &[[&str; 2]]) -> Option<[&'a Column; 2]> {
    let keys: Vec<String> = columns.iter().map(|column| key(column)).collect();
    let mut pairs = Vec::new();
    for (source, name) in keys.iter().enumerate() {
        // The `0,1,2` of pandas are positions, not marks.
        for [from, to] in words.iter().filter(|_| name != "1") {
            let before = name.strip_prefix(from).map(|stem| format!("{to}{stem}"));
            let after = name.strip_suffix(from).map(|stem| format!("{stem}{to}"));
            let is_partner =
                |key: &String| [&before, &after].iter().any(|p| p.as_ref() == Some(key));
            if let Some(target) = keys.iter().position(is_partner) {
                pairs.push((name == from, [columns[source], columns[target]]));
            }
        }
    }
    if pairs.iter().any(|&(is_bare, _)| is_bare) {
        pairs.retain(|&(is_bare, _)| is_bare);
    }
    match pairs[..] {
        [(_, only)] => Some(only),
        _ => None,
    }
}

fn is_weight(column: &Column) -> bool {
    let key = key(column);
    key == "weight" || WEIGHT_WORDS.contains(&key.as_str())
}

/// A column's name without its case, spaces and punctuation.
fn key(column: &Column) -> String {
    let letters = column.name.iter().flat_map(|name| name.chars());
    letters.filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
