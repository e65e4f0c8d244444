//! Internal to Spanwood: `spanwood._native`, the glue under the Python package.
//!
//! Its types are declared for Python in `python/spanwood/_native.pyi`.

mod clustering;
mod command;
mod dbscan;
mod describe;
mod distributed;
mod dlpack;
mod error;
mod graph_fit;
mod graphs;
mod hdbscan;
mod host;
mod job;
mod kmeans;
mod map;
mod model;
mod neighbors;
mod predictor;
mod settings;
mod stitch;
mod superpixels;
mod topics;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use numpy::{PyArray1, PyArrayMethods};
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::dbscan::{DbscanClustering, dbscan};
    #[pymodule_export]
    use crate::describe::{Plot, colours, describe, least_remote, plot};
    #[pymodule_export]
    use crate::distributed::{
        dbscan_in_blocks, hdbscan_in_blocks, kmeans_in_blocks, labels_of_chunk, run_step,
    };
    #[pymodule_export]
    use crate::graphs::{label_successors, single_linkage, spanning_forest};
    #[pymodule_export]
    use crate::hdbscan::{hdbscan, hdbscan_of_graph};
    #[pymodule_export]
    use crate::host::{copy_bytes, copy_on_gpu, fetch};
    #[pymodule_export]
    use crate::{
        clustering::{Clustering, dbcv},
        model::{Columns, read_model, write_model},
        neighbors::NeighborIndex,
        predictor::{Predictor, SparseDistances},
    };

    #[pymodule_export]
    use crate::kmeans::{centre_distances, kmeans, nearest_centres};
    #[pymodule_export]
    use crate::map::{FittedMap, MapPredictor, map_of_topics, neighbor_map};
    #[pymodule_export]
    use crate::stitch::{assemble, find_tiles, list_tiles, place_tiles, save_mosaics, stitch};
    #[pymodule_export]
    use crate::superpixels::{PixelTree, superpixels};

    #[pymodule_export]
    use crate::topics::{TopicClustering, TopicPredictor, topics};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const MAX_DENSE_COLUMNS: usize = spanwood::MAX_DENSE_COLUMNS;

    // The numpy crate loads NumPy's API on first use, and panics if Ctrl-C arrives meanwhile.
    // Borrowing an array here keeps that out of the first fit.
    #[pymodule_init]
    fn load_numpy(py: Python<'_>) {
        PyArray1::<f64>::zeros(py, 0, false).readonly();
    }

    /// Return the number of threads of a job that is not given one.
    #[pyfunction]
    fn default_threads() -> usize {
        spanwood::default_threads()
    }

    /// Return whether these are names for longitude and then latitude.
    #[pyfunction]
    fn is_longitude_first(first: &str, second: &str) -> bool {
        spanwood::is_longitude_first([first, second])
    }

    /// Return the names of the usable devices, as the `device` parameter takes them.
    #[pyfunction]
    fn devices(py: Python<'_>) -> Vec<String> {
        py.detach(spanwood::devices)
            .iter()
            .filter(|status| status.usable)
            .map(|status| status.device.to_string())
            .collect()
    }
}
