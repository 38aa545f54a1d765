#[warpsmith_std::externally_visible]
#[inline(never)]
pub extern "C" fn twice(x: u32) -> u32 {
    2 * x
}

fn main() {}
