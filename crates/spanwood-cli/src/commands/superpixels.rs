//! `spanwood superpixels`

mod args;

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use spanwood::superpixels::Segmenter;
use spanwood::{Device, Error};
use spanwood_io::{LabelFormat, Output, Outputs, OverlayFormat, Picture, Pictures, Place};

pub use self::args::Args;
use crate::Result;
use crate::report::{Report, counted};
use crate::terminal::{self, Bar};

/// What stands for an image's name in an output's.
const NAME: &str = "{name}";

/// Where one frame's results go.
struct Products {
    labels: Option<Output>,
    overlay: Option<(Output, OverlayFormat)>,
}

pub fn run(args: &Args) -> Result<()> {
    let images = Vec::from_iter(args.images.iter().flat_map(|path| expand_wildcards(path)));
    let files = images.iter().map(|path| Pictures::open(path));
    let files = files.collect::<Result<Vec<_>, _>>()?;
    let products = claim(args, &images, &files)?;
    let mut run = Run::new(args)?;
    Bar::during("cutting", |bar| -> Result<()> {
        for mut file in files {
            for frame in 0..file.frames() {
                run.cut(file.read(frame)?, &file.place(frame), &products[run.frames])?;
                bar.show("cutting", run.frames as f32 / products.len() as f32);
            }
        }
        Ok(())
    })?;
    terminal::say(run.report());
    Ok(())
}

/// Windows' shells leave `*` and `?` to the program. A path that matches nothing stays as it is.
fn expand_wildcards(path: &Path) -> Vec<PathBuf> {
    #[cfg(windows)]
    if let Some(pattern) = path.to_str().filter(|_| !path.exists()) {
        let options = glob::MatchOptions { case_sensitive: false, ..glob::MatchOptions::new() };
        let matches = glob::glob_with(&pattern.replace('[', "[[]"), options);
        let files = Vec::from_iter(matches.into_iter().flatten().flatten());
        if !files.is_empty() {
            return files;
        }
    }
    vec![path.to_owned()]
}

/// Checks every frame's outputs before any work is done.
fn claim(args: &Args, images: &[PathBuf], files: &[Pictures]) -> Result<Vec<Products>> {
    let frames: usize = files.iter().map(Pictures::frames).sum();
    let mut outputs = Outputs::among(images.iter().chain(&args.mask).cloned());
    let mut claim = |pattern: &Path, name: &OsString| -> Result<Output> {
        let text = pattern.to_string_lossy();
        if !text.contains(NAME) && frames > 1 {
            let remedy = format!("put {NAME} in this name, so that each gets a file of its own");
            return Err(format!("{text}: there are {frames} images or frames; {remedy}").into());
        }
        let parts: Vec<OsString> = text.split(NAME).map(OsString::from).collect();
        let path = if parts.len() > 1 { PathBuf::from(parts.join(name)) } else { pattern.into() };
        Ok(outputs.claim(&path)?)
    };
    let mut products = Vec::with_capacity(frames);
    for (path, file) in images.iter().zip(files) {
        for frame in 1..=file.frames() {
            let mut name = path.file_stem().unwrap_or_default().to_owned();
            if let frames @ 2.. = file.frames() {
                name.push(format!("-{frame:0digits$}", digits = frames.ilog10() as usize + 1));
            }
            let (mut labels, mut overlay) = (None, None);
            if let Some(pattern) = &args.output {
                LabelFormat::of(pattern, args.n_segments.saturating_add(args.start_label.into()))?;
                labels = Some(claim(pattern, &name)?);
            }
            if let Some(pattern) = &args.overlay {
                let format = OverlayFormat::of(pattern)?;
                overlay = Some((claim(pattern, &name)?, format));
            }
            products.push(Products { labels, overlay });
        }
    }
    Ok(products)
}

/// What the frames share, and what they add up to.
struct Run<'a> {
    args: &'a Args,
    segmenter: Segmenter,
    mask: Option<(Vec<bool>, [usize; 2])>,
    frames: usize,
    most_regions: usize,
    /// The distinct sizes and types of the images.
    formats: Vec<String>,
    turned: usize,
    left_out: usize,
    device: Device,
    time: Duration,
}

impl<'a> Run<'a> {
    fn new(args: &'a Args) -> Result<Self> {
        let mut mask = None;
        if let Some(path) = &args.mask {
            let mut file = Pictures::open(path)?;
            if let frames @ 2.. = file.frames() {
                let path = path.display();
                return Err(format!("{path}: it has {frames} frames, but a mask has one").into());
            }
            let picture = file.read(0)?;
            mask = Some((picture.mask(), picture.image.size()));
        }
        let (frames, most_regions, formats, turned, left_out, device, time) = Default::default();
        let segmenter = args.segmenter();
        Ok(Self {
            args,
            segmenter,
            mask,
            frames,
            most_regions,
            formats,
            turned,
            left_out,
            device,
            time,
        })
    }

    fn cut(&mut self, picture: Picture, place: &Place, products: &Products) -> Result<()> {
        let Picture { mut image, wide, mut visible, turned } = picture;
        if let Some((mask, size @ [width, height])) = &self.mask {
            if *size != image.size() {
                let cause =
                    format!("it has {}, but the mask has {width} x {height}", image.format());
                return Err(place.error(cause).into());
            }
            visible.iter_mut().flatten().zip(mask).for_each(|(shows, held)| *shows &= held);
        }
        let mask = visible.as_deref().or(self.mask.as_ref().map(|(mask, _)| &mask[..]));
        if let Some(wide) = wide {
            image = wide.narrowed(image, mask);
        }

        let (start, count) = (Instant::now(), self.args.n_segments);
        let found = self.segmenter.segment_with(&image, count, mask, |_| ControlFlow::Continue(()));
        self.time += start.elapsed();
        let mut found = found.map_err(|error| explained(error, place, visible.is_some()))?;
        terminal::warn(&found.warnings);
        let regions = found.labels.iter().max().map_or(0, |&last| last as usize + 1);
        self.most_regions = self.most_regions.max(regions);
        if let Some((output, format)) = &products.overlay {
            format.write(output, &image, &found.labels, self.args.drawing())?;
        }
        if let Some((output, pattern)) = products.labels.as_ref().zip(self.args.output.as_ref()) {
            let start = self.args.start_label;
            found.labels.iter_mut().for_each(|label| *label += i32::from(start));
            let format = LabelFormat::of(pattern, regions + usize::from(start))?;
            format.write(output, &found.labels, image.size())?;
        }

        let format = image.format().to_string();
        if !self.formats.contains(&format) {
            self.formats.push(format);
        }
        self.left_out += mask.map_or(0, |mask| mask.iter().filter(|&&held| !held).count());
        self.turned += usize::from(turned);
        (self.frames, self.device) = (self.frames + 1, found.device);
        Ok(())
    }

    fn report(&self) -> Report {
        let mut report = Report::default();
        let images = counted(self.frames, "image");
        match &self.formats[..] {
            [format] => report.line("input", format!("{images}, {format}")),
            formats => {
                report.line("input", format!("{images} of {} sizes or types", formats.len()))
            }
        }
        report.line("regions", self.args.n_segments);
        if self.most_regions > self.args.n_segments {
            let parts = self.most_regions;
            report.line("note", format!("a mask has {parts} separate parts, so each is a region"));
        }
        if self.left_out > 0 {
            let pixels = counted(self.left_out, "pixel");
            report.line("left out", format!("{pixels}, masked or transparent"));
        }
        if self.turned > 0 {
            let images = counted(self.turned, "image");
            report.line("note", format!("{images} turned upright, as viewers show them"));
        }
        if self.args.output.is_none() && self.args.overlay.is_none() {
            report.line("note", "nothing was written; give -o or --overlay");
        }
        report.line("device", self.device);
        report.line("time", format!("{:.3} s to cut", self.time.as_secs_f64()));
        report
    }
}

/// The library's error in the command's own terms.
fn explained(error: Error, place: &Place, transparent: bool) -> Box<dyn std::error::Error> {
    let note = if transparent { " (transparent pixels count as masked)" } else { "" };
    match error {
        Error::Parameter { name: "n_segments", value, requirement, .. } => {
            place.error(format!("-n is {value}, but it must be {requirement}{note}")).into()
        }
        Error::Parameter { name: "compactness" | "sigma" | "connectivity", .. } => {
            format!("--{error}").into()
        }
        Error::Shape { reason, .. } => place.error(format!("{reason}{note}")).into(),
        other => other.into(),
    }
}
