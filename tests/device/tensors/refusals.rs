//! Views that cannot be made, and shapes that disagree.

use anyhow::Result;
use warpsmith::Device;
use warpsmith_tests::assert_mentions;

use crate::cases;

cases! {
    a_view_that_cannot_be_made_says_why,
    an_output_whose_elements_overlap_is_refused,
    a_copy_between_shapes_that_disagree_prints_both,
    a_matrix_of_uneven_rows_keeps_its_elements,
}

/// Each call must fail, with these words.
macro_rules! refused {
    ($($call:expr => $words:literal,)*) => {
        $(assert_mentions($call.unwrap_err(), &[$words]);)*
    };
}

fn a_view_that_cannot_be_made_says_why(device: &Device) -> Result<()> {
    let x = device.stream()?.zeros::<f32>(24)?;
    let t = x.tensor([2, 3, 4])?;
    refused! {
        x.tensor([5, 5]) => "the 24 elements of [24] do not make the shape [5, 5], which has 25",
        x.tensor([1 << 32, 1 << 32, 0]) => "too large",
        x.tensor_with_strides([2, 2], [usize::MAX, 1]) => "too large",
        x.tensor_with_strides([3, 5], [10, 1]) => "spans 25 elements, and the memory has 24",
        t.slice(3, ..) => "[2, 3, 4] has no axis 3",
        t.slice(1, 2..4) => "2..4 is not a range within axis 1 of the shape [2, 3, 4]",
        t.split_at(0, 3) => "0..3 is not a range",
        t.select(2, 4) => "4..5 is not a range",
        t.step_by(0, 0) => "at least 1",
        t.permute([0, 2, 2]) => "leaves out axis 1",
        t.permute([0, 2, 1])?.reshape([2, 12]) => "copy it to a buffer first",
        t.broadcast_to([2, 6, 4]) => "[2, 3, 4] to [2, 6, 4]",
        t.broadcast_to([3, 4]) => "[2, 3, 4] to [3, 4]",
    }
    Ok(())
}

fn an_output_whose_elements_overlap_is_refused(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut x = stream.upload(&[1, 2, 3, 4, 5])?;
    refused! {
        x.tensor_with_strides_mut([3, 3], [1, 1]) => "[3, 3] with strides [1, 1] cannot be written",
        x.tensor_with_strides_mut([2, 2], [0, 1]) => "overlap",
    }
    let windows = x.tensor_with_strides([3, 3], [1, 1])?;
    assert_eq!(stream.download(&windows)?, [1, 2, 3, 2, 3, 4, 3, 4, 5]);
    // The last row of a pitched image need not have its padding.
    stream.fill(&mut x.tensor_with_strides_mut([2, 2], [3, 1])?, 0)?;
    assert_eq!(stream.download(&x)?, [0, 0, 3, 0, 0]);
    Ok(())
}

fn a_copy_between_shapes_that_disagree_prints_both(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let (x, mut y) = (stream.zeros::<u8>(6)?, stream.zeros(6)?);
    let (to, row) = (&mut y.matrix_mut(2, 3)?, x.matrix(2, 3)?.slice(0, ..1)?);
    refused! {
        stream.copy(to, &x.matrix(3, 2)?) => "[3, 2] and [2, 3]",
        stream.copy(to, &row) => "[1, 3] and [2, 3]",
        stream.copy(to, &row.t()?.broadcast()) => "[3, 1] to [2, 3]",
        stream.copy(to, &x.view(1..)?) => "[5] and [2, 3]",
        device.recording().copy(to, &row) => "[1, 3] and [2, 3]",
        stream.write(&mut to.view_mut().t()?, &[0; 5]) => "5 elements to 6",
        stream.read(&mut [0; 5], &row.t()?) => "3 elements to 5",
    }
    Ok(())
}

fn a_matrix_of_uneven_rows_keeps_its_elements(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let x = stream.upload(&Vec::from_iter(0..12))?;
    let batch = x.tensor([2, 3, 2])?;
    assert_eq!(batch.slice(2, 1..)?.as_matrix().strides()?[0], 2);
    let uneven = batch.slice(1, 1..)?.as_matrix();
    assert_eq!((uneven.rows(), uneven.cols()), (4, 2));
    assert_eq!(stream.download(&uneven)?, [2, 3, 4, 5, 8, 9, 10, 11]);
    refused! {
        uneven.strides() => "[2, 2, 2]",
        uneven.t() => "no one stride",
        uneven.slice(0, 1..) => "before `as_matrix`",
    }
    Ok(())
}
