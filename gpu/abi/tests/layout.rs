//! Layouts, against the offsets that their definition gives, and on the largest numbers.

use std::collections::BTreeSet;

use warpsmith_abi::{Layout, LayoutError};

/// Every list of `len` of these values.
fn lists(values: &[usize], len: usize) -> Vec<Vec<usize>> {
    (0..len).fold(vec![Vec::new()], |lists, _| {
        let longer =
            |list: &Vec<usize>| Vec::from_iter(values.iter().map(|v| [list, &[*v][..]].concat()));
        lists.iter().flat_map(longer).collect()
    })
}

/// Every valid layout of up to three axes, with these extents and strides.
fn layouts(extents: &[usize], strides: &[usize]) -> Vec<Layout> {
    let mut all = Vec::new();
    for rank in 1..=3 {
        for shape in lists(extents, rank) {
            let strides = lists(strides, rank).into_iter();
            all.extend(strides.filter_map(|strides| Layout::new(&shape, &strides).ok()));
        }
    }
    all
}

fn small_layouts() -> Vec<Layout> {
    layouts(&[0, 1, 2, 3], &[0, 1, 2, 3, 6, 7])
}

/// The offset of each index, in row-major order.
fn offsets(layout: &Layout) -> Vec<usize> {
    layout.axes().fold(vec![0], |outer, (extent, stride)| {
        let along = |first: usize| (0..extent).map(move |index| first + index * stride);
        outer.into_iter().flat_map(along).collect()
    })
}

#[test]
fn length_span_density_and_overlap_follow_from_the_offsets() {
    for layout in small_layouts() {
        let all = offsets(&layout);
        assert_eq!(layout.len(), all.len(), "{layout:?}");
        let span = all.iter().max().map_or(0, |last| last + 1);
        assert_eq!(layout.span(), span, "{layout:?}");
        let is_dense = all.iter().copied().eq(0..all.len());
        assert_eq!(layout.is_dense(), is_dense, "{layout:?}");
        let overlaps = BTreeSet::from_iter(&all).len() < all.len();
        assert!(layout.may_overlap() || !overlaps, "{layout:?}");
    }
}

#[test]
fn a_reshape_keeps_the_offsets_and_is_refused_only_if_no_strides_would() {
    let shapes = Vec::from_iter((1..=3).flat_map(|rank| lists(&[1, 2, 3, 4, 6, 9], rank)));
    for layout in small_layouts() {
        let all = offsets(&layout);
        let is_as_long = |shape: &&Vec<usize>| shape.iter().product::<usize>() == all.len();
        for shape in shapes.iter().filter(is_as_long) {
            // A stride can only be the offset of the first step along its axis.
            let first_step = |axis: usize| shape[axis + 1..].iter().product::<usize>() % all.len();
            let strides = Vec::from_iter((0..shape.len()).map(|axis| all[first_step(axis)]));
            let is_possible = offsets(&Layout::new(shape, &strides).unwrap()) == all;
            let reshaped = layout.reshape(shape).ok().map(|new| offsets(&new));
            assert_eq!(
                reshaped.as_ref(),
                is_possible.then_some(&all),
                "{layout:?} as {shape:?}"
            );
        }
    }
}

#[test]
fn coalescing_keeps_each_layout_s_offsets() {
    for layout in small_layouts() {
        let dense = Layout::dense(layout.shape()).unwrap();
        let mut pair = [dense, layout];
        Layout::coalesce(&mut pair);
        assert_eq!(pair[0].shape(), pair[1].shape());
        assert_eq!(
            pair.map(|new| offsets(&new)),
            [offsets(&dense), offsets(&layout)]
        );
        assert!(pair[0].rank() == 1 || !layout.is_dense(), "{layout:?}");
    }
}

/// Tests are built with overflow checks.
#[test]
fn nothing_overflows_on_the_largest_numbers() {
    let edges = [0, 1, 2, 1 << 32, (1 << 62) - 1, (1 << 63) - 1, usize::MAX];
    for layout in layouts(&edges, &edges) {
        let (span, last) = (layout.span(), layout.rank() - 1);
        let mut parts = Vec::new();
        for edge in edges {
            parts.extend(layout.slice(last, edge..));
            parts.extend(layout.select(0, edge));
            let others = [
                layout.step_by(last, edge),
                layout.reshape(&[1, edge, layout.len() / edge.max(1)]),
                layout.broadcast_to(&[&[edge], layout.shape()].concat()),
            ];
            parts.extend(others.into_iter().flatten().map(|other| (0, other)));
        }
        for (offset, part) in parts {
            assert!(offset + part.span() <= span, "{part:?} of {layout:?}");
            let mut merged = [part];
            Layout::coalesce_unordered(&mut merged);
            assert_eq!(
                (merged[0].len(), merged[0].span()),
                (part.len(), part.span())
            );
            assert!(!(part.is_dense() && part.may_overlap()), "{part:?}");
        }
    }
}

#[test]
fn a_rank_is_from_one_to_six() {
    assert_eq!(Layout::dense(&[]), Err(LayoutError::Rank(0)));
    assert_eq!(Layout::dense(&[2; 6]).map(|layout| layout.len()), Ok(64));
    assert_eq!(Layout::dense(&[2; 7]), Err(LayoutError::Rank(7)));
}
