//! `spanwood mst`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use spanwood::{Forest, Graph, SpanningForest};
use spanwood_io::{
    EdgeColumns, EdgeList, GraphFormat, Outputs, STANDARD_STREAM, Sheet, Table, Weights,
};

use crate::Result;
use crate::engine::Engine;
use crate::report::{Report, columns, counted};
use crate::terminal::{self, Bar};

const COLUMNS: &str = "Columns of an edge list, by name or by number from 1";

#[derive(clap::Args)]
pub struct Args {
    /// A Matrix Market or DIMACS file, or a list of edges (SNAP, any table); - for standard input
    graph: PathBuf,

    /// The sheet of a workbook, by name or by number from 1 [default: the first]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,

    /// Find the heaviest forest instead of the lightest
    #[arg(long)]
    maximum: bool,

    /// Give every edge the weight 1, whatever the file says
    #[arg(long, conflicts_with = "weight")]
    unweighted: bool,

    /// Write the edges here instead of to standard output
    #[arg(short, long, value_name = "FILE")]
    #[arg(default_value = STANDARD_STREAM, hide_default_value = true)]
    output: PathBuf,

    #[command(flatten)]
    engine: Engine,

    /// One end of each edge [default: by the header, or the first column]
    #[arg(long, value_name = "COLUMN", requires = "target", help_heading = COLUMNS)]
    source: Option<String>,

    /// The other end [default: by the header, or the second column]
    #[arg(long, value_name = "COLUMN", requires = "source", help_heading = COLUMNS)]
    target: Option<String>,

    /// The weight [default: by the header, or the third column]
    #[arg(long, value_name = "COLUMN", help_heading = COLUMNS)]
    weight: Option<String>,
}

pub fn run(args: &Args) -> Result<()> {
    args.engine.device.check()?;
    let output = Sheet::claim(&args.output, &mut Outputs::among(Table::files(&args.graph)?))?;
    let columns = EdgeColumns {
        sheet: args.sheet.clone(),
        ends: args.source.clone().zip(args.target.clone()).map(Into::into),
        weight: args.weight.clone(),
        unweighted: args.unweighted,
    };
    let list =
        Bar::during("reading", |_| args.engine.install(|| EdgeList::read(&args.graph, &columns)))??;
    terminal::warn(&list.warnings);

    let start = Instant::now();
    let mut settings = SpanningForest::new().maximum(args.maximum).device(args.engine.device);
    if let Some(count) = args.engine.threads {
        settings = settings.threads(count);
    }
    let graph = graph(&list)?;
    let forest = Bar::during("starting", |bar| settings.find_with(graph, bar.observer()))?;
    terminal::warn(forest.warnings());
    let mut report = summary(&list, &forest, args.maximum, start.elapsed());

    report.guarded(list.sheet(forest.edges()).write(&output)?);
    terminal::say(report);
    Ok(())
}

fn graph(list: &EdgeList) -> Result<Graph<'_>> {
    let graph = Graph::new(&list.source, &list.target)?.nodes(list.nodes());
    Ok(match &list.weights {
        None => graph,
        Some(Weights::Signed(weights)) => graph.weights(weights)?,
        Some(Weights::Unsigned(weights)) => graph.weights(weights)?,
        Some(Weights::Real(weights)) => graph.weights(weights)?,
    })
}

fn summary(list: &EdgeList, forest: &Forest, maximum: bool, time: Duration) -> Report {
    let mut report = Report::default();
    let edges = counted(list.source.len(), "edge");
    let nodes = counted(list.nodes() as u64 + list.isolated, "node");
    report.line("used", format!("{edges} on {nodes}: {}", list.format));
    if let GraphFormat::List { skipped, .. } = &list.format
        && !skipped.is_empty()
    {
        report.line("skipped", columns(skipped));
    }
    let kind = if maximum { "maximum" } else { "minimum" };
    let components = counted(forest.n_components() as u64 + list.isolated, "component");
    let mut shape = format!("{} in {components}", counted(forest.edges().len(), "edge"));
    if list.isolated > 0 {
        shape += &format!(", counting {} on no edge", counted(list.isolated, "node"));
    }
    report.line("forest", shape);
    let total = forest
        .integer_weight()
        .map_or_else(|| format!("{:?}", forest.weight()), |sum| sum.to_string());
    let weight = match &list.weights {
        None => format!("{total}, at 1 for each edge"),
        Some(_) => format!("{total}, the {kind}"),
    };
    report.line("weight", weight);
    report.line("device", forest.device());
    report.line("time", format!("{:.3} s to find the forest", time.as_secs_f64()));
    report
}
