// Kernels that give the result of one loop over everything, though they look like some that do not.

#![allow(unused_assignments)]

use core::cell::{Cell, RefCell};
use core::sync::atomic::Ordering::Relaxed;
use warpsmith_std::glam::{Mat4, Vec3};
use warpsmith_std::prelude::*;

#[kernel]
pub fn welford(x: In<f32>, t: Total<[f32; 3]>) {
    let (mut n, mut m, mut s) = (0.0, 0.0, 0.0);
    for x in x {
        n += 1.0;
        let d = x - m;
        m += d / n;
        s += d * (x - m);
    }
    t.reduce(
        Fold([0.0; 3], |a: [f32; 3], b: [f32; 3]| {
            let n = a[0] + b[0];
            if n == 0.0 {
                return a;
            }
            let d = b[1] - a[1];
            [n, a[1] + d * b[0] / n, a[2] + b[2] + d * d * a[0] * b[0] / n]
        }),
        [n, m, s],
    );
}

#[kernel]
pub fn kahan(x: In<f32>, t: Total<f32>) {
    let (mut s, mut c) = (0.0, 0.0);
    for x in x {
        let y = x - c;
        let u = s + y;
        c = (u - s) - y;
        s = u;
    }
    t.reduce(Sum, s);
}

#[kernel]
pub fn neumaier(x: In<f64>, t: Total<f64>) {
    let (mut s, mut c) = (0.0f64, 0.0);
    for x in x {
        let u = s + x;
        c += if s.abs() >= x.abs() { (s - u) + x } else { (x - u) + s };
        s = u;
    }
    t.reduce(Sum, s + c);
}

#[kernel]
pub fn running_mean(x: In<f32>, t: Total<[f32; 2]>) {
    let (mut n, mut m) = (0u32, 0.0);
    for x in x {
        n += 1;
        m += (x - m) * (1.0 / n as f32);
    }
    t.reduce(Sum, [m * n as f32, n as f32]);
}

#[kernel]
pub fn sum_and_count(x: In<f32>, t: Total<[f32; 3]>) {
    let (mut s, mut q, mut n) = (0.0, 0.0, 0u32);
    for x in x {
        (s, q, n) = (s + x, x.mul_add(x, q), n + 1)
    }
    t.reduce(Sum, [s / x.len() as f32, -2.0 * q + s, n as f32]);
}

#[kernel]
pub fn log_of_summed_exponentials(x: In<f32>, t: Total<f32>) {
    let add = |a: f32, b: f32| (if a > b { a } else { b }) + (-(a - b).abs()).exp().ln_1p();
    x.reduce(Fold(f32::MIN, add), t)
}

#[kernel]
pub fn softmax_state_by_loop(x: InRows<f32>, out: OutPerRow<f32>) {
    for (r, slot) in x.zip(out) {
        let (mut m, mut s) = (f32::MIN, 0.0);
        for x in r {
            if x > m { (m, s) = (x, s * (m - x).exp() + 1.0) } else { s += (x - m).exp() }
        }
        let most = team::reduce(Max, m);
        slot.set(team::reduce(Sum, s * (m - most).exp()))
    }
}

#[kernel]
pub fn terms_of_one_thread(x: InRows<u32>, bias: u32, t: Total<u32>) {
    let mut s = if thread::first() { bias } else { 0 };
    for r in x {
        for v in r {
            s += v + bias
        }
        let m = r.max();
        if thread::is_leader() {
            s += m + 1
        }
    }
    t.reduce(Sum, s)
}

#[kernel]
pub fn terms_after_the_reduction(x: InRows<f32>, bias: InPerRow<f32>, t: Total<f32>) {
    let norm = |(r, b): (_, f32)| (team::reduce(Sum, Iterator::sum::<f32>(IntoIterator::into_iter(r))) + b).sqrt();
    x.zip(bias).map(norm).reduce(Sum, t)
}

#[kernel]
pub fn sums_that_are_packed_or_reduced_mod_p(x: In<u32>, t: Total<[u64; 3]>) {
    let s: u64 = x.into_iter().map(u64::from).sum();
    t.reduce(Sum, [s >> 32, s & 0xffff_ffff, s % 65521])
}

#[kernel]
pub fn own_part_from_a_hundred(x: In<u32>, t: Total<u32>) {
    t.reduce(Sum, x.own_part().fold(100, |s, x| s + x))
}

#[kernel]
pub fn max_by_iterator(x: In<u32>, t: Total<u32>) {
    let m = x.into_iter().max();
    t.reduce(Max, m.unwrap_or(0));
}

#[kernel]
pub fn arg_max_in_an_option(x: In<u32>, t: Total<u64>) {
    let mut b: Option<(u32, usize)> = None;
    for (i, x) in x.enumerate() {
        if b.is_none_or(|(v, _)| x > v) {
            b = Some((x, i))
        }
    }
    t.reduce(Max, b.map_or(0, |(v, i)| (v as u64) << 32 | !(i as u32) as u64));
}

#[kernel]
pub fn local_histogram(x: In<u8>, c: Tally<u32>) {
    let mut b = [0u32; 16];
    for x in x {
        b[(x >> 4) as usize] += 1
    }
    for (i, n) in b.iter().enumerate() {
        if *n > 0 {
            c.atomic(i).fetch_add(*n, Relaxed);
        }
    }
}

#[kernel]
pub fn block_sum_then_atomic(x: In<f32>, c: Tally<f32>) {
    let mut s = 0.0;
    x.for_each(|x| s += x);
    let s = block::reduce(Sum, s);
    if thread::block_rank() == 0 {
        c.atomic(0).fetch_add(s, Relaxed);
    }
}

#[kernel]
pub fn shuffles_then_atomic(x: In<u32>, c: Tally<u32>) {
    let mut s = 0;
    for x in x {
        s += x
    }
    for d in [16, 8, 4, 2, 1] {
        s += warp::shuffle_down(s, d)
    }
    if warp::lane_id() == 0 {
        c.atomic(0).fetch_add(s, Relaxed);
    }
}

#[kernel]
pub fn sum_of_each_thread(x: In<u32>, p: Global<u32>) {
    let s: u32 = x.into_iter().sum();
    p.store(thread::grid_rank() as usize, s);
}

#[kernel]
pub fn sum_of_each_block(x: In<u32>, p: Global<u32>) {
    let s = block::reduce(Sum, x.into_iter().sum::<u32>());
    if thread::block_rank() == 0 {
        p.store(thread::block_number() as usize, s);
    }
}

#[kernel(block = 256)]
pub fn tree_in_shared_memory(x: In<u32>, p: Tally<u32>) {
    let sh = shared![u32;256];
    let r = thread::block_rank() as usize;
    sh.store(r, x.into_iter().sum());
    thread::sync_threads();
    let mut d = 128;
    while d > 0 {
        if r < d {
            sh.store(r, sh.load(r) + sh.load(r + d))
        }
        thread::sync_threads();
        d /= 2
    }
    if r == 0 {
        p.atomic(0).fetch_add(sh.load(0), Relaxed);
    }
}

#[kernel]
pub fn mandelbrot(w: u32, out: Out<u32>) {
    for (i, s) in out.enumerate() {
        let (cx, cy) = ((i as u32 % w) as f32, (i as u32 / w) as f32);
        let (mut x, mut y, mut n) = (0.0f32, 0.0f32, 0);
        while n < 100 {
            if x * x + y * y > 4.0 {
                break;
            }
            (x, y) = (x * x - y * y + cx, 2.0 * x * y + cy);
            n += 1
        }
        s.set(n)
    }
}

#[kernel]
pub fn chain_of_options(x: In<u32>, out: Out<u32>) {
    for (v, s) in x.map(|x| x.checked_sub(3)).zip(out) {
        if let Some(v) = v {
            s.set(v)
        }
    }
}

#[inline(never)]
fn character(x: u32) -> Option<char> {
    char::from_u32(x)
}

#[kernel]
pub fn chain_of_optional_chars(x: In<u32>, t: Total<u32>) {
    let mut n = 0;
    for c in x.map(character) {
        n += c.map_or(0, |c| c.len_utf8() as u32)
    }
    t.reduce(Sum, n)
}

#[kernel]
pub fn chain_of_bools(x: In<u32>, t: Total<u32>) {
    let n = x.map(|x| x > 3).into_iter().filter(|b| *b).count();
    t.reduce(Sum, n as u32)
}

#[kernel]
pub fn formatted(x: In<f32>, out: Out<u32>) {
    for (x, s) in x.zip(out) {
        let t = format!("{x}");
        println!("{t}");
        s.set(t.len() as u32)
    }
}

#[kernel]
pub fn table_on_the_heap(x: In<u32>, n: u32, out: Out<u32>) {
    let mut t: Vec<u32> = (0..n).map(|i| i.wrapping_mul(2654435761)).collect();
    t.sort();
    x.map(|x| t.binary_search(&x).unwrap_or_else(|e| e) as u32).store(out)
}

#[kernel]
pub fn copy_of_a_table(x: In<u32>, n: u32, out: Out<u32>) {
    let t: Vec<u32> = (0..n).collect();
    for (x, s) in x.zip(out) {
        let mut c = t.clone();
        c.push(x);
        c.sort_by_key(|v| t[(*v % n) as usize]);
        s.set(c[0])
    }
}

#[kernel]
pub fn table_in_a_tree(x: In<u32>, n: u32, out: Out<u32>) {
    extern crate alloc;
    let t: alloc::collections::BTreeMap<u32, u32> = (0..n).map(|i| (i * 7, i)).collect();
    x.map(|x| t.range(x..).next().map_or(0, |(_, v)| *v)).store(out)
}

#[kernel]
pub fn closure_by_reference(x: In<f32>, k: u32, out: Out<f32>) {
    let a = k as f32;
    let (p, q) = (|x: f32| x * a, |x: f32| x.sin() + a);
    let f: &dyn Fn(f32) -> f32 = if k > 0 { &p } else { &q };
    x.map(f).store(out)
}

#[kernel]
pub fn boxed_closures(x: In<f32>, k: u32, out: Out<f32>) {
    let a = k as f32;
    let fs: Vec<Box<dyn Fn(f32) -> f32>> = vec![Box::new(move |x| x * a), Box::new(move |x| x + a)];
    x.map(|x| fs.iter().fold(x, |x, f| f(x))).store(out)
}

#[kernel]
pub fn with_glam(p: InOut<[f32; 3]>, m: [f32; 16]) {
    let m = Mat4::from_cols_array(&m).inverse();
    for p in p {
        *p = m.project_point3(Vec3::from(*p)).normalize().into()
    }
}

#[kernel]
pub fn polynomial(x: In<f64>, c: [f64; 40], out: Out<f64>) {
    x.map(|x| c.iter().fold(0.0, |a, c| a * x + c).powf(1.5).sin()).store(out)
}

#[kernel]
pub fn chain_in_a_loop(x: In<u32>, n: u32, c: Tally<u32>) {
    for k in 0..n {
        x.for_each(|x| {
            if x == k {
                c.atomic(k as usize).fetch_add(1, Relaxed);
            }
        })
    }
}

#[kernel]
pub fn bisection(x: InRows<f32>, n: u32, out: OutPerRow<f32>) {
    for (r, s) in x.zip(out) {
        let r = r.keep();
        let (mut lo, mut hi) = (r.min(), r.max());
        for _ in 0..n {
            let mid = (lo + hi) / 2.0;
            let c = r.map(|x| u32::from(x > mid)).sum();
            if c == 5 {
                break;
            }
            if c > 5 { lo = mid } else { hi = mid }
        }
        s.set(lo)
    }
}

#[kernel]
pub fn top_four(x: InRows<f32>, out: OutPerRow<[f32; 4]>) {
    for (r, s) in x.zip(out) {
        let mut top = [0.0; 4];
        let mut cap = f32::INFINITY;
        for t in &mut top {
            cap = r.map(|x| if x < cap { x } else { f32::NEG_INFINITY }).max();
            *t = cap
        }
        s.set(top)
    }
}

#[kernel]
pub fn branch_by_row(x: InRows<f32>, lens: InPerRow<u32>, out: OutRows<f32>) {
    for ((r, n), o) in x.zip(lens).zip(out) {
        if n == 0 {
            o.indices().map(|_| 0.0).store(o);
            continue;
        }
        let m = r.enumerate().map(|(i, x)| if i < n as usize { x } else { f32::MIN }).max();
        if m.is_nan() { r.store(o) } else { r.map(|x| x - m).store(o) }
    }
}

#[kernel]
pub fn column_sums(x: InRows<f32>, cols: Tally<f32>) {
    for r in x {
        r.enumerate().for_each(|(j, v)| {
            cols.atomic(j).fetch_add(v, Relaxed);
        })
    }
}

#[kernel]
pub fn atomic_max_of_rows(x: InRows<u32>, m: Tally<u32>, g: Global<u32>) {
    for (i, r) in x.enumerate() {
        let v = r.max();
        m.atomic(0).fetch_max(v, Relaxed);
        if thread::is_leader() {
            g.store(i, g.load(i) + v)
        }
    }
}

#[kernel]
pub fn atomic_sum_of_parts(x: InRows<u32>, m: Tally<u32>) {
    for (i, r) in x.enumerate() {
        let mut s = 0;
        for v in r {
            s += v
        }
        m.atomic(i).fetch_add(s, Relaxed);
    }
}

#[kernel]
pub fn whole_row_in_each_thread(x: InRows<u32>, out: OutPerRow<u32>) {
    x.map(|r| r.as_slice().iter().sum()).store(out)
}

#[kernel]
pub fn kept_weights(x: InRows<f32>, w: InPerColumn<f32>, out: OutRows<f32>) {
    let w = w.keep();
    let n = w.sum();
    for (r, o) in x.zip(out) {
        r.zip(w).map(|(a, b)| a * b / n).store(o)
    }
}

#[kernel]
pub fn zipped_tiles(a: OutTiles<u32, 8, 32>, b: OutTiles<u32, 8, 32>) {
    for (a, b) in a.zip(b) {
        let (t, _) = a.origin();
        a.fill(|r, _| (t + r) as u32);
        b.fill(|_, c| c as u32)
    }
}

#[kernel]
pub fn total_of_tiles(x: Matrix<f32>, a: OutTiles<f32, 8, 32>, t: Total<f32>) {
    let mut s = 0.0;
    for a in a {
        let (y, z) = a.origin();
        a.fill(|r, c| {
            let v = x[(y + r, z + c)];
            s += v;
            v
        })
    }
    t.reduce(Sum, s)
}

#[kernel]
pub fn compact(x: In<u32>, n: Tally<u32>, out: Global<u32>) {
    for x in x {
        if x > 0 {
            out.store(n.atomic(0).fetch_add(1, Relaxed) as usize, x)
        }
    }
}

#[kernel]
pub fn flag_by_any(x: In<f32>, f: Tally<u32>) {
    if x.into_iter().any(|x| x.is_nan()) {
        f.atomic(0).store(1, Relaxed)
    }
}

#[kernel]
pub fn flag_then_return(x: In<f32>, f: Tally<u32>) {
    for x in x {
        if x.is_nan() {
            f.atomic(0).store(1, Relaxed);
            return;
        }
    }
}

#[kernel]
pub fn flag_by_or(x: In<f32>, f: Tally<u32>) {
    let mut bad = false;
    for x in x {
        bad |= x.is_nan()
    }
    if bad {
        f.atomic(0).fetch_or(1, Relaxed);
    }
}

#[kernel]
pub fn total_that_all_skip(x: In<f32>, on: &[u32], t: Total<f32>) {
    if on[0] == 0 || x.is_empty() {
        return;
    }
    x.reduce(Sum, t)
}

#[kernel]
pub fn first_thread_stores(x: In<f32>, g: Global<u32>, out: Out<f32>) {
    if thread::first() {
        g.store(0, 1)
    }
    x.store(out)
}

#[kernel]
pub fn guard_by_hand(x: In<f32>, out: Out<f32>) {
    let i = thread::block_idx_x() * thread::block_dim_x() + thread::thread_idx_x();
    if i >= x.len() as u32 {
        return;
    }
    x.store(out)
}

#[kernel(block = 128)]
pub fn guard_by_rank(x: In<f32>, out: Out<f32>) {
    if thread::grid_rank() as usize >= out.len() {
        return;
    }
    for (x, s) in x.zip(out) {
        s.set(x)
    }
}

#[kernel]
pub fn cells_inside_a_closure(x: In<u32>, out: Out<u32>) {
    x.map(|x| {
        let c = Cell::new(x);
        let r = RefCell::new(vec![x]);
        for _ in 0..x % 5 {
            c.set(c.get() * 3);
            r.borrow_mut().push(c.get())
        }
        let n = r.borrow().len();
        c.get() + n as u32
    })
    .store(out)
}

#[kernel]
pub fn scratch_array(x: In<[u32; 8]>, out: Out<u32>) {
    let mut buf = [0u32; 8];
    for (x, s) in x.zip(out) {
        buf.copy_from_slice(&x);
        buf.sort_unstable();
        s.set(buf[4])
    }
}

#[kernel]
pub fn scratch_variable(x: In<u32>, out: Out<u32>) {
    let mut t = 0;
    for (x, s) in x.zip(out) {
        t = x * 2;
        s.set(t)
    }
}

#[kernel]
pub fn flattened(x: In<[u32; 4]>, t: Total<u32>) {
    t.reduce(Sum, x.into_iter().flatten().sum())
}

#[kernel]
pub fn chained(x: In<u32>, y: In<u32>, t: Total<u32>) {
    t.reduce(Sum, x.into_iter().chain(y).sum())
}

#[kernel]
pub fn asserts(x: In<u32>, out: Out<u32>) {
    for (i, (x, s)) in x.zip(out).enumerate() {
        assert_eq!(x % 2, 0, "at {i}");
        s.set(u32::try_from(i).unwrap())
    }
}

fn fib(n: u32) -> u32 {
    if n < 2 { n } else { fib(n - 1) + fib(n - 2) }
}

#[kernel]
pub fn recursive(x: InOut<u32>) {
    for x in x {
        *x = fib(*x)
    }
}

#[kernel]
pub fn while_let(x: InOut<u32>) {
    let mut it = x.into_iter();
    while let Some(x) = it.next() {
        *x += 1
    }
}

#[kernel]
pub fn online_softmax(x: InRows<f32>, out: OutRows<f32>) {
    for (r, o) in x.zip(out) {
        let op = Fold([f32::MIN, 0.0], |a: [f32; 2], b: [f32; 2]| {
            let m = a[0].max(b[0]);
            [m, a[1] * (a[0] - m).exp() + b[1] * (b[0] - m).exp()]
        });
        let [m, s] = r.map(|x| [x, 1.0]).reduce_row(op);
        for (x, sl) in r.zip(o) {
            sl.set((x - m).exp() / s)
        }
    }
}

#[kernel]
pub fn variable_that_holds_a_part_then_the_whole(x: InRows<f32>, out: OutRows<f32>) {
    for (r, o) in x.zip(out) {
        let mut s = 0.0;
        for v in r {
            s += v
        }
        s = team::reduce(Sum, s);
        let k = r.map(|x| x / s).keep();
        k.store(o)
    }
}

#[kernel]
pub fn generator_for_each_thread(seed: u64, n: u32, out: Out<f32>) {
    let mut st = seed ^ thread::grid_rank();
    let mut next = || {
        st ^= st << 13;
        st ^= st >> 7;
        st ^= st << 17;
        (st >> 40) as f32 / 16777216.0
    };
    for s in out {
        let mut a = 0.0;
        for _ in 0..n {
            a += next()
        }
        s.set(a)
    }
}

#[kernel]
pub fn generator_drawn_for_some(x: In<u32>, out: Out<u32>) {
    let mut state = thread::index() + 1;
    for (x, slot) in x.zip(out) {
        if x > 3 {
            state = state.wrapping_mul(1_664_525).wrapping_add(1);
        }
        slot.set(state >> 28);
    }
}

#[kernel]
pub fn branch_on_a_butterfly(x: InRows<u32>, out: OutRows<u32>) {
    for (row, out) in x.zip(out) {
        let mut sum: u32 = row.into_iter().sum();
        for bits in [16, 8, 4, 2, 1] {
            sum += warp::shuffle_xor(sum, bits);
        }
        if sum > 0 {
            row.map(|x| x / sum).store(out);
        }
    }
}

#[kernel]
pub fn sorts_before_and_inside(x: In<[u32; 40]>, taps: &[u32], out: Out<u32>) {
    let mut taps = taps.to_vec();
    taps.sort_unstable();
    for (mut x, slot) in x.zip(out) {
        x.sort_unstable();
        slot.set(x[20] * taps[0]);
    }
}

#[kernel]
pub fn flag_by_count(x: In<u32>, flag: Tally<u32>, is_any: Total<u32>) {
    let count = x.into_iter().filter(|&x| x == 0).count();
    if count > 0 {
        flag.atomic(0).store(1, Relaxed);
    }
    is_any.reduce(Max, u32::from(count > 0));
}

#[kernel]
pub fn widened_sum_of_halves(x: In<bf16>, total: Total<f32>) {
    let mut sum = bf16::ZERO;
    for v in x {
        sum += v;
    }
    total.reduce(Sum, sum.to_f32());
}

#[kernel]
pub fn bins_from_zero(x: In<u32>, total: Total<[u32; 4]>) {
    let mut bins = [0; 4];
    for v in x {
        bins[v as usize % 4] += 1;
    }
    total.reduce(Sum, bins);
}
