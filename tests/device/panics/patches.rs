//! Spoiled memory is sound again only after a kernel that is sure to write all of it.

use anyhow::Result;
use warpsmith::{Buffer, Call, Device};
use warpsmith_fixtures_panics::panics::look_up;
use warpsmith_fixtures_panics::patches::*;

use super::panic_of;

crate::cases! {
    a_kernel_that_may_write_part_of_an_output_leaves_it_spoiled,
    a_kernel_that_writes_all_of_an_output_makes_it_sound,
}

const SIDE: usize = 8;
const ALL: usize = SIDE * SIDE;

/// The length of the output, and the call.
type Writer = (
    usize,
    for<'a> fn(&'a Buffer<u32>, &'a mut Buffer<u32>) -> warpsmith::Result<Call<'a>>,
);

/// What the host reads of an output that a panic spoiled, and that was then written so.
fn read_after(device: &Device, (len, write): Writer) -> Result<warpsmith::Result<Vec<u32>>> {
    let stream = device.stream()?;
    let mut out = stream.upload(&vec![555; len])?;
    stream.launch(look_up(
        &stream.upload(&[0])?,
        &stream.upload(&vec![7; len])?,
        &mut out,
    ))?;
    panic_of(stream.synchronize());
    let mask = stream.upload(&Vec::from_iter((0..ALL).map(|index| u32::from(index != 0))))?;
    stream.launch(write(&mask, &mut out)?)?;
    Ok(stream.download(&out))
}

fn a_kernel_that_may_write_part_of_an_output_leaves_it_spoiled(device: &Device) -> Result<()> {
    let writers: [Writer; 8] = [
        (ALL, |mask, out| Ok(patch(mask, out))),
        (ALL, |mask, out| Ok(patch_each(mask, out))),
        (ALL, |mask, out| Ok(patch_firsts(mask, out))),
        (ALL, |mask, out| Ok(fill_if(mask, out))),
        (ALL, |mask, out| {
            Ok(patch_rows(
                mask.matrix(SIDE, SIDE)?,
                out.matrix_mut(SIDE, SIDE)?,
            ))
        }),
        (SIDE, |mask, out| {
            Ok(patch_per_row(mask.matrix(SIDE, SIDE)?, out))
        }),
        (ALL, |mask, out| {
            Ok(patch_tiles(
                mask.matrix(SIDE, SIDE)?,
                out.matrix_mut(SIDE, SIDE)?,
            ))
        }),
        (1, |mask, out| Ok(total_if(mask, out))),
    ];
    for writer in writers {
        assert!(
            panic_of(read_after(device, writer)?)
                .message
                .contains("the index is 7")
        );
    }
    Ok(())
}

fn a_kernel_that_writes_all_of_an_output_makes_it_sound(device: &Device) -> Result<()> {
    let writers: [Writer; 6] = [
        (ALL, |mask, out| Ok(fill_by_branches(mask, out))),
        (ALL, |mask, out| Ok(fill_guarded(mask, out))),
        (ALL, |mask, out| {
            Ok(fill_rows(
                mask.matrix(SIDE, SIDE)?,
                out.matrix_mut(SIDE, SIDE)?,
            ))
        }),
        (SIDE, |mask, out| {
            Ok(fill_per_row(mask.matrix(SIDE, SIDE)?, out))
        }),
        (ALL, |mask, out| {
            Ok(fill_tiles(
                mask.matrix(SIDE, SIDE)?,
                out.matrix_mut(SIDE, SIDE)?,
            ))
        }),
        (1, |mask, out| Ok(total(mask, out))),
    ];
    for (number, writer) in writers.into_iter().enumerate() {
        let values = read_after(device, writer)?.map_err(|error| error.to_string());
        assert_eq!(values, Ok(vec![1; writer.0]), "writer {number}");
    }
    Ok(())
}
