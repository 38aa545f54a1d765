//! Work on views of one matrix is ordered just where they have an element in common.

use std::collections::BTreeSet;

use anyhow::Result;
use fastrand::Rng;
use warpsmith::{Buffer, Device, Error, MatrixViewMut, Recording, Refusal};

use crate::graphs::edges::edges;
use crate::support::{Gate, PATIENCE, fails, on_each_schedule, streams};
use crate::{Needs, cases};

cases! {
    only_blocks_that_overlap_wait_for_another_stream: Needs::Isolation,
    random_blocks_are_written_in_order_from_three_streams,
    a_node_follows_just_those_whose_blocks_it_conflicts_with: Needs::Emulator,
    an_update_may_move_a_block_unless_it_meets_a_parallel_one,
}

const SIDE: usize = 12;

/// For rows and for columns: the first, the end, and a step.
#[derive(Clone, Copy, Debug)]
pub struct Block([[usize; 3]; 2]);

impl Block {
    pub fn random(rng: &mut Rng) -> Self {
        Self([(); 2].map(|()| match (rng.u32(..4), rng.usize(..SIDE)) {
            (0, _) => [0, SIDE, 1],
            (_, first) => [
                first,
                rng.usize(first + 1..=SIDE),
                [1, 1, 2][rng.usize(..3)],
            ],
        }))
    }

    pub fn columns(first: usize, end: usize) -> Self {
        Self([[0, SIDE, 1], [first, end, 1]])
    }

    pub fn of(self, memory: &mut Buffer<u32>) -> warpsmith::Result<MatrixViewMut<'_, u32>> {
        let mut matrix = memory.matrix_mut(SIDE, SIDE)?;
        for (axis, [first, end, step]) in self.0.into_iter().enumerate() {
            matrix = matrix.slice(axis, first..end)?.step_by(axis, step)?;
        }
        Ok(matrix)
    }

    pub fn places(self) -> BTreeSet<usize> {
        let [rows, cols] = self.0.map(|[first, end, step]| (first..end).step_by(step));
        (rows.flat_map(|row| cols.clone().map(move |col| row * SIDE + col))).collect()
    }
}

pub const AREA: usize = SIDE * SIDE;

fn only_blocks_that_overlap_wait_for_another_stream(device: &Device) -> Result<()> {
    let [held, free, late] = streams(device)?;
    let (mut x, columns) = (free.upload(&[0; AREA])?, Block::columns);
    // A strided fill's kernel is loaded here, before any stream is held.
    let (mut graph, _) = device.record(|g| {
        g.fill(&mut columns(0, 2).of(&mut x)?, 3)?;
        g.fill(&mut columns(10, 12).of(&mut x)?, 3)
    })?;

    let gate = Gate::shut(&held)?;
    held.fill(&mut columns(4, 8).of(&mut x)?, 1)?;
    free.fill(&mut columns(8, 10).of(&mut x)?, 2)?;
    free.replay(&mut graph)?;
    // Its first and last elements are the matrix's own.
    free.fill(&mut Block([[0, SIDE, 1], [0, SIDE, 11]]).of(&mut x)?, 4)?;
    free.synchronize_timeout(PATIENCE)?;
    late.fill(&mut columns(3, 5).of(&mut x)?, 5)?;
    assert!(!late.record()?.is_done()?);
    drop(gate);
    let row = [4, 3, 0, 5, 5, 1, 1, 1, 2, 2, 3, 4];
    assert_eq!(free.download(&x)?, row.repeat(SIDE));
    Ok(())
}

/// The emulator also reports a race where the values happen to agree.
fn random_blocks_are_written_in_order_from_three_streams(device: &Device) -> Result<()> {
    let seeds = std::cell::Cell::new(warpsmith_testing::seed()?);
    on_each_schedule(device, |_, streams| {
        let rng = &mut Rng::with_seed(seeds.replace(seeds.get().wrapping_add(1)));
        let (mut x, mut expected) = (streams[0].zeros(AREA)?, [0; AREA]);
        let mut copies = Vec::new();
        for value in 1..40 {
            let (stream, block) = (&streams[rng.usize(..3)], Block::random(rng));
            let places = block.places().into_iter();
            if rng.bool() {
                stream.fill(&mut block.of(&mut x)?, value)?;
                places.for_each(|place| expected[place] = value);
            } else {
                let mut copy = stream.zeros(places.len())?;
                stream.copy(&mut copy, &block.of(&mut x)?)?;
                copies.push((copy, Vec::from_iter(places.map(|place| expected[place]))));
            }
        }
        for (memory, expected) in copies.into_iter().chain([(x, expected.to_vec())]) {
            assert_eq!(streams[0].download(&memory)?, expected);
        }
        Ok(())
    })
}

fn a_node_follows_just_those_whose_blocks_it_conflicts_with(device: &Device) -> Result<()> {
    let (stream, rng) = (
        device.stream()?,
        &mut Rng::with_seed(warpsmith_testing::seed()?),
    );
    let (mut x, mut private) = (stream.zeros(AREA)?, stream.zeros::<u32>(1 << 16)?);
    for _ in 0..100 {
        let (mut g, mut taken, mut size) = (device.recording(), 0, 0);
        // For each node: its place in the DOT, its elements, whether it writes them, and its ancestors.
        let mut nodes = Vec::<(usize, BTreeSet<usize>, bool, BTreeSet<usize>)>::new();
        for _ in 0..8 {
            let (block, writes) = (Block::random(rng), rng.bool());
            let places = block.places();
            let mut record = |g: &mut Recording| match writes {
                true => g.fill(&mut block.of(&mut x)?, 1).map(drop),
                false => {
                    taken += places.len();
                    let mut to = private.view_mut(taken - places.len()..taken)?;
                    g.copy(&mut to, &block.of(&mut x)?).map(drop)
                }
            };
            // A small child graph is tracked node by node, and a large one as a whole.
            let joins = [0, 130 + size].get(rng.usize(..8)).copied();
            match joins {
                None => record(&mut g)?,
                Some(joins) => {
                    let mut child = device.recording();
                    record(&mut child)?;
                    (0..joins).for_each(|_| _ = child.join());
                    g.child(child)?;
                }
            }
            let mut ancestors = BTreeSet::new();
            for (at, theirs, they_write, their_ancestors) in &nodes {
                if (writes || *they_write) && !places.is_disjoint(theirs) {
                    ancestors.extend(their_ancestors.iter().chain([at]));
                }
            }
            nodes.push((size, places, writes, ancestors));
            size += joins.map_or(1, |joins| joins + 2);
        }
        let edges = edges(&g.to_dot());
        for (at, .., expected) in &nodes {
            let mut found = BTreeSet::from([*at]);
            for (from, to) in edges.iter().rev() {
                if found.contains(to) {
                    found.insert(*from);
                }
            }
            found.remove(at);
            assert_eq!(&found, expected, "node {at}, with the edges {edges:?}");
        }
    }
    Ok(())
}

fn an_update_may_move_a_block_unless_it_meets_a_parallel_one(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (mut x, columns) = (stream.zeros(AREA)?, Block::columns);
    let (mut graph, node) = device.record(|g| {
        g.fill(&mut columns(4, 8).of(&mut x)?, 1)?;
        g.fill(&mut columns(0, 4).of(&mut x)?, 2)
    })?;
    fails!(
        graph.set_fill(node, &mut columns(7, 12).of(&mut x)?, 2),
        Error::UpdateRefused(Refusal::Race { .. })
    );
    // These two have the same first and last elements, and only the second takes in column 4.
    graph.set_fill(node, &mut Block([[0, SIDE, 1], [0, 9, 8]]).of(&mut x)?, 2)?;
    fails!(
        graph.set_fill(node, &mut Block([[0, SIDE, 1], [0, 9, 4]]).of(&mut x)?, 2),
        Error::UpdateRefused(Refusal::Race { .. })
    );
    stream.replay(&mut graph)?;
    let row = [2, 0, 0, 0, 1, 1, 1, 1, 2, 0, 0, 0];
    assert_eq!(stream.download(&x)?, row.repeat(SIDE));
    Ok(())
}
