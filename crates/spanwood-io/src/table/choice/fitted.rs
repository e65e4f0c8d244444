//! Finding, in a new file, the columns that a model was fitted on.

use crate::error::{Place, Result};
use crate::table::column::{Column, named};

/// The columns that a model was fitted on.
#[derive(Clone, Debug)]
pub struct Fitted {
    /// In the model's order.
    pub columns: Vec<Column>,
    /// How many of the last of them hold categories.
    pub categorical: usize,
    /// The number of columns in their file, or 0 if they came from none.
    pub file_width: usize,
}

impl Fitted {
    /// The same columns among `all`: by name if both files have names, and otherwise by position
    /// if the files are laid out alike. If neither tells, there are none.
    pub(super) fn among(&self, all: &[Column], file: &Place) -> Result<Vec<Column>> {
        let has_names = |columns: &[Column]| columns.iter().any(|column| column.name.is_some());
        let by_name = has_names(all) && has_names(&self.columns);
        let mut found = Vec::new();
        for wanted in &self.columns {
            let in_place = all.get(wanted.index).filter(|_| all.len() == self.file_width);
            let column = match &wanted.name {
                Some(name) if by_name => match (&named_or_vector(all, name)[..], in_place) {
                    ([only], _) => *only,
                    (several, Some(column)) if several.contains(&column) => column,
                    (several, _) => {
                        let count = if several.is_empty() { "no" } else { "more than one" };
                        return Err(file.error(format!(
                            "the model needs column {wanted}, but there is {count} such column among \
                             {}; if they go by other names, give --columns in the order {}",
                            Column::list(all),
                            Column::list(&self.columns)
                        )));
                    }
                },
                _ => match in_place.filter(|c| !c.is_index(all)) {
                    Some(column) => column,
                    None => return Ok(Vec::new()),
                },
            };
            // The places of a vector are all in one column.
            if found.last() != Some(column) {
                found.push(column.clone());
            }
        }
        Ok(found)
    }

    /// Takes those that hold categories out of the columns that were `found`.
    pub(super) fn split_categorical(
        &self,
        found: &mut Vec<Column>,
        file: &Place,
    ) -> Result<Vec<Column>> {
        match found.len().checked_sub(self.categorical) {
            Some(first) => Ok(found.split_off(first)),
            None => Err(file.error(format!(
                "the fitted columns are not all found; give --columns in the order {}",
                Column::list(&self.columns)
            ))),
        }
    }
}

/// The columns of that name, or else the vector that it is a place of.
fn named_or_vector<'a>(all: &'a [Column], name: &str) -> Vec<&'a Column> {
    match (named(all, name), name.strip_suffix(']').and_then(|name| name.rsplit_once('['))) {
        (none, Some((vector, _))) if none.is_empty() => named(all, vector),
        (columns, _) => columns,
    }
}
