use warpsmith_std::__glue::abi::Bounds;
use warpsmith_std::__glue::entry;

unsafe fn write(_address: u64) {}

entry! { name: "k", entries: [("k", false)], body: [] write, bounds: Bounds::new(__PLAN, None, None, None, None), params: [(first, second, third): u64] }

fn main() {}
