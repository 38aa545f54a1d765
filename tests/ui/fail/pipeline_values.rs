use tile::{Consumer, Fragment, Group};
use warpsmith_std::prelude::*;

type Tiles<'ring> = Consumer<'ring, f16, 128, 64>;
type Sums = Fragment<f32, 128>;

pub fn stage_is_freed_under_its_product(group: &mut Group, ring: &Tiles) -> Sums {
    let left = ring.pop();
    let product = &left * ring.pop().t();
    drop(left);
    group.run(product)
}

pub fn stage_is_read_after_its_product_freed_it(group: &mut Group, ring: &Tiles) -> Sums {
    let left = ring.pop();
    let sums = group.run(left * ring.pop().t());
    group.run(sums + left * ring.pop().t())
}

pub fn product_starts_while_one_is_in_flight(group: &mut Group, ring: &Tiles) -> Sums {
    let next = || ring.pop() * ring.pop().t();
    group
        .overlap(next(), next(), |sums| group.run(sums + next()))
        .0
}

pub fn output_has_two_writers(a: Operand<f16>, c: OutProduct<f32>) {
    tile::matmul(a, a).map(|sum| (sum, sum)).store((c, c));
}

fn main() {}
