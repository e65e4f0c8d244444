//! The maximum spanning forest of the seams, and the vote of the others on it.

use std::collections::BTreeMap;

use spanwood_core::Result;

use super::Seam;
use crate::stitch::layout::{difference, length, sum};
use crate::{Device, Graph, SpanningForest, Warning};

/// How a tile hangs from the forest.
#[derive(Clone, Copy)]
struct Link {
    parent: usize,
    seam: usize,
}

/// A rooted forest of seams, with their offsets summed from each root.
pub struct Tree {
    links: Vec<Option<Link>>,
    depths: Vec<usize>,
    pub positions: Vec<[f64; 2]>,
    pub groups: Vec<u32>,
    pub device: Device,
    pub warnings: Vec<Warning>,
}

/// A seam outside the tree that would move the tiles below a link by `shift`.
struct Objection {
    seam: usize,
    shift: [f64; 2],
    slack: f64,
}

impl Tree {
    pub fn grow(
        settings: &SpanningForest,
        tiles: usize,
        seams: &[Seam],
        usable: &[bool],
    ) -> Result<Self> {
        let offered: Vec<usize> = (0..seams.len()).filter(|&seam| usable[seam]).collect();
        let source: Vec<usize> = offered.iter().map(|&seam| seams[seam].source).collect();
        let target: Vec<usize> = offered.iter().map(|&seam| seams[seam].target).collect();
        let quality: Vec<f64> = offered.iter().map(|&seam| seams[seam].quality).collect();
        let forest =
            settings.find(Graph::new(&source, &target)?.weights(&quality)?.nodes(tiles))?;

        let mut around = vec![Vec::new(); tiles];
        for seam in forest.edges().iter().map(|&edge| offered[edge as usize]) {
            around[seams[seam].source].push(seam);
            around[seams[seam].target].push(seam);
        }
        let (mut links, mut depths) = (vec![None::<Link>; tiles], vec![0; tiles]);
        let mut positions = vec![[0.0; 2]; tiles];
        let mut waiting = Vec::new();
        for root in 0..tiles {
            waiting.extend(links[root].is_none().then_some(root));
            while let Some(parent) = waiting.pop() {
                let above = links[parent].map(|link| link.seam);
                for &seam in around[parent].iter().filter(|&&seam| Some(seam) != above) {
                    let Seam { source, target, offset, .. } = seams[seam];
                    let (child, at) = match parent == source {
                        true => (target, sum(positions[parent], offset)),
                        false => (source, difference(positions[parent], offset)),
                    };
                    links[child] = Some(Link { parent, seam });
                    (depths[child], positions[child]) = (depths[parent] + 1, at);
                    waiting.push(child);
                }
            }
        }
        let (groups, warnings) =
            (bytemuck::cast_slice(forest.labels()).to_vec(), forest.warnings().to_vec());
        Ok(Self { links, depths, positions, groups, device: forest.device(), warnings })
    }

    pub fn seams(&self) -> impl Iterator<Item = usize> {
        self.links.iter().flatten().map(|link| link.seam)
    }

    /// Whether each seam is usable, and the loop that it makes with the tree closes.
    pub fn agreeing(&self, seams: &[Seam], tolerance: f64) -> Vec<bool> {
        seams.iter().map(|seam| seam.quality > 0.0 && self.bears_out(seam, tolerance)).collect()
    }

    fn bears_out(&self, seam: &Seam, tolerance: f64) -> bool {
        let gap = length(seam.error(&self.positions));
        gap <= tolerance || gap <= self.slack(seam, tolerance)
    }

    /// The seams of a better tree, if any of this one's are outvoted.
    ///
    /// Cutting a link parts the tree in two, and every seam across the cut has its own idea of
    /// where one part lies against the other. A wrong link is alone in its idea. A vote is the root
    /// of the quality, so that two fair seams beat one perfect one, and a heap of poor ones does not.
    pub fn recount(&self, seams: &[Seam], tolerance: f64) -> Option<Vec<bool>> {
        let (agreeing, objecting): (Vec<usize>, Vec<usize>) = (0..seams.len())
            .filter(|&seam| seams[seam].quality > 0.0)
            .partition(|&seam| self.bears_out(&seams[seam], tolerance));
        let mut objections: BTreeMap<usize, Vec<Objection>> = BTreeMap::new();
        for seam in objecting {
            let (error, slack) =
                (seams[seam].error(&self.positions), self.slack(&seams[seam], tolerance));
            for (link, sign) in self.path(&seams[seam]) {
                let shift = error.map(|error| sign * error);
                objections.entry(link).or_default().push(Objection { seam, shift, slack });
            }
        }
        if objections.is_empty() {
            return None;
        }
        let vote = |seam: usize| seams[seam].quality.sqrt();
        // A link lies on its own path, so it votes for itself.
        let mut backing = vec![0.0; seams.len()];
        for seam in agreeing {
            self.path(&seams[seam]).for_each(|(link, _)| backing[link] += vote(seam));
        }
        let mut outvoted = Vec::new();
        for (&link, objections) in &objections {
            let party = |leader: &Objection| {
                let agrees = |other: &&Objection| {
                    length(difference(other.shift, leader.shift)) <= other.slack.max(leader.slack)
                };
                let members: Vec<_> = objections.iter().filter(agrees).map(|o| o.seam).collect();
                (members.iter().map(|&seam| vote(seam)).sum::<f64>() - backing[link], link, members)
            };
            let parties = objections.iter().step_by(objections.len().div_ceil(16)).map(party);
            outvoted
                .extend(parties.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|party| party.0 > 0.0));
        }
        outvoted.sort_by(|a, b| b.0.total_cmp(&a.0));

        let mut chosen = vec![false; seams.len()];
        self.seams().for_each(|link| chosen[link] = true);
        // The loops through a wrong link also cross sound ones, so each may fell only one.
        let mut spent = vec![false; seams.len()];
        for (_, link, winners) in &outvoted {
            if objections[link].iter().all(|objection| !spent[objection.seam]) {
                objections[link].iter().for_each(|objection| spent[objection.seam] = true);
                winners.iter().for_each(|&seam| chosen[seam] = true);
                chosen[*link] = false;
            }
        }
        (!outvoted.is_empty()).then_some(chosen)
    }

    /// How far the loop of a seam may fail to close. Errors add up along it as a random walk does.
    fn slack(&self, seam: &Seam, tolerance: f64) -> f64 {
        tolerance * ((self.path(seam).count() + 1) as f64 / 4.0).sqrt().max(1.0)
    }

    /// The links between a seam's tiles: with 1 if the target hangs below it, and -1 if the source.
    fn path(&self, seam: &Seam) -> impl Iterator<Item = (usize, f64)> {
        let mut ends = [seam.source, seam.target];
        std::iter::from_fn(move || {
            let deeper = usize::from(self.depths[ends[1]] > self.depths[ends[0]]);
            let link = self.links[ends[deeper]].filter(|_| ends[0] != ends[1])?;
            ends[deeper] = link.parent;
            Some((link.seam, [-1.0, 1.0][deeper]))
        })
    }
}
