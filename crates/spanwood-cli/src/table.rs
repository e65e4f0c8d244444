//! From an analyst's table to points: the options and the steps that every command on points shares.

mod categories;
mod checks;
mod data;
mod gaps;
mod places;
mod preparation;
mod saved;

use std::path::{Path, PathBuf};

use spanwood::Metric;
use spanwood_io::{Choice, EVERY_COLUMN, STANDARD_STREAM, Side, Table};

pub use self::data::{Data, Originals};
use self::gaps::{Gaps, Missing};
use self::preparation::Scale;
use crate::Result;
use crate::plot::PlotArgs;

pub const OUTPUT: &str = "Output, as CSV unless the name ends in .tsv, .gz, .parquet or .npy";
pub const COLUMNS: &str = "Columns, by name or by number from 1";

#[derive(clap::Args)]
pub struct TableArgs {
    /// A table with one row a point: CSV, TSV, JSON Lines, .xlsx, Parquet, Arrow, .npy or a folder
    /// of Parquet or Arrow parts; - for standard input
    points: PathBuf,

    /// The sheet of a workbook, by name or by number from 1 [default: the first]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,

    /// The columns to use [default: all but text, row numbers, and numbers beside an embedding]
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = COLUMNS)]
    columns: Vec<String>,

    /// Columns not to use
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = COLUMNS)]
    exclude: Vec<String>,

    /// What to do with an empty, NA or NaN cell [default: skip]
    #[arg(long, value_name = "HOW", ignore_case = true, help_heading = COLUMNS)]
    missing: Option<Missing>,

    /// Further words or numbers that mark a missing value, such as -999
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = COLUMNS)]
    #[arg(allow_hyphen_values = true)]
    na_values: Vec<String>,

    /// Carry these columns into the output; '*' is all of them
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = COLUMNS)]
    keep: Vec<String>,

    /// Take the kept columns from this file, which has a row for each point [default: all of them]
    #[arg(long, value_name = "FILE", help_heading = COLUMNS)]
    keep_from: Option<PathBuf>,
}

/// How columns become comparable.
#[derive(clap::Args)]
pub struct ScaleArgs {
    /// Put the columns on one scale, so that their units do not decide the result
    #[arg(long, value_name = "HOW", ignore_case = true, help_heading = COLUMNS)]
    scale: Option<Scale>,

    /// Use these columns as categories; '*' is all that look so; implies --scale standard
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = COLUMNS)]
    categorical: Vec<String>,
}

impl ScaleArgs {
    /// Refuses what would distort the places that haversine measures between.
    pub fn check(&self, metric: Metric) -> Result<()> {
        let refusal = match self.scale {
            _ if metric != Metric::Haversine => return Ok(()),
            _ if !self.categorical.is_empty() => "there can be no --categorical",
            Some(Scale::Standard | Scale::Robust) => "the only --scale is radians",
            _ => return Ok(()),
        };
        Err(format!("--metric haversine takes angles, so {refusal}").into())
    }
}

/// The options of every command that fits a model.
#[derive(clap::Args)]
pub struct FitArgs {
    #[command(flatten)]
    pub scale: ScaleArgs,

    /// Save the model, with its columns, scales and medians, for `spanwood predict` or Python
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
}

impl TableArgs {
    /// The files that will be read, all of which are there.
    pub fn inputs(&self, plot: &PlotArgs, other: Option<&Path>) -> Result<Vec<PathBuf>> {
        let sides = self.keep_from.iter().chain(&plot.plot_from).map(PathBuf::as_path);
        let inputs: Vec<&Path> = other.into_iter().chain([&*self.points]).chain(sides).collect();
        if inputs.iter().filter(|&&input| input == STANDARD_STREAM).count() > 1 {
            return Err("only one file can come from standard input".into());
        }
        Ok(inputs.into_iter().map(Table::files).collect::<Result<Vec<_>, _>>()?.concat())
    }

    pub fn keeps_columns(&self) -> bool {
        !self.keep.is_empty() || self.keep_from.is_some()
    }

    /// Reads the table and the files beside it. These options add to the job's own `choice`.
    fn read(&self, plot: &PlotArgs, choice: Choice) -> spanwood_io::Result<Table> {
        let here = |words: &[String], side: &Option<PathBuf>| match side {
            None => words.to_vec(),
            Some(_) => Vec::new(),
        };
        let or_all = |words: &[String]| match words {
            [] => vec![EVERY_COLUMN.to_owned()],
            words => words.to_vec(),
        };
        let choice = Choice {
            sheet: self.sheet.clone(),
            missing: self.na_values.clone(),
            columns: self.columns.clone(),
            exclude: self.exclude.clone(),
            keep: here(&self.keep, &self.keep_from),
            plot: here(&plot.plot_columns, &plot.plot_from),
            ..choice
        };
        let sides = [
            (&self.keep_from, Choice { keep: or_all(&self.keep), ..Choice::default() }),
            (&plot.plot_from, Choice { plot: or_all(&plot.plot_columns), ..Choice::default() }),
        ];
        let sides =
            sides.iter().filter_map(|(path, choice)| Some(Side::read(path.as_ref()?, choice)));
        let sides = sides.collect::<spanwood_io::Result<Vec<_>>>()?;
        let mut table = Table::read(&self.points, &choice)?;
        sides.into_iter().try_for_each(|side| side.join(&mut table))?;
        Ok(table)
    }

    /// Reads the table, and fits a preparation to it.
    pub fn load(
        &self,
        plot: &PlotArgs,
        ScaleArgs { scale, categorical }: &ScaleArgs,
        metric: Metric,
        originals: Originals,
    ) -> spanwood_io::Result<Data> {
        let are_angles = metric == Metric::Haversine;
        let mut scale = scale.or((!categorical.is_empty()).then_some(Scale::Standard));
        let choice = Choice {
            categorical: categorical.clone(),
            prefers_embeddings: scale.is_none() && !are_angles,
            ..Choice::default()
        };
        let mut table = self.read(plot, choice)?;
        if are_angles {
            places::select(&mut table, !self.columns.is_empty())?;
            let are_degrees = places::are_degrees(&table)?;
            scale = scale.or(are_degrees.then_some(Scale::Radians));
        }
        let doubts = checks::doubts(&table, scale.is_some() || are_angles);
        table.warnings.extend(doubts);
        categories::encode(&mut table)?;
        let gaps = Gaps::find(&table, self.missing.unwrap_or(Missing::Skip))?;
        let preparation = preparation::fit(&table, &gaps, scale, metric)?;
        Ok(Data::new(table, gaps, preparation, are_angles, originals))
    }
}
