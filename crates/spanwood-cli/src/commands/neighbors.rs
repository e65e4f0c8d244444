//! `spanwood neighbors`

use std::path::PathBuf;
use std::time::Instant;

use spanwood::{Error, Metric, NearestNeighbors, NeighborIndex, Neighbors, Points, check_memory};
use spanwood_io::{Cells, Outputs, STANDARD_STREAM, Sheet};

use crate::Result;
use crate::distance::Distance;
use crate::engine::{Engine, METRICS, at_least, metric};
use crate::plot::PlotArgs;
use crate::report::{Report, counted};
use crate::table::{Data, OUTPUT, Originals, ScaleArgs, TableArgs};
use crate::terminal::{self, Bar};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("question").required(true))]
#[command(mut_arg("keep", |arg| {
    arg.help("Add these columns of both rows, as source_NAME and target_NAME; '*' is all of them")
}))]
pub struct Args {
    /// Find this many nearest rows
    #[arg(short, value_name = "N", value_parser = at_least::<1>, group = "question")]
    k: Option<usize>,

    /// Find the rows that are no farther than this
    #[arg(long, value_name = "R", value_parser = Distance::non_negative, group = "question")]
    #[arg(allow_negative_numbers = true)]
    radius: Option<Distance>,

    /// Search from the rows of this table, which has the columns of POINTS [default: from each row
    /// of POINTS, among the others]
    #[arg(long, value_name = "FILE")]
    queries: Option<PathBuf>,

    /// The distance between rows; haversine takes latitude and longitude, in degrees or radians,
    /// and distances such as 100km or 250m
    #[arg(long, value_name = "NAME", default_value = "euclidean", ignore_case = true)]
    #[arg(value_parser = metric(METRICS))]
    metric: Metric,

    #[command(flatten)]
    engine: Engine,

    #[command(flatten)]
    table: TableArgs,

    #[command(flatten)]
    scale: ScaleArgs,

    /// Write the pairs here instead of to standard output
    #[arg(short, long, value_name = "FILE", help_heading = OUTPUT)]
    #[arg(default_value = STANDARD_STREAM, hide_default_value = true)]
    output: PathBuf,
}

/// A table, and those of its rows that have no missing or infinite value.
struct Side {
    data: Data,
    rows: Vec<usize>,
}

impl Side {
    fn new(data: Data) -> Result<Self> {
        let rows = data.finite_rows();
        if rows.is_empty() {
            return Err(data.table.file.error("it has no complete row").into());
        }
        Ok(Self { data, rows })
    }

    fn report_left_out(&self, name: &str, report: &mut Report) {
        let left_out = self.data.array().rows - self.rows.len();
        if left_out > 0 {
            let rows = counted(left_out, "row");
            report.line("left out", format!("{rows} of {name}, with a missing or infinite value"));
        }
    }
}

pub fn run(args: &Args) -> Result<()> {
    let (Args { engine, table, .. }, no_plot) = (args, &PlotArgs::default());
    engine.device.check()?;
    args.scale.check(args.metric)?;
    Distance::check(args.radius, "--radius", args.metric)?;
    let inputs = table.inputs(no_plot, args.queries.as_deref())?;
    let output = Sheet::claim(&args.output, &mut Outputs::among(inputs))?;

    let load = || table.load(no_plot, &args.scale, args.metric, Originals::Dropped);
    let points = Side::new(Data::ready(engine, load)?)?;
    let load = |path| Side::new(table.load_queries(path, &points.data, engine)?);
    let queries = args.queries.as_deref().map(load).transpose()?;
    let sources = queries.as_ref().unwrap_or(&points);
    [sources, &points].iter().try_for_each(|side| side.data.check_kept(&output))?;
    let most = points.rows.len() - usize::from(queries.is_none());
    if let Some(k) = args.k.filter(|&k| k > most) {
        let other = if queries.is_none() { "other " } else { "" };
        let rows = counted(most, &format!("{other}complete row"));
        return Err(points.data.table.file.error(format!("-k is {k}, but it has {rows}")).into());
    }

    let start = Instant::now();
    let settings = NearestNeighbors::new().metric(args.metric).device(engine.device);
    let settings = engine.threads.into_iter().fold(settings, NearestNeighbors::threads);
    let index = points.data.with_rows(&points.rows, |rows| settings.fit(rows))?;
    terminal::warn(index.warnings());
    let found = match &queries {
        Some(Side { data, rows }) => {
            data.with_rows(rows, |rows| args.search(&index, Some(rows)))?
        }
        None => {
            (args.search(&index, None)).map_err(|e| points.data.locate(e, |at| points.rows[at]))?
        }
    };
    let (time, device) = (start.elapsed(), found.device());
    terminal::warn(found.warnings());
    drop(index);

    let mut report = points.data.report();
    points.report_left_out("the points", &mut report);
    if let Some(queries) = &queries {
        queries
            .data
            .gaps()
            .into_iter()
            .for_each(|gaps| report.line("gaps", format!("in the queries, {gaps}")));
        queries.report_left_out("the queries", &mut report);
    }
    report.line("found", summary(&found));
    report.guarded(sheet(found, sources, &points)?.write(&output)?);
    report.line("device", device);
    report.line("time", format!("{:.3} s to search", time.as_secs_f64()));
    terminal::say(report);
    Ok(())
}

impl Args {
    fn search(&self, index: &NeighborIndex, queries: Option<Points>) -> Result<Neighbors, Error> {
        Bar::during("starting", |bar| match (self.k, self.radius) {
            (Some(k), _) => index.k_nearest_with(queries, k, bar.observer()),
            (_, radius) => {
                index.within_radius_with(queries, radius.map_or(0.0, |r| r.value), bar.observer())
            }
        })
    }
}

fn summary(found: &Neighbors) -> String {
    let lists = found.starts().windows(2);
    let (queries, alone) = (lists.len(), lists.filter(|ends| ends[0] == ends[1]).count());
    let pairs =
        format!("{} of {}", counted(found.indices().len(), "neighbour"), counted(queries, "row"));
    if alone > 0 { format!("{pairs}; {alone} with none") } else { pairs }
}

/// A row for each pair, with the numbers that its two rows have in their files.
fn sheet(found: Neighbors, sources: &Side, targets: &Side) -> Result<Sheet> {
    let (starts, mut target, distances) = found.into_parts();
    check_memory(24 * target.len(), format_args!("{} pairs", target.len()))?;
    target.iter_mut().for_each(|row| *row = targets.rows[*row]);
    let lists = sources.rows.iter().zip(starts.windows(2));
    let source =
        Vec::from_iter(lists.flat_map(|(&row, ends)| (ends[0]..ends[1]).map(move |_| row)));

    let (mut sheet, ends) =
        (Sheet::default(), [("source", sources, source), ("target", targets, target)]);
    for (name, _, rows) in &ends {
        sheet.push(*name, Cells::Whole(rows.iter().map(|&row| row as i64).collect()));
    }
    sheet.push("distance", Cells::Real(distances));
    for (name, side, rows) in &ends {
        for (column, cells) in &side.data.table.kept {
            let taken = cells.take(rows).map_err(|cause| side.data.table.file.error(cause))?;
            sheet.push(format!("{name}_{}", column.title()), taken);
        }
    }
    Ok(sheet)
}
