//! The words that set each cluster's texts apart from all the others.
//!
//! Words are those of Unicode's segmentation (UAX #29), in lower case. One is tested by Dunning's
//! log-likelihood ratio G², on the 2 × 2 table of rows that are in the cluster or not and hold the
//! word or not. Its score is G² × ln(rows / rows that hold it). The second factor, the inverse
//! document frequency, holds back words such as "the", so no language needs a stop list.

use hashbrown::HashMap;
use spanwood_core::parallel::*;
use spanwood_core::{Result, reserve, stop};
use unicode_segmentation::UnicodeSegmentation;

use crate::results::members;
use crate::table::categories::{Encoder, MOST_CATEGORIES};
use crate::table::cells::Cells;
use crate::table::column::Column;
use crate::table::texts::Texts;

/// The most words of one cluster.
const MOST_WORDS: usize = 10;
/// The most words, and the most letters, of its name.
const NAME_WORDS: usize = 3;
const LONGEST_NAME: usize = 40;
/// The G² that chance exceeds once in a hundred times.
const SIGNIFICANT: f64 = 6.63;

/// Each cluster's distinctive words.
pub struct Words {
    /// The position, among the kept columns, of the one that they are from.
    pub column: usize,
    /// For each cluster, the most distinctive first. It may have none.
    pub of_clusters: Vec<Vec<String>>,
}

impl Words {
    /// A short name from the first few of a cluster's words.
    pub fn name<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
        let mut letters = 0;
        let short = words.into_iter().filter(|word| word.chars().count() <= LONGEST_NAME);
        let fitting = short.take(NAME_WORDS).map(String::as_str).take_while(|word| {
            letters += word.chars().count();
            letters <= LONGEST_NAME
        });
        Vec::from_iter(fitting).join(", ")
    }

    /// The words of the kept column of free text that tells the clusters apart best, if any does.
    pub fn find(kept: &[(Column, Cells)], labels: &[i32], clusters: usize) -> Result<Option<Self>> {
        let (mut best, mut best_score) = (None, 0.0);
        for (column, (_, cells)) in kept.iter().enumerate().filter(|(_, (_, c))| c.may_be_text()) {
            reserve(cells.text_bytes(), format_args!("a kept column as text"))?;
            let Some(texts) = cells.scalar_texts().filter(|texts| is_free_text(texts)) else {
                continue;
            };
            // Enough for a word in each row that no other has.
            reserve(2 * texts.bytes() + 200 * labels.len(), format_args!("counting words"))?;
            let ranked = rank(&texts, labels, clusters);
            let score: f64 = ranked.iter().flatten().map(|(_, score)| score).sum();
            if score > best_score {
                let words = |ranked: Vec<_>| ranked.into_iter().map(|(word, _)| word).collect();
                let of_clusters = ranked.into_iter().map(words).collect();
                (best, best_score) = (Some(Self { column, of_clusters }), score);
            }
        }
        Ok(best)
    }
}

/// Whether the cells are more than a few categories, and some may hold several words, unlike ids.
fn is_free_text(texts: &Texts) -> bool {
    let mut encoder = Encoder::default();
    let are_many = texts.iter().any(|text| {
        encoder.push(text);
        encoder.distinct() > MOST_CATEGORIES
    });
    let is_prose = |text: &[u8]| {
        !text.is_ascii() || text.contains(&b' ') && text.iter().any(u8::is_ascii_alphabetic)
    };
    (are_many || !encoder.repeats()) && texts.iter().any(is_prose)
}

/// Each cluster's best words, with their scores. Ties go by the alphabet.
fn rank(texts: &Texts, labels: &[i32], clusters: usize) -> Vec<Vec<(String, f64)>> {
    let mut groups = members(labels, clusters);
    groups.push((0..labels.len()).filter(|&row| labels[row] < 0).collect());
    let counts: Vec<_> = groups.par_iter().map(|rows| rows_with_each_word(texts, rows)).collect();
    let mut totals = HashMap::<&str, usize>::new();
    counts.iter().flatten().for_each(|(word, rows)| *totals.entry(word).or_default() += rows);
    let best = |cluster: usize| {
        let size = groups[cluster].len();
        let repeated = counts[cluster].iter().filter(|&(_, &rows)| rows > 1);
        let scored = repeated.filter_map(|(word, &inside)| {
            let (total, rows) = (totals[&**word], labels.len());
            let keyness = keyness([inside, size], [total, rows]);
            (keyness >= SIGNIFICANT).then(|| (word, keyness * (rows as f64 / total as f64).ln()))
        });
        let mut scored: Vec<_> = scored.collect();
        scored.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
        scored.into_iter().take(MOST_WORDS).map(|(word, score)| (word.clone(), score)).collect()
    };
    (0..clusters).into_par_iter().map(best).collect()
}

/// Numbers, and whatever else starts with no letter, are no words.
fn rows_with_each_word(texts: &Texts, rows: &[usize]) -> HashMap<String, usize> {
    let mut counts = HashMap::<String, usize>::new();
    for (at, &row) in rows.iter().enumerate() {
        stop::check_at(at);
        let text = String::from_utf8_lossy(texts.get(row)).to_lowercase();
        let words = text.unicode_words().filter(|word| word.starts_with(char::is_alphabetic));
        let mut words: Vec<&str> = words.collect();
        words.sort_unstable();
        words.dedup();
        words.into_iter().for_each(|word| *counts.entry_ref(word).or_default() += 1);
    }
    counts
}

/// G² = 2 Σ observed × ln(observed / expected), for a word in `inside` of a cluster's `size` rows
/// and in `total` of all `rows`. It is 0 unless the word is commoner in the cluster than outside.
fn keyness(cluster: [usize; 2], all: [usize; 2]) -> f64 {
    let [[inside, size], [total, rows]] = [cluster, all].map(|pair| pair.map(|count| count as f64));
    if inside * rows <= total * size {
        return 0.0;
    }
    let cells = [
        (inside, size * total),
        (size - inside, size * (rows - total)),
        (total - inside, (rows - size) * total),
        (rows - size - total + inside, (rows - size) * (rows - total)),
    ];
    let terms = cells.into_iter().filter(|&(observed, _)| observed > 0.0);
    2.0 * terms.map(|(observed, margins)| observed * (observed * rows / margins).ln()).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keyness_is_the_g_test() {
        // scipy.stats.chi2_contingency([[8, 2], [5, 85]], False, "log-likelihood")
        assert!((keyness([8, 10], [13, 100]) - 28.6486).abs() < 1e-3);
        assert_eq!([keyness([1, 10], [50, 100]), keyness([10, 10], [100, 100])], [0.0; 2]);
    }
}
