//! Products in flight. Each warp of the warpgroup works out its own 16 rows, at a time that the seed picks.
//!
//! Compilers copy an accumulator from register to register while it is in flight, and `ptxas` then makes those one
//! register. So a register holds a *token* for a result, which a `mov` passes on.

use std::collections::VecDeque;
use std::ops::Range;

use super::Stepped;
use super::access::read_word;
use super::check::{Actor, Taint, Timeline};
use super::path::Path;
use super::step::Machine;
use super::transfer::Location;
use crate::alu::{Row, WARP, lanes, mask_of};
use crate::product::{Element, Number, Product};
use crate::program::{Op, Register, Source};
use crate::tensor_map::swizzled;
use crate::unit::{Action, Factor, Queue, Unit};
use crate::{AccessKind, FaultKind};

/// More than the registers of an accumulator. A token is its product's level times this, plus its register's index.
const TOKENS: u64 = 256;

/// A warp's products that no wait has covered, and the registers that await them.
#[derive(Default)]
pub struct Products {
    /// In the order of their levels.
    started: VecDeque<Started>,
    /// For each register of the warp, each lane's token or 0.
    tokens: Vec<Option<Box<Row>>>,
}

struct Started {
    level: u64,
    issuer: Actor,
    product: Product,
    factors: [(Factor, Matrix); 2],
    /// Each register of C, and the token that takes its place if that is not 0.
    sums: Vec<(Row, u64)>,
    /// For each register of D, whether a later product has taken it over.
    is_passed_on: Vec<bool>,
    /// The warp's registers that hold A.
    pinned: Vec<usize>,
    has_landed: bool,
}

enum Matrix {
    Registers(Vec<Number>),
    /// The offset of each element in shared memory.
    Shared(Vec<u32>),
}

/// Where a descriptor puts the element at `along` in this row of A or column of B.
fn offset(
    descriptor: u64,
    element: Element,
    is_transposed: bool,
    line: usize,
    along: usize,
) -> u32 {
    let [start, leading, stride] = [0, 16, 32].map(|at| (descriptor >> at & 0x3fff) << 4);
    let (width, first_row) = (
        [16, 128, 64, 32][(descriptor >> 62) as usize],
        descriptor >> 49 & 7,
    );
    // Eight rows of `width` bytes are adjacent. The two offsets step from one such block to the next.
    let (row, across, [down, beside]) = match is_transposed {
        false => (line, along, [stride, leading]),
        true if width == 16 => (along, line, [leading, stride]),
        true => (along, line, [stride, leading]),
    };
    let (row, across) = (row as u64, (across * element.bits() / 8) as u64);
    let plain = start + row / 8 * down + row % 8 * width + across / width * beside + across % width;
    swizzled(plain, width, first_row) as u32
}

impl Products {
    #[inline]
    pub fn are_in_flight(&self) -> bool {
        !self.started.is_empty()
    }

    fn tokens(&self, register: usize) -> &Row {
        (self.tokens.get(register).and_then(Option::as_deref)).unwrap_or(&[0; WARP])
    }

    fn set_tokens(&mut self, register: usize, mask: u32, tokens: &Row) {
        if self.tokens.len() <= register {
            self.tokens.resize_with(register + 1, || None);
        }
        let row = self.tokens[register].get_or_insert_default();
        lanes(mask).for_each(|lane| row[lane] = tokens[lane]);
        self.tokens[register].take_if(|row| **row == [0; WARP]);
    }

    /// The product that a token is of, and which of its registers.
    fn owner(&self, token: u64) -> (usize, usize) {
        (
            (token / TOKENS - self.started[0].level) as usize,
            (token % TOKENS) as usize,
        )
    }

    /// A lane in which the register holds a token, and the product that it is of.
    fn awaited(&self, register: usize, mask: u32) -> Option<(usize, &Started)> {
        let tokens = self.tokens.get(register)?.as_deref()?;
        let lane = lanes(mask).find(|&lane| tokens[lane] != 0)?;
        Some((lane, &self.started[self.owner(tokens[lane]).0]))
    }

    /// The same, if a write would lose that result or change a product's A.
    fn spoiled(&self, register: usize, mask: u32) -> Option<(usize, &Started)> {
        if let Some(started) = self.started.iter().find(|it| it.pinned.contains(&register)) {
            return Some((mask.trailing_zeros() as usize, started));
        }
        self.awaited(register, mask).filter(|&(lane, started)| {
            let token = self.tokens(register)[lane];
            let mut holders = self
                .tokens
                .iter()
                .flatten()
                .filter(|row| row[lane] == token);
            !started.is_passed_on[self.owner(token).1] && holders.nth(1).is_none()
        })
    }
}

impl Machine<'_, '_, '_> {
    /// Passes tokens through a `mov`, and refuses any other use of a register that a product has.
    #[inline(never)]
    pub(super) fn follow_products(&mut self, op: &Op, path: &Path, active: u32) -> Stepped<()> {
        let row = |register: Register| path.frame.first_register + register as usize;
        let products = &self.warp.products;
        let (mut sources, mut results, mut tokens) = (op.sources(), op.results(), [0; WARP]);
        match op {
            Op::Compute { mode, from, to, .. } if mode.is_move => {
                sources.clear();
                tokens = from[0]
                    .register()
                    .map_or(tokens, |from| *products.tokens(row(from)));
                if tokens != [0; WARP] && *products.tokens(row(*to)) == tokens {
                    return Ok(());
                }
            }
            Op::Unit(unit) if matches!(unit.action, Action::StartProduct(..)) => results.clear(),
            _ => {}
        }
        let mut reads = sources.into_iter().filter_map(Source::register);
        let touched = (reads.find_map(|from| products.awaited(row(from), active))).or_else(|| {
            results
                .iter()
                .find_map(|&to| products.spoiled(row(to), active))
        });
        if let Some((lane, started)) = touched.filter(|_| self.checks.is_some()) {
            return Err(self.fault(FaultKind::RegisterInFlight, lane, started.issuer));
        }
        for to in results {
            if tokens != [0; WARP] || self.warp.products.awaited(row(to), active).is_some() {
                self.warp.products.set_tokens(row(to), active, &tokens);
            }
        }
        Ok(())
    }

    pub(super) fn start_product(
        &mut self,
        path: &Path,
        product: Product,
        factors: [Factor; 2],
        unit: &Unit,
    ) -> Stepped<()> {
        let row = |register: Register| path.frame.first_register + register as usize;
        let (issuer, level) = (
            self.actor(path, 0),
            self.warp.groups.of(Queue::Products, 0).issue(),
        );
        let (adds, b, a) = (
            self.uniform(path, unit.from[0], 1)? == 1,
            unit.from[1],
            &unit.from[2..],
        );
        let first_row = self.warp.index() % 4 * product.m;
        let (a, rows, pinned) = match a {
            &[descriptor] => {
                let lines = first_row..first_row + product.m;
                let (a, rows) = self.shared_factor(
                    path,
                    (descriptor, level),
                    (product, product.a),
                    factors[0],
                    lines,
                )?;
                (a, rows, Vec::new())
            }
            _ => (
                Matrix::Registers(product.gather(product.a, product.m, &self.rows(path, a))),
                self.line_taints(path, product, (product.a, product.m), a),
                a.iter()
                    .filter_map(|source| source.register().map(row))
                    .collect(),
            ),
        };
        let (b, columns) = self.shared_factor(
            path,
            (b, level),
            (product, product.b),
            factors[1],
            0..product.n,
        )?;
        let c = Vec::from_iter(
            unit.to
                .iter()
                .filter(|_| adds)
                .map(|&to| Source::Register(to)),
        );
        if self.warp.undefined.is_in_use() || rows.iter().chain(&columns).any(Option::is_some) {
            self.taint_sums(path, product, [rows, columns], &c, &unit.to);
        }
        let mut sums = Vec::new();
        for (index, &to) in unit.to.iter().enumerate() {
            let products = &mut self.warp.products;
            let token = products.tokens(row(to))[0];
            if token != 0 {
                let (at, register) = products.owner(token);
                let earlier = &mut products.started[at];
                earlier.is_passed_on[register] = true;
                // Only products of one shape are kept in order.
                if (earlier.product.n, earlier.product.d) != (product.n, product.d)
                    && self.checks.is_some()
                {
                    let issuer = earlier.issuer;
                    return Err(self.fault(FaultKind::RegisterInFlight, 0, issuer));
                }
            }
            products.set_tokens(row(to), u32::MAX, &[level * TOKENS + index as u64; WARP]);
            sums.push(if adds {
                (*self.row(path, Source::Register(to)), token)
            } else {
                ([0; WARP], 0)
            });
        }
        self.warp.products.started.push_back(Started {
            level,
            issuer,
            product,
            factors: [(factors[0], a), (factors[1], b)],
            is_passed_on: vec![false; sums.len()],
            sums,
            pinned,
            has_landed: false,
        });
        Ok(())
    }

    /// The bits under `mask` of a value that all lanes must agree on.
    fn uniform(&self, path: &Path, source: Source, mask: u64) -> Stepped<u64> {
        let row = self.row(path, source);
        match lanes(mask_of(|lane| (row[lane] ^ row[0]) & mask != 0)).next() {
            None => Ok(row[0] & mask),
            Some(lane) => {
                let (what, reason) = (
                    "`wgmma`",
                    "its lanes differ in a descriptor, or in whether to add",
                );
                Err(FaultKind::InvalidUse { what, reason }.in_lane(lane))
            }
        }
    }

    /// Finds and checks these rows of A or columns of B. Also gives an undefined element of each.
    fn shared_factor(
        &mut self,
        path: &Path,
        (descriptor, level): (Source, u64),
        (product, element): (Product, Element),
        factor: Factor,
        lines: Range<usize>,
    ) -> Stepped<(Matrix, Vec<Option<Taint>>)> {
        let descriptor = self.uniform(path, descriptor, u64::MAX)?;
        let places = lines.flat_map(|line| (0..product.k).map(move |along| (line, along)));
        let offsets =
            Vec::from_iter(places.map(|(line, along)| {
                offset(descriptor, element, factor.is_transposed, line, along)
            }));
        let chunks = Vec::from_iter(offsets.iter().copied().filter(|offset| offset % 16 == 0));
        for &chunk in &chunks {
            self.check_location(0, Location::Shared(self.rank, chunk), AccessKind::Read, 16)?;
        }
        let timeline = self.common.timelines.id(Timeline::of(
            Queue::Products,
            self.rank,
            self.warp.first_thread,
        ));
        self.check_factor(path, &chunks, (timeline, level))?;
        let taints = offsets.chunks(product.k).map(|line| {
            let unwritten = &self.common.shared[self.rank].checks.as_ref()?.unwritten;
            let offset = *line
                .iter()
                .find(|&&offset| unwritten[offset as usize] != 0)?;
            Some(self.unwritten(path, 0, u64::MAX, (offset, element.bits() as u8 / 8)))
        });
        let taints = taints.collect();
        Ok((Matrix::Shared(offsets), taints))
    }

    /// Now and then, works out the oldest product that is still to do.
    pub(super) fn advance_products(&mut self) {
        let mut waiting = self.warp.products.started.iter();
        if let Some(at) = waiting.position(|started| !started.has_landed)
            && self.common.random.below(4) == 0
        {
            self.land_product(at);
        }
    }

    /// Works out all products up to this level, and frees their registers.
    pub(super) fn finish_products(&mut self, level: u64) {
        while let Some(oldest) = self
            .warp
            .products
            .started
            .front()
            .filter(|it| it.level <= level)
        {
            if !oldest.has_landed {
                self.land_product(0);
            }
            self.warp.products.started.pop_front();
        }
        for row in &mut self.warp.products.tokens {
            let tokens = row.iter_mut().flat_map(|row| row.iter_mut());
            tokens
                .filter(|token| **token / TOKENS <= level)
                .for_each(|token| *token = 0);
            row.take_if(|row| **row == [0; WARP]);
        }
    }

    fn land_product(&mut self, at: usize) {
        let (products, shared) = (
            &mut self.warp.products,
            &self.common.shared[self.rank].bytes,
        );
        let Started {
            level,
            product,
            ref factors,
            ref sums,
            ..
        } = products.started[at];
        let [a, b] = [(&factors[0], product.a), (&factors[1], product.b)].map(
            |((factor, matrix), element)| {
                let read = |&at: &u32| {
                    element.number(read_word(&shared[at as usize..][..element.bits() / 8]), 0)
                };
                let mut numbers = match matrix {
                    Matrix::Registers(numbers) => numbers.clone(),
                    Matrix::Shared(offsets) => offsets.iter().map(read).collect(),
                };
                (numbers.iter_mut().filter(|_| factor.is_negated))
                    .for_each(|number| number.value = -number.value);
                numbers
            },
        );
        let results = product.multiply(&a, &b, &Vec::from_iter(sums.iter().map(|sum| sum.0)));
        let result =
            |token: u64| (token / TOKENS == level).then(|| &results[(token % TOKENS) as usize]);
        for (values, token) in products
            .started
            .iter_mut()
            .flat_map(|later| &mut later.sums)
        {
            *values = *result(*token).unwrap_or(values);
        }
        for (register, tokens) in products.tokens.iter().enumerate() {
            for (lane, &token) in tokens.iter().flat_map(|row| row.iter().enumerate()) {
                if let Some(values) = result(token) {
                    self.warp.storage.registers[register].0[lane] = values[lane];
                }
            }
        }
        products.started[at].has_landed = true;
    }
}
