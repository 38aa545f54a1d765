//! Rows of any lengths.

use warpsmith_std::prelude::*;

use crate::fusion::{IDENTITY, compose};

/// The product of a CSR matrix and a vector.
#[kernel]
pub fn sparse_product(matrix: InRagged<u32>, cols: &[u32], x: &[u32], y: OutPerRow<u32>) {
    let dot = |row: In<u32, Segment>| {
        let entries = row.zip(&cols[row.range()]);
        entries.map(|(value, col)| value * x[col as usize]).sum()
    };
    matrix.map(dot).store(y);
}

/// For each row: its length, the place of its greatest, the sum of its first five, and the count of its odd values.
#[kernel]
pub fn describe_rows(rows: InRagged<u8, i64>, out: OutPerRow<[u32; 4]>) {
    for (row, out) in rows.zip(out) {
        let greatest = row.arg_max().map_or(u32::MAX, |(at, _)| at as u32);
        let mut odd = 0;
        for x in row {
            odd += u32::from(x % 2);
        }
        let first = row.take(5).map(u32::from).sum();
        out.set([row.len() as u32, greatest, first, team::reduce(Sum, odd)]);
    }
}

/// Composes the functions of each row in order, up to each.
#[kernel]
pub fn compose_ragged(rows: InRagged<[u32; 2]>, out: Global<[u32; 2]>) {
    for row in rows {
        row.scan(Fold(IDENTITY, compose), out.view(row.range()));
    }
}

/// The dot products of two sets of rows.
#[kernel]
pub fn ragged_dots(a: InRagged<u32>, b: InRagged<u32>, out: OutPerRow<u32>) {
    let dots = a.zip(b).map(|(a, b)| a.zip(b).map(|(a, b)| a * b).sum());
    dots.store(out);
}

/// Sums the rows of `table` that each bag names, and adds the bag's greatest name.
#[kernel]
pub fn sum_bags(bags: InRagged<u32>, table: Matrix<u32>, out: OutRows<u32>) {
    for (bag, out) in bags.zip(out) {
        let (ids, greatest) = (bag.as_slice(), bag.max());
        let sum = |col| ids.iter().map(|&id| table[(id as usize, col)]).sum::<u32>();
        out.indices().map(|col| greatest + sum(col)).store(out);
    }
}

/// A mistake: ragged rows give a matrix no columns.
#[kernel]
pub fn ragged_beside_a_matrix(rows: InRagged<u32>, table: Matrix<u32>, out: OutPerRow<u32>) {
    rows.zip(table).map(|(_, row)| row.sum()).store(out);
}
