use warpsmith_std::math::{dp4a, unpack_i4};

fn main() {
    let _ = dp4a([1_i8; 4], [1_u8; 4], 0);
    let _ = unpack_i4::<i8>(0);
}
