//! `spanwood stitch`

mod args;
mod interrupt;
mod products;
mod summary;

use std::time::Instant;

use spanwood::Error;
use spanwood::stitch::{Doubt, Grid, Layout, Order, Stitcher, Stitching, Tiles, Warning};
use spanwood_io::{Catalogue, MosaicFormat, Places, PositionFile, Search};
use spanwood_plate::{Assembler, Depths, Plane, Plate, Result, Shading, Well};

pub use self::args::Args;
use self::products::Products;
use self::summary::Summary;
use crate::report::counted;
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

pub fn run(args: &Args) -> crate::Result<()> {
    stitch(args).map_err(|error| error as _)
}

fn stitch(args: &Args) -> Result<()> {
    args.engine.device.check()?;
    let (catalogue, layout) = Bar::during("reading metadata", |_| find_tiles(args))?;
    terminal::warn(&catalogue.warnings);
    if let Some(Err(error)) =
        catalogue.wells.iter().map(|well| well.planes.as_ref()).reduce(|a, b| b.or(a))
    {
        return Err(error.to_string().into());
    }
    let wells = catalogue.wells.iter().map(|well| Well {
        name: &well.name,
        planes: well.planes.iter().flatten().map(|files| files as _).collect(),
    });
    let plate = Plate { dimensions: &catalogue.dimensions, wells: wells.collect() };
    let plane = measured_plane(args, &plate)?;
    let is_plate = plate.wells.len() > 1 || !plate.wells[0].name.is_empty() && args.names_wells();
    let products = Products::claim(args, &catalogue, &plate, is_plate)?;
    let mut assembler = Assembler::new(&plate, args.blend, args.engine.threads);
    if let Some(file) = &args.flat_field {
        let shading = file.clone().map_or(Shading::Estimated, Shading::File);
        Bar::during("shading", |_| {
            assembler.correct(&shading, 0..plate.dimensions.channels.len())
        })?;
    }

    let start = Instant::now();
    let sound = (0..plate.wells.len()).filter(|&well| catalogue.wells[well].planes.is_ok());
    let measured: Vec<_> = sound.map(|well| plate.tiles(well, plane)).collect();
    let measured: Vec<&dyn Tiles> = measured.iter().map(|tiles| tiles as _).collect();
    let mut placed = place(args, layout.clone(), &measured)?.into_iter().zip(measured);
    let mut summary = Summary::new(&plate, plane, start.elapsed());

    let write = || {
        for (index, well) in catalogue.wells.iter().enumerate() {
            let planes = well.planes.as_ref().map_err(|error| error.to_string().into());
            let outcome = planes.and_then(|planes| {
                let (placed, tiles) = placed.next().expect("every well with files was placed");
                let placed = placed?;
                warn(args, &plate, index, plane, &placed);
                summary.mosaic =
                    products.make(&assembler, index, planes, plane, &placed)?.or(summary.mosaic);
                Ok((placed, (0..tiles.count()).filter(|&tile| !tiles.is_hole(tile)).count()))
            });
            match outcome {
                _ if interrupt::is_pending() => return Err(Error::Cancelled.into()),
                Err(error) if !is_plate => return Err(error),
                Err(ref error) => terminal::say(format_args!("error: well {}: {error}", well.name)),
                Ok(_) => {}
            }
            summary.add(&well.name, outcome);
        }
        products.finish()
    };
    match args.output.as_deref().map(MosaicFormat::of) {
        Some(Ok(MosaicFormat::OmeZarr)) => interrupt::deferred(write)?,
        _ => write()?,
    }
    summary.finish(&layout, is_plate)
}

fn find_tiles(args: &Args) -> Result<(Catalogue, Layout)> {
    let (pattern, threads) = (args.pattern.as_ref(), args.engine.threads);
    let search = Search { folder: args.tile_folder(), pattern, exclude: &args.exclude, threads };
    let (mut catalogue, layout);
    if let Some(path) = &args.layout {
        let list = PositionFile::read(path)?;
        catalogue = Catalogue::find(search, Places::Listed(&list))?;
        layout = list.positions.into();
    } else if args.grid.is_some() || args.names_cells() {
        let shape = args.grid.map(|grid| [grid.rows, grid.columns]);
        let by_columns = args.order == Order::Columns;
        catalogue = Catalogue::find(search, Places::Grid { shape, by_columns })?;
        let [rows, columns] = catalogue.shape.expect("a grid has a shape");
        let grid = Grid::new(rows, columns).origin(args.origin);
        // Names with a row and a column tell the place, whichever way the stage went.
        layout = Layout::Grid(if args.names_cells() {
            grid
        } else {
            grid.order(args.order).snake(args.snake)
        });
    } else if args.describes_a_grid() {
        return Err(
            "--order, --snake, --origin and --overlap describe a grid, so give a grid too".into()
        );
    } else {
        catalogue = Catalogue::find(search, Places::Stage { pixel_size: args.pixel_size })?;
        let sound = catalogue.wells.iter().filter(|well| well.planes.is_ok());
        layout = Layout::Wells(sound.map(|well| well.stage.clone()).collect());
    }
    let pixel_size = &mut catalogue.dimensions.pixel_size;
    *pixel_size = args.pixel_size.map(|side| [side; 2]).or(*pixel_size);
    Ok((catalogue, layout))
}

/// The plane that the seams are measured on.
fn measured_plane(args: &Args, plate: &Plate) -> Result<Plane> {
    let check = |noun: &str, at: usize, count: usize| match at < count {
        true => Ok(()),
        false => {
            Err(format!("there is no {noun} {}: the tiles have {}", at + 1, counted(count, noun)))
        }
    };
    check("time", args.time - 1, plate.dimensions.times)?;
    if let Depths::One(depth) = args.depth {
        check("depth", depth, plate.dimensions.depths)?;
    }
    let channel = args.channel.as_deref().map_or(Ok(0), |name| plate.find_channel(name))?;
    Ok(Plane { time: args.time - 1, channel, depths: args.depth })
}

fn place(args: &Args, layout: Layout, wells: &[&dyn Tiles]) -> Result<Vec<Result<Placed, Error>>> {
    let stitcher = Stitcher::new(layout)
        .solve(args.solve)
        .tolerance(args.tolerance)
        .device(args.engine.device);
    let stitcher = args.overlap.into_iter().fold(stitcher, Stitcher::overlap);
    let stitcher = args.engine.threads.into_iter().fold(stitcher, Stitcher::threads);
    if args.no_register {
        let as_given =
            |(well, &tiles)| stitcher.nominal_positions(well, tiles).map(Placed::AsGiven);
        return Ok(wells.iter().enumerate().map(as_given).collect());
    }
    let fitted = Bar::during("starting", |bar| stitcher.fit_plate(wells, bar.observer()))?;
    Ok(fitted.into_iter().map(|well| well.map(Placed::Measured)).collect())
}

fn warn(args: &Args, plate: &Plate, well: usize, plane: Plane, placed: &Placed) {
    let mut warnings = plate.gaps(well, Some(plane).filter(|_| !args.no_register));
    if let Placed::Measured(stitching) = placed {
        warnings.extend(stitching.warnings.iter().map(|warning| match warning {
            Warning::Doubt(Doubt::Order { fits, .. }) if !args.names_cells() => {
                let Grid { rows, columns, order, origin, snake, .. } = *fits;
                format!(
                    "the tiles do not seem to be in the order given; they fit \
                     --grid {rows}x{columns} --order {order} --origin {origin}{}",
                    if snake { " --snake" } else { "" }
                )
            }
            other => other.to_string(),
        }));
    }
    let name = plate.wells[well].name;
    let well = if name.is_empty() { String::new() } else { format!("well {name}: ") };
    terminal::warn(&warnings.iter().map(|warning| format!("{well}{warning}")).collect::<Vec<_>>());
}
