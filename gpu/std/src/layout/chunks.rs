//! How threads go through more elements than they take at once, of a buffer or of a row.
//!
//! A *chunk* is one thread's items in the [`ThreadLayout`]. Chunks are numbered as threads are, and a
//! thread goes on to the chunk that lies the number of threads further on.

use warpsmith_abi::Plan;

use super::ThreadLayout;
use super::run::Batch;

#[derive(Clone, Copy, Debug)]
pub struct Chunks {
    pub len: usize,
    /// If it is [cut](Self::cut), the length before that.
    pub uncut_len: Option<usize>,
    pub plan: Plan,
    /// A vector's elements are adjacent, and every buffer is aligned.
    pub is_wide: bool,
    /// The chunks that interleave: a power of two.
    pub group: usize,
}

impl Chunks {
    /// The same layout, for no more than `len` indices.
    #[inline(always)]
    pub fn cut(self, len: usize) -> Self {
        Self {
            len: len.min(self.len),
            uncut_len: self.uncut_len.or(Some(self.len)),
            ..self
        }
    }

    #[inline(always)]
    pub fn layout(self) -> ThreadLayout {
        ThreadLayout {
            items: self.plan.items_per_thread,
            adjacent: if self.is_wide {
                self.plan.vector_width
            } else {
                1
            },
            group: self.group,
        }
    }

    /// A chunk's elements.
    #[inline(always)]
    pub fn batch(self, chunk: usize) -> Batch {
        Batch {
            first: self.layout().first(chunk),
            layout: self.layout(),
            is_wide: self.is_wide,
            len: self.len,
            is_held: false,
            has_aligned_slices: false,
            coordinates: None,
        }
    }

    /// The indices of this chunk, and of every `step`th after it.
    #[inline(always)]
    pub fn cursor(self, chunk: usize, step: Option<usize>) -> Cursor {
        Cursor {
            chunks: self,
            chunk,
            step,
            index: self.batch(chunk).first,
            item: 0,
        }
    }
}

/// A thread's indices, one at a time.
#[derive(Debug)]
pub struct Cursor {
    chunks: Chunks,
    chunk: usize,
    step: Option<usize>,
    index: usize,
    item: u32,
}

impl Cursor {
    /// Which item it gave last, if that was in the thread's first chunk.
    #[inline(always)]
    pub fn held_item(&self) -> Option<usize> {
        (self.step.is_none_or(|step| self.chunk < step)).then(|| self.item as usize - 1)
    }
}

impl Iterator for Cursor {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let (len, layout) = (self.chunks.len, self.chunks.layout());
        // Interleaved chunks overlap in range, so after one that runs out another may still fit.
        if self.item as usize == layout.items || self.index >= len {
            let next = self.chunks.cursor(self.chunk + self.step?, self.step);
            if next.index >= len {
                return None;
            }
            *self = next;
        }
        let index = self.index;
        self.item += 1;
        self.index += layout.gap(self.item as usize);
        Some(index)
    }
}
