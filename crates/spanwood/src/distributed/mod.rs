//! HDBSCAN, DBSCAN and k-means on a table that is held in pieces, on any number of machines.
//!
//! A job runs on the client as a plan: it hands steps to a [`Scheduler`], and reads the few
//! results that it needs to go on. A step is a pure function from messages to messages, so a scheduler
//! may run it anywhere, and again if its result is lost.
//!
//! Python fills the scheduler with Dask's graph. So Dask does all the moving and retrying, and Python
//! sees no numbers.

mod context;
mod dbscan;
mod hdbscan;
mod kmeans;
pub mod message;
mod scheduler;

use crate::precision::Precision;
use context::Context;
pub use dbscan::fit as dbscan;
pub use hdbscan::fit as hdbscan;
pub use kmeans::{Centres, fit as kmeans, labels};
pub use message::Message;
use message::MessageReader;
pub use scheduler::{Chunks, Handle, Scheduler};
use spanwood_core::{Error, Points, Result};

use crate::threads;

/// What a step is given.
struct Work<'a> {
    context: Context,
    /// The arguments of this step alone.
    args: MessageReader<'a>,
    inputs: Vec<MessageReader<'a>>,
    /// The caller's rows, for a step that reads a chunk.
    chunk: Option<Points<'a>>,
}

macro_rules! steps {
    ($($step:ident $name:literal $function:ident in $($module:ident)::+,)*) => {
        /// A kind of task. Its function says what it takes and gives.
        #[derive(Clone, Copy)]
        enum Step {
            $($step),*
        }

        impl Step {
            fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }
        }

        fn run_in<T: Precision>(name: &str, work: Work) -> Result<Vec<Message>> {
            match name {
                $($name => $($module)::+::$function::<T>(work),)*
                _ => Err(Error::shape(format!("no step is named {name}"))),
            }
        }
    };
}

steps! {
    ReadPoints "points" read in hdbscan::input,
    Split "split" split in hdbscan::partition,
    Gather "gather" gather in hdbscan::partition,
    Cores "cores" own_cores in hdbscan::cores,
    Ask "ask" ask in hdbscan::neighbours,
    Answer "answer" answer in hdbscan::neighbours,
    Tree "tree" own_tree in hdbscan::trees,
    Bottleneck "bottleneck" bottleneck in hdbscan::bottlenecks,
    Halo "halo" halo in hdbscan::pairs,
    Join "join" join in hdbscan::pairs,
    Forest "forest" merge in hdbscan::forest,
    Borders "borders" borders in dbscan,
    ReadRows "rows" read in kmeans::input,
    Scale "scale" scale in kmeans::input,
    Take "take" take in kmeans::input,
    Assign "assign" assign in kmeans::pass,
    Add "add" add in kmeans::pass,
    Farthest "farthest" far_rows in kmeans::lloyd,
    Nearest "nearest" update_nearest in kmeans::seeding,
    Draw "draw" draw in kmeans::seeding,
}

/// Runs a task that a plan gave to a [`Scheduler`], and returns its parts.
pub fn run(
    name: &str,
    args: &[u64],
    inputs: &[&[u64]],
    chunk: Option<Points>,
) -> Result<Vec<Message>> {
    let mut args = MessageReader::new(args);
    let context = Context::unpack(&mut args)?;
    let inputs = inputs.iter().map(|input| MessageReader::new(input)).collect();
    let work = Work { context, args, inputs, chunk };
    // A scheduler runs a task on each core, unless the caller knows better.
    threads::run(context.threads.or(Some(1)), || match context.single {
        true => run_in::<f32>(name, work),
        false => run_in::<f64>(name, work),
    })
}
