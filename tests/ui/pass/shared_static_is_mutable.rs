#[warpsmith_std::address_space(shared)]
pub static mut SLOT: core::mem::MaybeUninit<u32> = core::mem::MaybeUninit::uninit();

fn main() {}
