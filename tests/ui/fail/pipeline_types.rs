use tile::{Consumer, Fragment, Group, Producer};
use warpsmith_std::prelude::*;

type Tiles<'ring> = Consumer<'ring, f16, 128, 64>;

pub fn sums_are_read_before_their_wait(_: &mut Group, ring: &Tiles) -> Fragment<f32, 128> {
    let product = ring.pop() * ring.pop().t();
    product
}

pub fn stage_gets_other_bytes(ring: &Producer<f16, 128, 64>, a: Operand<i8>) {
    ring.push(a.tile([0; 2], [0; 2]));
}

pub fn producer_pops(ring: &Producer<f16, 128, 64>) {
    drop(ring.pop());
}

pub fn role_keeps_a_value_for_another(a: Operand<f16>, c: OutProduct<f32>) {
    let shared = core::cell::Cell::new(0);
    tile::pipeline(
        c,
        tile::Ring::<f16, 128, 64, 1>::new(),
        |ring, _| ring.push(a.tile([0; 2], [shared.get(), 0])),
        |_, _, _| Fragment::<f32, 64>::splat(0.0),
    );
}

pub fn builder_is_misled() -> u32 {
    warpsmith_std::__glue::abi::reflect::uniform(thread::thread_idx_x())
}

fn main() {}
