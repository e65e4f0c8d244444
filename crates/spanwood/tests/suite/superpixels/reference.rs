//! Superpixels by brute force: every round starts again from the pixels.

use std::collections::BTreeMap;

use spanwood::superpixels::Linkage;
use spanwood_core::superpixels::Lab;

/// An 8-bit image that holds both 0 and 255 within its mask, and the settings.
#[derive(Clone)]
pub struct Case {
    pub values: Vec<u8>,
    pub size: [usize; 2],
    pub mask: Vec<bool>,
    pub linkage: Linkage,
    pub compactness: f64,
    pub connectivity: usize,
    pub sigma: f64,
}

#[derive(Clone)]
struct Region {
    head: usize,
    pixels: Vec<usize>,
    centre: [f32; 2],
    /// Each channel's mean, least and greatest value.
    colour: Vec<[f32; 3]>,
}

fn squared(differences: impl Iterator<Item = f32>) -> f32 {
    differences.fold(0.0, |sum, difference| difference.mul_add(difference, sum))
}

impl Case {
    fn channels(&self) -> usize {
        self.values.len() / self.mask.len()
    }

    /// The pixel at some steps from another, if it takes part.
    fn near(&self, pixel: usize, [right, down]: [isize; 2]) -> Option<usize> {
        let [width, height] = self.size;
        let x = (pixel % width).checked_add_signed(right).filter(|&x| x < width)?;
        let y = (pixel / width).checked_add_signed(down).filter(|&y| y < height)?;
        Some(y * width + x).filter(|&other| self.mask[other])
    }

    fn colours(&self) -> Vec<Vec<u16>> {
        let lab = |rgb: [u8; 3]| Lab::tables().colour(rgb.map(|value| 16 * u16::from(value)));
        let colours = self.values.chunks(self.channels()).map(|pixel| match *pixel {
            [grey] => vec![lab([grey; 3])[0]],
            [red, green, blue] => lab([red, green, blue]).to_vec(),
            _ => pixel.iter().map(|&value| 256 * u16::from(value)).collect(),
        });
        let tap = |step: isize| (256.0 * (-0.5 * (step as f64 / self.sigma).powi(2)).exp()).round();
        let axes = [[1, 0], [0, 1]].into_iter().filter(|_| self.sigma > 0.0);
        axes.fold(colours.collect(), |colours: Vec<Vec<u16>>, axis| {
            let mean = |pixel: usize, channel: usize| {
                let near = |step| Some((tap(step), self.near(pixel, axis.map(|one| one * step))?));
                let (sum, weight) =
                    (-9..=9).filter_map(near).fold((0.0, 0.0), |all, (tap, other)| {
                        (all.0 + tap * f64::from(colours[other][channel]), all.1 + tap)
                    });
                (sum / weight).round() as u16
            };
            let colour = |pixel| (0..self.channels()).map(|channel| mean(pixel, channel)).collect();
            (0..colours.len()).map(colour).collect()
        })
    }

    fn region(&self, colours: &[Vec<u16>], head: usize, pixels: Vec<usize>) -> Region {
        let mean = |value: &dyn Fn(usize) -> usize| {
            pixels.iter().map(|&pixel| value(pixel)).sum::<usize>() as f32 / pixels.len() as f32
        };
        let channel = |channel: usize| {
            let values = || pixels.iter().map(|&pixel| colours[pixel][channel]);
            let mean = mean(&|pixel| colours[pixel][channel].into());
            [mean, values().min().unwrap().into(), values().max().unwrap().into()]
        };
        let centre = [mean(&|pixel| pixel % self.size[0]), mean(&|pixel| pixel / self.size[0])];
        Region { head, centre, colour: (0..self.channels()).map(channel).collect(), pixels }
    }

    fn cost(&self, a: &Region, b: &Region, contrast: f32) -> u32 {
        let unit = match self.channels() {
            1 | 3 => 64.0 * 64.0,
            channels => 652.8 * 652.8 * channels as f64,
        };
        let pull = (self.compactness * self.compactness * unit) as f32;
        let (m, n) = (a.pixels.len() as f32, b.pixels.len() as f32);
        let mass = m * n / (m + n);
        let apart = squared((0..2).map(|axis| a.centre[axis] - b.centre[axis]));
        let channels = a.colour.iter().zip(&b.colour);
        let colour = match self.linkage {
            Linkage::Minimum => contrast,
            Linkage::Maximum => squared(channels.map(|(a, b)| (a[2] - b[1]).max(b[2] - a[1]))),
            _ => squared(channels.map(|(a, b)| a[0] - b[0])),
        };
        match self.linkage {
            Linkage::Ward => mass.mul_add(colour, pull * apart).to_bits(),
            _ => pull.mul_add(apart / mass, colour).to_bits(),
        }
    }

    /// The cost of each pair of regions that touch, with the lower number first.
    fn costs(&self, colours: &[Vec<u16>], regions: &BTreeMap<usize, Region>) -> Costs {
        let mut owner = vec![0; self.mask.len()];
        regions.iter().for_each(|(&a, region)| region.pixels.iter().for_each(|&p| owner[p] = a));
        let mut costs = Costs::new();
        for pixel in (0..owner.len()).filter(|&pixel| self.mask[pixel]) {
            let steps = &[[1, 0], [0, 1], [1, 1], [-1, 1]][..self.connectivity / 2];
            for other in steps.iter().filter_map(|&step| self.near(pixel, step)) {
                let (a, b) = (owner[pixel].min(owner[other]), owner[pixel].max(owner[other]));
                if a != b {
                    let channels = colours[pixel].iter().zip(&colours[other]);
                    let contrast = squared(channels.map(|(&a, &b)| f32::from(a) - f32::from(b)));
                    let cost = self.cost(&regions[&a], &regions[&b], contrast);
                    costs.entry([a, b]).and_modify(|old| *old = cost.min(*old)).or_insert(cost);
                }
            }
        }
        costs
    }

    /// Every merge in order, as two pixels.
    pub fn merges(&self) -> Vec<[usize; 2]> {
        let (colours, ward) = (self.colours(), self.linkage == Linkage::Ward);
        let held = || (0..self.mask.len()).filter(|&pixel| self.mask[pixel]);
        let mut regions: BTreeMap<_, _> =
            held().map(|pixel| (pixel, self.region(&colours, pixel, vec![pixel]))).collect();
        let mut merges = Vec::new();
        for round in 0.. {
            let costs = self.costs(&colours, &regions);
            if costs.is_empty() || ward && regions.len() <= 2048 {
                self.finish(&colours, regions, costs, &mut merges);
                break;
            }
            let mut picks = BTreeMap::new();
            for (&[a, b], &cost) in &costs {
                for end in [a, b] {
                    let pick = picks.entry(end).or_insert((cost, a ^ b));
                    *pick = (cost, a ^ b).min(*pick);
                }
            }
            let mut grades: Vec<u32> = picks.values().map(|pick| pick.0 >> 20).collect();
            grades.sort_unstable();
            let all = !ward || round < 2 && regions.len() > 16_384;
            let last = grades[if all { grades.len() } else { grades.len().div_ceil(3) } - 1];
            let kept = picks.iter().filter(|&(&a, pick @ &(cost, xor))| {
                cost >> 20 <= last && !(a < a ^ xor && picks[&(a ^ xor)] == *pick)
            });
            let head = |region: usize| regions[&region].head;
            let mut kept: Vec<_> =
                kept.map(|(&a, &(cost, xor))| (cost, [head(a), head(a ^ xor)])).collect();
            kept.sort_unstable();
            merges.extend(kept.iter().map(|&(_, merge)| merge));

            let labels = self.labels(&merges);
            let mut parts = vec![Vec::new(); regions.len() - kept.len()];
            held().for_each(|pixel| parts[labels[pixel] as usize].push(pixel));
            let mut is_head = vec![true; labels.len()];
            merges.iter().for_each(|&[from, _]| is_head[from] = false);
            let head = |pixels: &[usize]| *pixels.iter().find(|&&pixel| is_head[pixel]).unwrap();
            let parts =
                parts.into_iter().map(|pixels| self.region(&colours, head(&pixels), pixels));
            regions = parts.enumerate().collect();
        }
        merges
    }

    /// Merges the cheapest pair, again and again.
    fn finish(
        &self,
        colours: &[Vec<u16>],
        mut regions: BTreeMap<usize, Region>,
        costs: Costs,
        merges: &mut Vec<[usize; 2]>,
    ) {
        let mut costs: Vec<_> = costs.into_iter().map(|(pair, cost)| (cost, pair)).collect();
        while let Some(&(_, pair)) = costs.iter().min() {
            let joined = regions.last_key_value().unwrap().0 + 1;
            let [a, b] = pair.map(|region| regions.remove(&region).unwrap());
            merges.push([b.head, a.head]);
            regions.insert(joined, self.region(colours, a.head, [a.pixels, b.pixels].concat()));
            costs.retain(|&(_, other)| other != pair);
            for (cost, ends) in &mut costs {
                if let Some(end) = ends.iter().position(|end| pair.contains(end)) {
                    *ends = [ends[1 - end], joined];
                    *cost = self.cost(&regions[&ends[0]], &regions[&joined], 0.0);
                }
            }
        }
    }

    /// The labels after some merges.
    pub fn labels(&self, merges: &[[usize; 2]]) -> Vec<i32> {
        let mut next: Vec<usize> = (0..self.mask.len()).collect();
        merges.iter().for_each(|&[from, to]| next[from] = to);
        let mut numbers = BTreeMap::new();
        let label = |mut pixel: usize| {
            if !self.mask[pixel] {
                return -1;
            }
            while next[pixel] != pixel {
                pixel = next[pixel];
            }
            let count = numbers.len() as i32;
            *numbers.entry(pixel).or_insert(count)
        };
        (0..self.mask.len()).map(label).collect()
    }
}

type Costs = BTreeMap<[usize; 2], u32>;
