//! A crate from the registry.

use cuda_std::prelude::*;
use sha2::{Digest, Sha256};

/// The SHA-256 of each prefix of `text` with one of these lengths.
#[kernel]
pub unsafe fn sha256(text: &[u8], lengths: &[u32], digests: *mut [u8; 32]) {
    let i = thread::index_1d() as usize;
    if let Some(&len) = lengths.get(i) {
        *digests.add(i) = Sha256::digest(&text[..len as usize]).into();
    }
}
