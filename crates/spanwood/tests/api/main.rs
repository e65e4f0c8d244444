//! What the jobs share: their input, their settings, and the form of their results.

mod arrays;
mod results;
mod settings;
mod sparse;
