//! Frame loops.

mod deadlines;
mod endurance;
mod frames;
mod lifetime;
mod pipelines;
mod resident;

use anyhow::Result;
use warpsmith::realtime::{Engine, FrameLoop, Layout, Paced, Replayed, Resident};
use warpsmith::{Buffer, Node, Stream, node};
use warpsmith_fixtures::frames::{mirror, mirror_frames};

pub fn cases() -> Vec<crate::Case> {
    let modules = [
        deadlines::cases,
        endurance::cases,
        frames::cases,
        lifetime::cases,
        pipelines::cases,
        resident::cases,
    ];
    modules.iter().flat_map(|cases| cases()).collect()
}

/// No frame is late by this, and no watchdog of it fires in a test.
const NEVER: std::time::Duration = std::time::Duration::from_secs(3600);

/// An engine that runs [`mirror`], at first with a gain of 1.
trait Mirror: Engine<Input = u32, Output = u32> + Sized {
    fn start(stream: Stream, layout: Layout, offsets: &Buffer<u32>) -> Result<FrameLoop<Self>>;

    fn set(frames: &mut FrameLoop<Self>, gain: u32, offsets: &Buffer<u32>) -> Result<()>;

    fn set_paced(paced: &mut Paced<'_, Self>, gain: u32, offsets: &Buffer<u32>) -> Result<()>;
}

type ByGraph = Replayed<u32, u32, Node<node::Kernel>>;
type ByKernel = Resident<u32, u32, u32>;

impl Mirror for ByGraph {
    fn start(stream: Stream, layout: Layout, offsets: &Buffer<u32>) -> Result<FrameLoop<Self>> {
        Ok(FrameLoop::replayed([stream], layout, |g, slot| {
            g.launch(mirror(slot.input, 1, offsets, slot.output))
        })?)
    }

    fn set(frames: &mut FrameLoop<Self>, gain: u32, offsets: &Buffer<u32>) -> Result<()> {
        Ok(frames.update(|graph, slot, node| {
            graph.set(*node, mirror(slot.input, gain, offsets, slot.output))
        })?)
    }

    fn set_paced(paced: &mut Paced<'_, Self>, gain: u32, offsets: &Buffer<u32>) -> Result<()> {
        Ok(paced.update(|graph, slot, node| {
            graph.set(*node, mirror(slot.input, gain, offsets, slot.output))
        })?)
    }
}

impl Mirror for ByKernel {
    fn start(stream: Stream, layout: Layout, offsets: &Buffer<u32>) -> Result<FrameLoop<Self>> {
        Ok(FrameLoop::resident(stream, layout, 1, |port| {
            mirror_frames(port, offsets)
        })?)
    }

    fn set(frames: &mut FrameLoop<Self>, gain: u32, _: &Buffer<u32>) -> Result<()> {
        frames.set(gain);
        Ok(())
    }

    fn set_paced(paced: &mut Paced<'_, Self>, gain: u32, _: &Buffer<u32>) -> Result<()> {
        paced.set(gain);
        Ok(())
    }
}

/// Lists generic tests once for each engine.
macro_rules! in_each_engine {
    ($($name:ident $(: $needs:expr)?),* $(,)?) => {
        in_each_engine!(@one replayed, ByGraph, $($name $(: $needs)?),*);
        in_each_engine!(@one resident, ByKernel, $($name $(: $needs)?),*);

        pub fn cases() -> Vec<$crate::Case> {
            replayed::cases().into_iter().chain(resident::cases()).collect()
        }
    };
    (@one $module:ident, $engine:ident, $($name:ident $(: $needs:expr)?),*) => {
        mod $module {
            #[allow(unused_imports)]
            use $crate::Needs;

            $crate::cases! { $($name $(: $needs)?),* }

            $(fn $name(device: &warpsmith::Device) -> anyhow::Result<()> {
                super::$name::<$crate::realtime::$engine>(device)
            })*
        }
    };
}
use in_each_engine;

/// An element of a frame's input. Hardly two are alike, so a stale or torn frame shows.
fn sample(frame: u64, index: usize) -> u32 {
    ((frame << 20 | index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

fn write(frame: u64, input: &mut [u32]) {
    (input.iter_mut().enumerate()).for_each(|(index, element)| *element = sample(frame, index));
}

fn input_of(frame: u64, len: usize) -> Vec<u32> {
    (0..len).map(|index| sample(frame, index)).collect()
}

/// Asserts that this is what [`mirror`] makes of a frame that is as long.
#[track_caller]
fn assert_mirrors(output: &[u32], frame: u64, gain: u32, offset: u32) {
    for (index, found) in output.iter().rev().enumerate() {
        let expected = sample(frame, index).wrapping_mul(gain).wrapping_add(offset);
        assert_eq!(*found, expected, "frame {frame}, input element {index}");
    }
}
