//! Points from the arrays of the `ndarray` crate.

use ndarray::{ArrayBase, ArrayView2, Data, Ix2};

use crate::{Array, Element, Error, Points, Result};

/// Borrows a view that is contiguous in memory, in any order of its axes and in either direction.
///
/// Any other is refused, since the elements in its gaps may be borrowed by someone else.
impl<'a, T: Element> TryFrom<ArrayView2<'a, T>> for Points<'a> {
    type Error = Error;

    fn try_from(view: ArrayView2<'a, T>) -> Result<Self> {
        let shape: [usize; 2] = view.dim().into();
        let strides = [0, 1].map(|axis| view.strides()[axis]);
        let Some(values) = view.to_slice_memory_order() else {
            return Err(Error::shape(format!(
                "a view of shape {shape:?} with strides {strides:?} is not contiguous; pass its \
                 as_standard_layout()"
            )));
        };
        let backwards =
            |axis: usize| shape[axis].saturating_sub(1) * strides[axis].min(0).unsigned_abs();
        let origin = backwards(0) + backwards(1);
        Self::from_array(Array { shape, strides, origin, ..Array::list(values) })
    }
}

/// Borrows an array, as its view.
impl<'a, S: Data<Elem: Element>> TryFrom<&'a ArrayBase<S, Ix2>> for Points<'a> {
    type Error = Error;

    fn try_from(array: &'a ArrayBase<S, Ix2>) -> Result<Self> {
        array.view().try_into()
    }
}
