//! Parquet and Arrow IPC, whose schemas say what each column holds.

mod bounds;
pub mod dataset;
pub mod display;
mod ipc;
pub mod leaf;
mod pages;
pub mod period;
pub mod write;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array as _, ArrayRef, ArrowPrimitiveType};
use arrow_cast::cast;
use arrow_schema::DataType;
use arrow_select::concat::concat;
use spanwood_core::Growth;

use self::dataset::{Dataset, damaged};
use self::leaf::{Kind, Leaf};
use super::Table;
use super::array::Values;
use super::categorical::Candidate;
use super::cells::Cells;
use super::choice::{Choice, Chosen, Selection};
use super::column::{Column, Skip};
use super::lines::Lines;
use super::numeric::{Found, Numeric, Vectors, check_size};
use super::text::cell::Cell;
use super::text::vector;
use crate::error::{Place, Result, quoted};

/// Reads a table of points.
pub fn read(dataset: &Dataset, choice: &Choice) -> Result<Table> {
    let file = &dataset.file;
    let leaves = Leaf::all(&dataset.schema);
    let chosen = choice.among(Column::named(leaves.iter().map(|leaf| leaf.name.clone())), file)?;
    let numbers = |selection| numbers(dataset, &leaves, selection, &chosen);
    let numbers = [numbers(&chosen.clustered)?, numbers(&chosen.plotted)?];
    let kept = kept(dataset, &leaves, &chosen.kept)?;
    let table = Table::new(numbers, kept, &chosen, Lines::default(), file.clone())?;
    table.with_categories(candidates(dataset, &leaves, &chosen)?)
}

/// Reads the columns that may hold categories, for as long as any still may.
fn candidates(dataset: &Dataset, leaves: &[Leaf], chosen: &Chosen) -> Result<Vec<Candidate>> {
    let is_of = |kind: Kind| move |column: &Column| leaves[column.index].kind == kind;
    let mut all = Candidate::all(chosen, is_of(Kind::Text), is_of(Kind::Scalar));
    let paths = Vec::from_iter(all.iter().map(|one| &leaves[one.column.index].path[..]));
    dataset.scan(&paths, |_, arrays| {
        for (one, array) in all.iter_mut().zip(arrays) {
            let array = array.slice(0, one.wanted().min(array.len()));
            let cells = Cells::Arrow(leaves[one.column.index].field.clone(), array);
            let refusal =
                || dataset.file.column(&one.column).error("its values cannot be categories");
            cells.scalar_texts().ok_or_else(refusal)?.iter().for_each(|text| one.push(text));
        }
        let is_open = all.iter().any(|one| one.wanted() > 0);
        Ok(is_open.then(|| all.iter().map(Candidate::bytes).sum()))
    })?;
    Ok(all)
}

/// The numbers of one column so far, in the precision that it has.
enum Gathered {
    Single(Vectors<f32>),
    Double(Vectors<f64>),
}

fn numbers(
    dataset: &Dataset,
    leaves: &[Leaf],
    selection: &Selection,
    chosen: &Chosen,
) -> Result<Numeric> {
    let file = &dataset.file;
    let (mut found, mut used, mut gathered) = (Vec::new(), Vec::new(), Vec::new());
    for column in &selection.columns {
        let leaf = &leaves[column.index];
        found.push(match leaf.kind {
            Kind::Other(reason) => Found::Skipped(reason),
            Kind::Text if !holds_vectors(dataset, leaf, selection.by_name)? => {
                Found::Skipped(Skip::Text)
            }
            _ if leaf.is_index && !selection.by_name => Found::Skipped(Skip::Index),
            Kind::Scalar => Found::Scalars(used.len(), 0),
            _ => Found::Vectors(used.len()),
        });
        if !matches!(found.last(), Some(Found::Skipped(_))) {
            used.push((column, leaf));
            gathered.push(match leaf.is_single {
                true => Gathered::Single(Vectors::default()),
                false => Gathered::Double(Vectors::default()),
            });
        }
    }
    check_size([0, used.len()], file)?;
    let paths: Vec<_> = used.iter().map(|(_, leaf)| &leaf.path[..]).collect();
    let rows = dataset.scan(&paths, |first, arrays| {
        let mut held = 0;
        for (((column, leaf), array), gathered) in used.iter().zip(arrays).zip(&mut gathered) {
            let (kind, place) = (leaf.kind, |row: usize| file.row(row).column(column));
            held += match gathered {
                Gathered::Double(all) if kind == Kind::Text => {
                    push_texts(all, array, first, &place)
                }
                Gathered::Double(all) => push::<Float64Type>(all, kind, array, first, &place),
                Gathered::Single(all) => push::<Float32Type>(all, kind, array, first, &place),
            }?;
        }
        Ok(Some(held))
    })?;
    let array = |gathered| match gathered {
        Gathered::Single(all) => all.finish(rows, Values::F32, file),
        Gathered::Double(all) => all.finish(rows, Values::F64, file),
    };
    let arrays = gathered.into_iter().map(array).collect::<Result<_>>()?;
    Numeric::new((arrays, found), rows, selection, chosen, file)
}

/// Whether the first string of a column that is not missing is a printed vector.
fn holds_vectors(dataset: &Dataset, leaf: &Leaf, by_name: bool) -> Result<bool> {
    let mut verdict = None;
    dataset.scan(&[&leaf.path], |_, arrays| {
        let texts = cast(&arrays[0], &DataType::Utf8View).map_err(|e| damaged(&dataset.file, e))?;
        let mut texts = texts.as_string_view().iter().flatten().map(str::as_bytes);
        verdict =
            texts.find(|text| text.len() > 2 && !Cell::parse(text).is_missing()).map(|text| {
                // Printed lists of whole numbers may well be tags or ids.
                vector::parse(text, &mut Vec::new()).is_some() && (by_name || text.contains(&b'.'))
            });
        Ok(verdict.is_none().then_some(0))
    })?;
    Ok(verdict == Some(true))
}

/// Adds the numbers of the rows from `first` on, and returns the bytes that are held.
fn push<T: ArrowPrimitiveType<Native: From<f32>>>(
    all: &mut Vectors<T::Native>,
    kind: Kind,
    array: ArrayRef,
    first: usize,
    place: &dyn Fn(usize) -> Place,
) -> Result<usize> {
    let fault = |cause| damaged(&place(first), cause);
    let floats = |array: &ArrayRef| leaf::floats::<T>(array).map_err(fault);
    if kind == Kind::Scalar {
        all.push(first, floats(&array)?.values(), 1, &|| place(first))?;
    } else if kind == Kind::List {
        let (ranges, values) = leaf::lists(array).map_err(fault)?;
        let values = floats(&values)?;
        for (row, range) in (first..).zip(ranges).filter(|(_, range)| !range.is_empty()) {
            all.push(row, &values.values()[range.clone()], range.len(), &|| place(row))?;
        }
    } else {
        // Spark's vector has a size and indices only if it is sparse.
        let [sizes, indices, values] = [1, 2, 3].map(|at| leaf::child(&array, at));
        let (positions, indices) = leaf::lists(indices).map_err(fault)?;
        let (ranges, values) = leaf::lists(values).map_err(fault)?;
        let whole = |array| cast(array, &DataType::Int64).map_err(fault);
        let (sizes, indices) = (whole(&sizes)?, whole(&indices)?);
        let [sizes, indices] = [&sizes, &indices].map(|array| array.as_primitive::<Int64Type>());
        let (values, mut growth) = (floats(&values)?, Growth::default());
        for at in (0..array.len()).filter(|&at| array.is_valid(at)) {
            let (mut dense, place) =
                (values.values()[ranges[at].clone()].to_vec(), || place(first + at));
            if sizes.is_valid(at) {
                let size = sizes.value(at) as usize;
                check_size([0, size], &place())?;
                place().check_growth(&mut growth, 8 * (first + at) * size)?;
                let stored = std::mem::replace(&mut dense, vec![0.0.into(); size]);
                for (&index, value) in indices.values()[positions[at].clone()].iter().zip(stored) {
                    let fault =
                        || place().error(format!("a vector of {size} has no index {index}"));
                    *dense.get_mut(index as usize).ok_or_else(fault)? = value;
                }
            }
            all.push(first + at, &dense, dense.len(), &place)?;
        }
    }
    Ok(size_of_val(&all.values[..]))
}

/// The same as [`push`], for vectors that are printed.
fn push_texts(
    all: &mut Vectors<f64>,
    array: ArrayRef,
    first: usize,
    place: &dyn Fn(usize) -> Place,
) -> Result<usize> {
    let texts = cast(&array, &DataType::Utf8View).map_err(|cause| damaged(&place(first), cause))?;
    for (row, text) in (first..).zip(texts.as_string_view()) {
        let (text, mut values) = (text.unwrap_or_default().as_bytes(), Vec::new());
        let refusal = |cause| place(row).error(format!("{} {cause}", quoted(text)));
        match vector::parse(text, &mut values).unwrap_or_else(|| Cell::parse(text)) {
            Cell::Vector if values.is_empty() => return Err(refusal(vector::CUT_SHORT)),
            Cell::Vector => all.push(row, &values, values.len(), &|| place(row))?,
            cell if cell.is_missing() => {}
            _ => return Err(refusal(vector::NOT_ONE)),
        }
    }
    Ok(size_of_val(&all.values[..]))
}

/// The kept columns as the file has them. A struct is whole if all its fields are kept in order.
fn kept(dataset: &Dataset, leaves: &[Leaf], columns: &[Column]) -> Result<Vec<(Column, Cells)>> {
    let (file, mut wanted) = (&dataset.file, Vec::new());
    let root = |column: &Column| &leaves[column.index].path[..1];
    for run in columns.chunk_by(|a, b| root(a) == root(b) && a.index + 1 == b.index) {
        let (path, field) = (root(&run[0]), &dataset.schema.fields[root(&run[0])[0]]);
        let neighbours = [run[0].index.wrapping_sub(1), run[0].index + run.len()];
        if neighbours.iter().filter_map(|&at| leaves.get(at)).all(|leaf| leaf.path[0] != path[0]) {
            let name = Some(field.name().clone()).filter(|name| !name.is_empty());
            wanted.push((Column { index: run[0].index, name }, field, path));
        } else {
            wanted.extend(
                run.iter().map(|c| (c.clone(), &leaves[c.index].field, &leaves[c.index].path[..])),
            );
        }
    }
    let (mut batches, mut held) = (vec![Vec::new(); wanted.len()], 0);
    dataset.scan(&Vec::from_iter(wanted.iter().map(|(.., path)| *path)), |_, arrays| {
        held += dataset::bytes(&arrays);
        batches.iter_mut().zip(arrays).for_each(|(batches, array)| batches.push(array));
        Ok(Some(held))
    })?;
    let whole = wanted.into_iter().zip(batches).filter(|(_, batches)| !batches.is_empty());
    let cells = whole.map(|((column, field, _), batches)| {
        let array = concat(&Vec::from_iter(batches.iter().map(AsRef::as_ref)));
        Ok((column, Cells::Arrow(field.clone(), array.map_err(|cause| damaged(file, cause))?)))
    });
    cells.collect()
}
