//! DBSCAN of given distances, on the host. Of core rows at one distance, a row joins the first.

use spanwood_core::{
    ArrayAccess, Bits, DbscanLabels, DisjointSets, EdgeList, Error, Observer, Points, Result, Span,
    Stage, check_nodes, reserve, stop,
};

use super::weights::Weights;
use super::{Dbscan, DbscanClustering};
use crate::{Graph, NOISE};

/// Distances from some rows to others.
#[derive(Clone, Copy)]
pub enum Entries<'a> {
    Dense(Points<'a>),
    /// With the number of rows at each end.
    Sparse(EdgeList<'a>, [usize; 2]),
}

impl<'a> Entries<'a> {
    /// The entries of a matrix of this shape, or of a square one.
    pub fn of_graph(Graph(list): Graph<'a>, shape: Option<[usize; 2]>) -> Result<Self> {
        if list.arrays().iter().any(|array| array.gpu().is_some()) {
            return Err(Error::shape("a graph of distances must be on the host".to_owned()));
        }
        let count = |end: usize| {
            check_nodes(
                EdgeList::ENDS[end],
                &list.ends[end],
                shape.map(|shape| shape[end]).or(list.nodes),
            )
        };
        let nodes = count(0)?.max(count(1)?).max(list.nodes.unwrap_or(0));
        Ok(Self::Sparse(list, shape.unwrap_or([nodes; 2])))
    }

    pub fn shape(&self) -> [usize; 2] {
        match *self {
            Self::Dense(table) => table.array().shape,
            Self::Sparse(_, shape) => shape,
        }
    }

    /// Visits each entry that is at most `eps`, by its row, its column and its distance.
    fn within(&self, eps: f64, mut visit: impl FnMut(usize, usize, f64)) -> Result<()> {
        let mut entry = |row: usize, column: usize, distance: f64| {
            if distance <= eps {
                visit(row, column, distance);
            }
            // NaN stands for a row that has no distances, which is then near nothing.
            if distance < 0.0 {
                let reason = format!(
                    "the distance from row {row} to row {column} (counting from 0) is {distance}"
                );
                return Err(Error::shape(reason));
            }
            Ok(())
        };
        match self {
            Self::Dense(table) => {
                let mut values = vec![0.0; table.columns()];
                (0..table.rows()).try_for_each(|row| {
                    stop::check();
                    table.array().read_row(row, &mut values);
                    values
                        .iter()
                        .enumerate()
                        .try_for_each(|(column, &distance)| entry(row, column, distance))
                })
            }
            Self::Sparse(list, _) => (0..list.edges()).try_for_each(|at| {
                stop::check_at(at);
                let [row, column] = list.ends.map(|end| end.kind.integer(end.bits(at)) as usize);
                entry(
                    row,
                    column,
                    list.weights.map_or(1.0, |weights| weights.kind.real(weights.bits(at))),
                )
            }),
        }
    }

    /// Each row's label if none of its distances is finite, and otherwise [`NOISE`].
    fn blank_labels(&self) -> Vec<i32> {
        let Self::Dense(table) = self else { return vec![NOISE; self.shape()[0]] };
        let mut values = vec![0.0; table.columns()];
        let label = |row: usize| {
            table.array().read_row(row, &mut values);
            match values.iter().any(|distance| distance.is_finite()) {
                true => NOISE,
                false if values.iter().all(|distance| distance.is_nan()) => crate::MISSING,
                false => crate::INFINITE,
            }
        };
        (0..table.rows()).map(label).collect()
    }
}

/// For each of some rows, the nearest core row that it has been offered.
struct NearestCores(Vec<Option<(f64, usize)>>);

impl NearestCores {
    fn offer(&mut self, row: usize, core: usize, distance: f64) {
        if self.0[row].is_none_or(|best| (distance, core) < best) {
            self.0[row] = Some((distance, core));
        }
    }

    fn labels(self, blank: Vec<i32>, of_core: impl Fn(usize) -> i32) -> Vec<i32> {
        self.0
            .into_iter()
            .zip(blank)
            .map(|(best, blank)| best.map_or(blank, |(_, core)| of_core(core)))
            .collect()
    }
}

pub fn fit(
    settings: &Dbscan,
    entries: Entries,
    weights: Option<&[f64]>,
    observer: Observer,
) -> Result<DbscanClustering> {
    let device = settings.device.cpu_for(format_args!("the {} metric", settings.metric))?;
    let [rows, columns] = entries.shape();
    if rows != columns {
        return Err(Error::shape(format!(
            "distances must be a square table, but they are {rows} by {columns}"
        )));
    }
    reserve(64 * rows, format_args!("the labels of {rows} rows"))?;
    let (weights, blank) = (Weights::new(weights, rows)?, entries.blank_labels());
    let links = |visit: &mut dyn FnMut(usize, usize, f64)| {
        entries.within(settings.eps, |a, b, distance| {
            if a != b && blank[b] == NOISE {
                visit(a, b, distance);
            }
        })
    };

    Span::begin(observer, Stage::CoreDistances)?;
    let mut sums = Vec::from_iter((0..rows).map(|row| weights.of(row)));
    links(&mut |row, other, _| sums[row] += weights.of(other))?;
    let is_core =
        |row: usize| blank[row] == NOISE && weights.reach(sums[row], settings.min_samples);
    let are_core = Vec::from_iter((0..rows).map(is_core));

    Span::begin(observer, Stage::Labelling)?;
    let mut sets = DisjointSets::new(rows);
    let mut nearest =
        NearestCores((0..rows).map(|row| are_core[row].then_some((0.0, row))).collect());
    links(&mut |row, other, distance| match (are_core[row], are_core[other]) {
        (true, true) => sets.unite(row as u32, other as u32),
        (true, false) => nearest.offer(other, row, distance),
        (false, _) => {}
    })?;
    let labels = nearest.labels(blank, |core| sets.find(core as u32) as i32);
    Ok(DbscanClustering::new(
        settings.clone(),
        DbscanLabels::numbered(labels, &are_core),
        device,
        Vec::new(),
    ))
}

/// The label of each new row's nearest core row, given its distances to the fitted rows.
pub fn predict(clustering: &DbscanClustering, entries: Entries) -> Result<Vec<i32>> {
    let (are_core, mut nearest) =
        (clustering.are_core(), NearestCores(vec![None; entries.shape()[0]]));
    entries.within(clustering.settings().eps, |row, other, distance| {
        if are_core[other] {
            nearest.offer(row, other, distance);
        }
    })?;
    Ok(nearest.labels(entries.blank_labels(), |core| clustering.labels()[core]))
}
