//! The order of edges, in kernels. It mirrors [`spanwood_core::Key`].

use cubecl::prelude::*;
use spanwood_core::Result;

use crate::Scalar;
use crate::device::{Buffer, Device};

#[derive(CubeType, Clone, Copy)]
pub struct Key<F: Float> {
    pub reach: F,
    pub distance: F,
}

/// What the key of an edge between two points is made from, and whether it leaves a component.
#[derive(CubeType, CubeLaunch)]
pub struct Graph<F: Float + CubeElement> {
    pub cores: Array<F>,
    pub components: Array<u32>,
    pub gain: F,
}

/// The buffers behind [`Graph`].
#[derive(Clone)]
pub struct GraphBuffers<F> {
    pub cores: Buffer<F>,
    pub components: Buffer<u32>,
    pub gain: F,
}

impl<F: Scalar> GraphBuffers<F> {
    /// That many points, each alone and with no core distance. The components are the numbers from 0.
    pub fn plain<R: Runtime>(device: &Device<R>, count: usize) -> Result<Self> {
        let (cores, components) = (device.filled(count, F::ZERO)?, device.ascending(count)?);
        Ok(Self { cores, components, gain: F::from_f64(1.0) })
    }

    pub fn arg<R: Runtime>(&self) -> GraphLaunch<F, R> {
        GraphLaunch::new(self.cores.arg(), self.components.arg(), self.gain)
    }
}

/// The key of an edge whose ends' larger core distance is `core`.
#[cube]
pub fn key<F: Float>(core: F, distance: F, gain: F) -> Key<F> {
    Key::<F> { reach: max(core, distance * gain), distance }
}

/// After every edge's key.
#[cube]
pub fn far<F: Float>() -> Key<F> {
    Key::<F> { reach: F::max_value(), distance: F::max_value() }
}

#[cube]
pub fn before<F: Float>(a: &Key<F>, b: &Key<F>) -> bool {
    a.reach < b.reach || (a.reach == b.reach && a.distance < b.distance)
}

#[cube]
pub fn assign<F: Float>(to: &mut Key<F>, from: &Key<F>) {
    to.reach = from.reach;
    to.distance = from.distance;
}

/// One of the keys that an array holds as pairs.
#[cube]
pub fn load<F: Float>(keys: &Array<F>, at: usize) -> Key<F> {
    Key::<F> { reach: keys[2 * at], distance: keys[2 * at + 1] }
}

#[cube]
pub fn store<F: Float>(keys: &mut Array<F>, at: usize, key: &Key<F>) {
    keys[2 * at] = key.reach;
    keys[2 * at + 1] = key.distance;
}
