//! The device's heap, and printing.

use cuda_std::prelude::*;

/// For each `n` from 1 on: how many divisors it has, the middle one, and the last 8 bytes of their list.
#[kernel]
pub unsafe fn divisors(numbers: &[u32], out: *mut [u64; 3]) {
    let i = thread::index_1d() as usize;
    let Some(&n) = numbers.get(i) else { return };
    let all: Vec<u32> = (1..=n).filter(|&d| n.is_multiple_of(d)).collect();
    let mut list = String::new();
    for divisor in &all {
        list += &format!("{divisor},");
    }
    assert_eq!(all[0], 1);
    assert_ne!(list.len(), 0);
    let tail = list
        .bytes()
        .fold(0, |tail, byte| tail << 8 | u64::from(byte));
    *out.add(i) = [all.len() as u64, all[all.len() / 2].into(), tail];
}

#[repr(align(256))]
struct Aligned(u64);

/// Leaves a box for each thread, with its index. `malloc` does not align as much as it needs.
#[kernel]
pub unsafe fn make_boxes(boxes: *mut usize) {
    let i = thread::index_1d();
    *boxes.add(i as usize) = Box::into_raw(Box::new(Aligned(i.into()))) as usize;
}

/// Frees those, and leaves in their place what they held.
#[kernel]
pub unsafe fn open_boxes(boxes: *mut usize) {
    let own = boxes.add(thread::index_1d() as usize);
    *own = Box::from_raw(*own as *mut Aligned).0 as usize;
}

/// One thread writes 1 if it can have so many bytes, and otherwise 0.
#[kernel]
pub unsafe fn reserve(bytes: usize, out: *mut u32) {
    let mut room = Vec::<u8>::new();
    *out = room.try_reserve_exact(bytes).is_ok().into();
    core::hint::black_box(room.as_ptr());
}

/// Each thread prints a line.
#[kernel]
pub unsafe fn greet(names: &[[u8; 3]]) {
    let i = thread::index_1d() as usize;
    let name: String = names[i].iter().map(|&byte| char::from(byte)).collect();
    println!("{} of {}: 100% {}", i, names.len(), name.to_owned() + "!");
}
