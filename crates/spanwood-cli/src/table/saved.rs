//! Reading a table to match one that was fitted: a saved model's, or the points of a search.

use std::collections::HashSet;
use std::iter::zip;
use std::path::Path;

use spanwood::{CategoricalColumn, Columns, Metric, Model};
use spanwood_io::{Choice, Column, Fitted, Table};

use super::gaps::{Gaps, Missing};
use super::{Data, Originals, TableArgs, categories};
use crate::Result;
use crate::engine::Engine;
use crate::plot::PlotArgs;
use crate::report::counted;

/// What needs the fitted columns, for a message that they are not there.
#[derive(Clone, Copy)]
struct User {
    name: &'static str,
    remedy: &'static str,
}

const MODEL: User =
    User { name: "the model", remedy: "; choose them with --columns, in the model's order" };
const SEARCH: User =
    User { name: "the search", remedy: "; give the queries the columns of the points" };

impl TableArgs {
    /// Reads the model's columns, and prepares them as they were for the fit. The model is given
    /// up first, so that its rows are not held beside the table.
    pub fn load_for(&self, model: Model, plot: &PlotArgs, engine: &Engine) -> Result<Data> {
        let (saved, width) = (model.columns().clone(), model.width());
        let are_angles = model.metric() == Metric::Haversine;
        drop(model);
        self.load_like(MODEL, saved, width, are_angles, plot, engine)
    }

    /// Reads queries, and prepares their columns as those of the points were. They have the kept
    /// columns too, unless those come from a file of their own.
    pub fn load_queries(&self, path: &Path, points: &Data, engine: &Engine) -> Result<Data> {
        let queries = Self {
            points: path.to_owned(),
            sheet: None,
            columns: Vec::new(),
            exclude: Vec::new(),
            missing: self.missing,
            na_values: self.na_values.clone(),
            keep: if self.keep_from.is_none() { self.keep.clone() } else { Vec::new() },
            keep_from: None,
        };
        let (prepared, width) = (points.preparation.clone(), points.array().width);
        queries.load_like(SEARCH, prepared, width, points.are_angles, &PlotArgs::default(), engine)
    }

    fn load_like(
        &self,
        user: User,
        mut saved: Columns,
        width: usize,
        are_angles: bool,
        plot: &PlotArgs,
        engine: &Engine,
    ) -> Result<Data> {
        let fitted = fitted(&saved, width);
        let has_medians = saved.rules.iter().any(|rule| !rule.fill.is_nan());
        let policy = match self.missing {
            Some(Missing::Median) if !has_medians => {
                return Err("the model holds no medians; fit it with --missing median".into());
            }
            Some(policy) => policy,
            None if has_medians => Missing::Median,
            None => Missing::Skip,
        };
        if policy != Missing::Median {
            saved.rules.iter_mut().for_each(|rule| rule.fill = f64::NAN);
        }
        Data::ready(engine, || {
            let choice = Choice {
                fitted: Some(fitted.clone()),
                prefers_embeddings: true,
                ..Choice::default()
            };
            let mut table = self.read(plot, choice)?;
            self.compare(user, &mut table, &fitted.columns)?;
            categories::encode_as(&mut table, &saved.categorical)?;
            let gaps = Gaps::find(&table, policy)?;
            Ok(Data::new(table, gaps, saved, are_angles, Originals::Dropped).by_a_model())
        })
    }

    /// Refuses another number of columns, and says where their order had to be taken on trust.
    fn compare(
        &self,
        User { name: user, remedy }: User,
        table: &mut Table,
        fitted: &[Column],
    ) -> spanwood_io::Result<()> {
        let has_names = |columns: &[Column]| columns.iter().any(|column| column.name.is_some());
        let categorical = table.categorical.iter().map(|(column, _)| column);
        let columns = Vec::from_iter(table.columns.iter().chain(categorical).cloned());
        let (found, wanted) = (Column::list(&columns), Column::list(fitted));
        if columns.len() != fitted.len() {
            let names = if has_names(fitted) { format!(" ({wanted})") } else { String::new() };
            return Err(table.file.error(format!(
                "{user} needs {}{names}, but found {} ({found}){remedy}",
                counted(fitted.len(), "column"),
                columns.len()
            )));
        }
        // A vector's places have one order.
        let are_several = fitted.iter().any(|column| column.index != fitted[0].index);
        let are_bare = are_several && has_names(fitted) && !has_names(&columns);
        let name = |column: &Column| column.name.as_deref().map(str::to_lowercase);
        let names: HashSet<String> = fitted.iter().filter_map(name).collect();
        let is_astray = |(found, wanted): (&Column, &Column)| {
            name(found) != name(wanted) && name(found).is_some_and(|name| names.contains(&name))
        };
        let cause = match self.columns.is_empty() {
            true => are_bare.then_some("its columns have no names"),
            false => {
                zip(&columns, fitted).any(is_astray).then_some("--columns is in the model's order")
            }
        };
        let text = cause.map(|cause| format!("{cause}, so {found} are taken as {wanted}"));
        table.warnings.extend(text.map(|text| table.file.remark(text)));
        Ok(())
    }
}

/// Columns that came from no file stand in their own order.
fn fitted(saved: &Columns, count: usize) -> Fitted {
    let column = |at: usize| Column {
        index: saved.positions.get(at).map_or(at, |&position| position as usize),
        name: saved.names.get(at).cloned().flatten(),
    };
    let mut next = count - saved.indicators();
    let mut columns: Vec<Column> = (0..next).map(column).collect();
    for CategoricalColumn { name, categories } in &saved.categorical {
        columns.push(Column { name: name.clone(), ..column(next) });
        next += categories.len();
    }
    Fitted { columns, categorical: saved.categorical.len(), file_width: saved.file_width }
}
