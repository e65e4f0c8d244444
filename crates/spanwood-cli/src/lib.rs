//! Internal to Spanwood: the `spanwood` command as a function, so that the wheel can ship it.

mod commands {
    pub mod dbscan;
    pub mod devices;
    pub mod hdbscan;
    pub mod kmeans;
    pub mod mst;
    pub mod neighbors;
    pub mod predict;
    pub mod stitch;
    pub mod superpixels;
    pub mod topics;
}
mod comparison;
mod describe;
mod distance;
mod engine;
mod map;
mod plot;
mod report;
mod rows;
mod table;
mod tally;
mod terminal;

use std::ffi::OsString;

use clap::Parser;

use crate::commands::{
    dbscan, devices, hdbscan, kmeans, mst, neighbors, predict, stitch, superpixels, topics,
};

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

/// Exact neighbour search and clustering by spanning trees, on any GPU or CPU
#[derive(Parser)]
#[command(name = "spanwood", bin_name = "spanwood", version)]
enum Command {
    /// Find clusters of any shape, and leave noise out of them
    ///
    /// Prints CSV with the header `label,probability` and one row for each row of POINTS.
    /// Clusters are numbered from 0. Label -1 is noise, -2 a row with an infinite value, and -3 a
    /// row with a missing one.
    ///
    /// With several values of --min-cluster-size or --min-samples, prints a comparison instead.
    Hdbscan(Box<hdbscan::Args>),
    /// Find the clusters that are denser than one given density, in linear memory
    ///
    /// Prints CSV with the header `label,core` and one row for each row of POINTS. Labels are as for
    /// `hdbscan`, and core is 1 for a row that has --min-samples rows within --eps.
    Dbscan(Box<dbscan::Args>),
    /// Find the topics of embeddings, with no UMAP and no seed
    ///
    /// Prints CSV with the header `label,probability` and one row for each row of POINTS.
    /// Clusters are numbered from 0. Label -1 is a row that belongs with nothing, -2 a row with an
    /// infinite value, and -3 a row with a missing one.
    Topics(Box<topics::Args>),
    /// Cluster points around a given number of centres
    ///
    /// Prints CSV with the header `label,distance` and one row for each row of POINTS. Label -2 is
    /// a row with an infinite value, and -3 a row with a missing one.
    ///
    /// With several values of -k, prints a comparison instead.
    Kmeans(Box<kmeans::Args>),
    /// Label new points by a model that was saved here or in Python
    ///
    /// Prints CSV as the command that fitted the model does. The model's columns are found by name,
    /// and filled and scaled as they were for the fit.
    Predict(Box<predict::Args>),
    /// Find each row's nearest rows, or those within a radius, exactly
    ///
    /// Prints CSV with the header `source,target,distance` and one row for each neighbour of each
    /// query, nearest first. Rows are numbered from 0, and ties go to the lower one. Rows with a
    /// missing or infinite value are left out. `spanwood mst` reads the result.
    Neighbors(Box<neighbors::Args>),
    /// Find the minimum or maximum spanning forest of a graph
    ///
    /// Prints CSV with the header `source,target,weight` and one row for each edge of the forest,
    /// in the file's own order and ids. Of edges that tie, the earlier wins.
    Mst(Box<mst::Args>),
    /// Stitch overlapping microscope tiles: find their positions, and blend them into a mosaic
    ///
    /// Wells, channels, depths, times and stage positions come from the files of OME-TIFF,
    /// Micro-Manager and ImageXpress. Other tiles need --grid, --pattern or --layout.
    ///
    /// Without -o or --positions, prints CSV with the header `file,x,y`: each tile's upper left
    /// corner, in pixels. For a plate, prints CSV with the status of each well.
    Stitch(Box<stitch::Args>),
    /// Cut images into a given number of connected regions of like colour
    ///
    /// Regions are numbered from 0. Pixels that are outside the mask or wholly transparent have the
    /// label -1, which is 65535 in a 16-bit file. --start-label 1 adds one to every label.
    Superpixels(Box<superpixels::Args>),
    /// List the devices that can run, and why the others cannot
    Devices,
}

/// Runs a command line, whose first word is the program's name, and returns its exit status:
/// 0 for success, 1 for a failure, and 2 for arguments that could not be parsed.
///
/// It sets the environment as its own, so the process should end afterwards.
///
/// # Safety
/// No other thread may be using the environment.
pub unsafe fn main(args: Vec<OsString>) -> u8 {
    // Without a desktop, the Mesa layer that puts the display's GPU first only prints an error.
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: the caller vouches for the other threads.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    share_one_arena_under_a_limit();
    run(args)
}

/// glibc takes 64 MiB of addresses for each thread's arena, at any allocation. Under `ulimit -v`
/// that would take the room that a stage has just made sure of, and the process would abort.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn share_one_arena_under_a_limit() {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `getrlimit` writes only to `limit`, and `mallopt` takes no pointer.
    unsafe {
        libc::getrlimit(libc::RLIMIT_AS, &mut limit);
        if limit.rlim_cur != libc::RLIM_INFINITY {
            libc::mallopt(libc::M_ARENA_MAX, 1);
        }
    }
}

fn run(args: Vec<OsString>) -> u8 {
    let outcome = match Command::try_parse_from(args) {
        Ok(Command::Hdbscan(args)) => hdbscan::run(&args),
        Ok(Command::Dbscan(args)) => dbscan::run(&args),
        Ok(Command::Topics(args)) => topics::run(&args),
        Ok(Command::Kmeans(args)) => kmeans::run(&args),
        Ok(Command::Predict(args)) => predict::run(&args),
        Ok(Command::Neighbors(args)) => neighbors::run(&args),
        Ok(Command::Mst(args)) => mst::run(&args),
        Ok(Command::Stitch(args)) => stitch::run(&args),
        Ok(Command::Superpixels(args)) => superpixels::run(&args),
        Ok(Command::Devices) => devices::run(),
        Err(usage) => {
            // With the stream closed, there is nowhere left to say so.
            let _ = usage.print();
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    match outcome {
        Ok(()) => 0,
        Err(error) => {
            terminal::say(format_args!("error: {error}"));
            1
        }
    }
}
