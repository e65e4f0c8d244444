//! `spanwood stitch`

mod args;
mod channels;
mod products;
mod summary;

use std::path::Path;
use std::time::Instant;

use spanwood::stitch::{Doubt, Grid, Layout, Order, Stitcher, Stitching, Tiles};
use spanwood::{Error, Warning};
use spanwood_io::{Catalogue, Outputs, Places, PositionFile, TileFiles};

pub use self::args::Args;
use self::channels::Channels;
use self::products::{Products, Workshop};
use self::summary::Summary;
use crate::Result;
use crate::terminal::{self, Bar};

/// Where the tiles of one well lie.
enum Placed {
    Measured(Stitching),
    AsGiven(Vec<[f64; 2]>),
}

impl Placed {
    fn positions(&self) -> &[[f64; 2]] {
        match self {
            Self::Measured(stitching) => &stitching.positions,
            Self::AsGiven(positions) => positions,
        }
    }
}

pub fn run(args: &Args) -> Result<()> {
    args.engine.device.check()?;
    let (catalogue, layout) = find_tiles(args)?;
    terminal::warn(&catalogue.warnings);
    let Catalogue { wells, channels, inputs, .. } = catalogue;
    let is_plate = args.pattern.as_ref().is_some_and(|pattern| pattern.has_wells());
    let (names, files): (Vec<_>, Vec<_>) =
        wells.into_iter().map(|well| (well.name, well.channels)).unzip();
    if files.iter().all(|files| files.is_err()) {
        return Err(files
            .into_iter()
            .find_map(|files| files.err())
            .expect("there is a well")
            .into());
    }
    let channels = Channels::find(&channels, &files.iter().flatten().collect::<Vec<_>>())?;
    let guide = channels.choose(args.channel.as_deref())?;
    let mut outputs = Outputs::among(inputs.into_iter().chain(args.layout.clone()));
    let products = Products::claim(args, &names, is_plate, &channels, &mut outputs)?;

    let start = Instant::now();
    let guides: Vec<_> = files.iter().flatten().map(|files| guide.tiles(files)).collect();
    let mut placed = place(args, layout.clone(), &guides)?.into_iter().zip(&guides);
    let mut summary = Summary::new(&channels, guide, start.elapsed());

    let workshop = Workshop::new(args, &channels);
    for ((name, files), products) in names.iter().zip(files).zip(&products) {
        let outcome = files.map_err(Into::into).and_then(|files| {
            let (placed, guide) = placed.next().expect("every well with files was placed");
            let placed = placed?;
            warn(args, name, &placed, &files, guide);
            summary.mosaic =
                workshop.make(products, name, &files, guide, &placed)?.or(summary.mosaic);
            Ok((placed, guide.names().flatten().count()))
        });
        match outcome {
            Err(error) if !is_plate => return Err(error),
            Err(ref error) => terminal::say(format_args!("error: well {name}: {error}")),
            Ok(_) => {}
        }
        summary.add(name, outcome);
    }
    summary.finish(&layout, is_plate)
}

fn find_tiles(args: &Args) -> Result<(Catalogue, Layout)> {
    let pattern = args.pattern.as_ref();
    if let Some(path) = &args.layout {
        let list = PositionFile::read(path)?;
        let beside = path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
        let folder = args.folder.as_deref().unwrap_or(beside);
        let catalogue = Catalogue::find(folder, pattern, Places::Listed(&list))?;
        return Ok((catalogue, list.positions.into()));
    }
    let folder = args.folder.as_deref().expect("it is required without a layout");
    let shape = args.grid.map(|grid| [grid.rows, grid.columns]);
    let places = Places::Grid { shape, by_columns: args.order == Order::Columns };
    let catalogue = Catalogue::find(folder, pattern, places)?;
    let [rows, columns] = catalogue.shape.expect("a grid has a shape");
    let grid = Grid::new(rows, columns).origin(args.origin);
    // Names with a row and a column tell the place, whichever way the stage went.
    let grid = if args.names_cells() { grid } else { grid.order(args.order).snake(args.snake) };
    Ok((catalogue, grid.into()))
}

fn place(args: &Args, layout: Layout, wells: &[TileFiles]) -> Result<Vec<Result<Placed, Error>>> {
    let mut stitcher = Stitcher::new(layout)
        .solve(args.solve)
        .tolerance(args.tolerance)
        .device(args.engine.device);
    if let Some(percent) = args.overlap {
        stitcher = stitcher.overlap(percent);
    }
    if let Some(count) = args.engine.threads {
        stitcher = stitcher.threads(count);
    }
    if args.no_register {
        return Ok(wells
            .iter()
            .map(|well| stitcher.nominal_positions(0, well).map(Placed::AsGiven))
            .collect());
    }
    let wells: Vec<&dyn Tiles> = wells.iter().map(|well| well as _).collect();
    let fitted = Bar::during("starting", |bar| stitcher.fit_plate(&wells, bar.observer()))?;
    Ok(fitted.into_iter().map(|well| well.map(Placed::Measured)).collect())
}

fn warn(args: &Args, well: &str, placed: &Placed, files: &[TileFiles], guide: &TileFiles) {
    let well = if well.is_empty() { String::new() } else { format!("well {well}: ") };
    // A stitching speaks of the holes of its own channel.
    for files in files.iter().filter(|files| args.no_register || !files.names().eq(guide.names())) {
        let holes: Vec<_> = (0..files.count()).filter(|&tile| files.is_hole(tile)).collect();
        if let Some((&hole, beside)) = holes.first().zip(files.names().flatten().next()) {
            terminal::warn(&[format!(
                "{well}the channel of {} lacks {} of its tiles, the first being {}",
                beside.display(),
                holes.len(),
                files.name(hole)
            )]);
        }
    }
    let Placed::Measured(stitching) = placed else { return };
    let worded = |warning: &Warning| match warning {
        Warning::Stitching(Doubt::Order { fits, .. }) if !args.names_cells() => {
            let Grid { rows, columns, order, origin, snake, .. } = *fits;
            format!(
                "{well}the tiles do not seem to be in the order given; they fit \
                 --grid {rows}x{columns} --order {order} --origin {origin}{}",
                if snake { " --snake" } else { "" }
            )
        }
        other => format!("{well}{other}"),
    };
    terminal::warn(&stitching.warnings.iter().map(worded).collect::<Vec<_>>());
}
