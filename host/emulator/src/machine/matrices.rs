//! What one warp does with fragments of matrices: `mma`, `ldmatrix`, `stmatrix` and `movmatrix`.

use super::Stepped;
use super::access::read_word;
use super::check::Taint;
use super::path::Path;
use super::step::Machine;
use crate::AccessKind;
use crate::alu::{Row, WARP, mask_of};
use crate::product::{Element, Product};
use crate::program::{Address, Register, Source};
use crate::unit::Unit;

/// The rows of a matrix, and the 16-bit elements of each.
const SIDE: usize = 8;
const ROW_BYTES: usize = 2 * SIDE;

/// The row and the column of each of the two elements that a lane holds.
fn halves(lane: usize, transposes: bool) -> [(usize, usize); 2] {
    let (group, first) = (lane / 4, lane % 4 * 2);
    [first, first + 1].map(|at| if transposes { (at, group) } else { (group, at) })
}

impl Machine<'_, '_, '_> {
    pub(super) fn rows(&self, path: &Path, sources: &[Source]) -> Vec<Row> {
        sources
            .iter()
            .map(|&source| *self.row(path, source))
            .collect()
    }

    pub(super) fn multiply(&mut self, path: &Path, product: Product, unit: &Unit) {
        let [of_a, of_b, ..] = product.registers();
        let (a, rest) = unit.from.split_at(of_a);
        let (b, c) = rest.split_at(of_b);
        let d = product.multiply(
            &product.gather(product.a, product.m, &self.rows(path, a)),
            &product.gather(product.b, product.n, &self.rows(path, b)),
            &self.rows(path, c),
        );
        if self.warp.undefined.is_in_use() {
            let lines = [
                self.line_taints(path, product, (product.a, product.m), a),
                self.line_taints(path, product, (product.b, product.n), b),
            ];
            self.taint_sums(path, product, lines, c, &unit.to);
        }
        for (&to, row) in unit.to.iter().zip(&d) {
            self.warp.storage.set(path.frame, to, u32::MAX, row);
        }
    }

    /// For each row of A or column of B, an undefined element of it.
    pub(super) fn line_taints(
        &self,
        path: &Path,
        product: Product,
        (element, lines): (Element, usize),
        registers: &[Source],
    ) -> Vec<Option<Taint>> {
        let mut taints = vec![None; lines];
        for at in product.factor_places(element, lines) {
            let taint = self
                .warp
                .undefined
                .get(path.frame, registers[at.register], at.lane);
            taints[at.line] =
                taints[at.line].or(taint.and_then(|it| it.moved(element.bits(), at.part, 0)));
        }
        taints
    }

    /// An element of D is undefined if its own of C is, or any in its row of A or its column of B.
    pub(super) fn taint_sums(
        &mut self,
        path: &Path,
        product: Product,
        [rows, columns]: [Vec<Option<Taint>>; 2],
        c: &[Source],
        d: &[Register],
    ) {
        let (undefined, mut taints) = (&mut self.warp.undefined, vec![[None; WARP]; d.len()]);
        for (from, to) in product
            .sum_places(product.c)
            .zip(product.sum_places(product.d))
        {
            let own = c
                .get(from.register)
                .and_then(|&c| undefined.get(path.frame, c, from.lane));
            let cause = (own.and_then(|it| it.moved(product.c.bits(), from.part, 0)))
                .or(rows[to.line])
                .or(columns[to.along]);
            let taint = cause.and_then(|it| it.whole().moved(product.d.bits(), 0, to.part));
            taints[to.register][to.lane] = Taint::merge(taints[to.register][to.lane], taint);
        }
        for (&to, taints) in d.iter().zip(taints) {
            (0..WARP).for_each(|lane| undefined.set(path.frame, to, lane, taints[lane]));
        }
    }

    /// Where the rows of so many matrices lie. Each of the first lanes gives one.
    fn matrix_rows(
        &mut self,
        path: &Path,
        unit: &Unit,
        count: usize,
        kind: AccessKind,
    ) -> Stepped<Vec<usize>> {
        let at = Address {
            reaches_cluster: false,
            ..unit.addresses[0]
        };
        let row = |lane| Ok(self.shared_place(path, lane, at, ROW_BYTES, kind)?.1 as usize);
        (0..count * SIDE).map(row).collect()
    }

    /// Checks the rows that these lanes gave.
    fn check_rows(&mut self, path: &Path, lanes: u32, kind: AccessKind) -> Stepped<()> {
        self.check_accesses(path, lanes, (kind, ROW_BYTES), None, false)?;
        // The access is the whole warp's, so any lane may then tell others that it is over.
        if let Some(checks) = &mut self.checks {
            checks.order.sync_warp(self.warp.index(), u32::MAX);
        }
        Ok(())
    }

    pub(super) fn load_matrices(
        &mut self,
        path: &Path,
        transposes: bool,
        unit: &Unit,
    ) -> Stepped<()> {
        let rows = self.matrix_rows(path, unit, unit.to.len(), AccessKind::Read)?;
        self.check_rows(path, mask_of(|lane| lane < rows.len()), AccessKind::Read)?;
        for (&to, rows) in unit.to.iter().zip(rows.chunks(SIDE)) {
            for lane in 0..WARP {
                let offsets = halves(lane, transposes).map(|(row, column)| rows[row] + 2 * column);
                let pair = |bytes: &[u8]| {
                    let [low, high] = offsets.map(|at| read_word(&bytes[at..][..2]));
                    high << 16 | low
                };
                let shared = &self.common.shared[self.rank];
                self.warp.storage.register(path.frame, to)[lane] = pair(&shared.bytes);
                if let Some(bits @ 1..) =
                    shared.checks.as_ref().map(|checks| pair(&checks.unwritten))
                {
                    let offset = offsets[usize::from(bits as u16 == 0)];
                    let taint = self.unwritten(path, lane, bits, (offset as u32, 2));
                    self.warp.undefined.set(path.frame, to, lane, Some(taint));
                }
            }
        }
        Ok(())
    }

    pub(super) fn store_matrices(
        &mut self,
        path: &Path,
        transposes: bool,
        unit: &Unit,
    ) -> Stepped<()> {
        let rows = self.matrix_rows(path, unit, unit.from.len(), AccessKind::Write)?;
        let mut contents = vec![[0; ROW_BYTES]; rows.len()];
        for (values, contents) in self
            .rows(path, &unit.from)
            .iter()
            .zip(contents.chunks_mut(SIDE))
        {
            for (lane, value) in values.iter().enumerate() {
                for ((row, column), half) in halves(lane, transposes)
                    .into_iter()
                    .zip(value.to_le_bytes().chunks(2))
                {
                    contents[row][2 * column..][..2].copy_from_slice(half);
                }
            }
        }
        // As with `st`, several lanes or several warps may store the same bytes.
        let (all, mut first, mut silent) = (Vec::from_iter(rows.into_iter().zip(contents)), 0, 0);
        for (lane, row @ (offset, bytes)) in all.iter().enumerate() {
            let place = &mut self.common.shared[self.rank].bytes[*offset..][..ROW_BYTES];
            first |= u32::from(!all[..lane].contains(row)) << lane;
            silent |= u32::from(place == bytes) << lane;
            place.copy_from_slice(bytes);
        }
        self.context.silent = silent;
        self.check_rows(path, first, AccessKind::Write)
    }

    pub(super) fn transpose_matrix(&mut self, path: &Path, unit: &Unit) {
        let (from, to) = (unit.from[0], unit.to[0]);
        let taints: [_; WARP] =
            std::array::from_fn(|lane| self.warp.undefined.get(path.frame, from, lane));
        let values = *self.row(path, from);
        for lane in 0..WARP {
            let (mut value, mut taint) = (0, None);
            for (part, (row, column)) in halves(lane, true).into_iter().enumerate() {
                let (holder, half) = (row * 4 + column / 2, column % 2);
                value |= u64::from((values[holder] >> (16 * half)) as u16) << (16 * part);
                taint = Taint::merge(
                    taint,
                    taints[holder].and_then(|it| it.moved(16, half, part)),
                );
            }
            self.warp.storage.register(path.frame, to)[lane] = value;
            self.warp.undefined.set(path.frame, to, lane, taint);
        }
    }
}
