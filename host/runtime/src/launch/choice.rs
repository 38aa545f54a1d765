//! Remembers how a kernel was last launched, since its next call usually differs only in values and
//! addresses.

use warpsmith_abi::{Form, Param, Space, Striding, WIDE_ACCESS};

use super::embedded::Entries;
use super::{completion, shape};
use crate::{Dim3, Kernel, Launch, LaunchConfig, Result};

/// How a call is launched. It has passed every check of [`shape::choose`].
pub struct Choice {
    pub form: Form,
    pub config: LaunchConfig,
    pub workspace_bytes: usize,
    /// Whether the runtime fills in any parameter.
    pub has_additions: bool,
}

/// A kernel's last [`Choice`], with all of the call that it followed from.
pub struct LastChoice {
    /// There is none if the call was refused.
    choice: Option<Choice>,
    shape: LaunchConfig<Option<Dim3>>,
    is_aligned: Option<bool>,
    striding: Striding,
    words: Vec<Word>,
}

/// Some bits of eight bytes of a call's parameters.
struct Word {
    at: u32,
    mask: u64,
    bits: u64,
}

impl LastChoice {
    pub fn new(kernel: &Kernel) -> Self {
        let params = kernel.params().iter().filter(|param| !param.is_value());
        Self {
            choice: None,
            shape: LaunchConfig::default(),
            is_aligned: None,
            striding: Striding::Dense,
            words: params.flat_map(words_of).collect(),
        }
    }

    /// The choice for a call of the kernel. It is made anew if anything differs that it follows from.
    #[inline(always)]
    pub fn update(
        &mut self,
        call: &Launch<'_>,
        entries: &Entries,
        multiprocessors: u32,
    ) -> Result<&Choice> {
        let is_aligned = call.elements().map(|all| all.is_aligned);
        let differs = self.shape != *call.shape()
            || self.is_aligned != is_aligned
            || self.striding != call.striding();
        let (bytes, mut changed) = (call.bytes(), 0);
        for word in &mut self.words {
            let at = word.at as usize;
            let (found, _) = bytes[at..at + size_of::<u64>()].as_chunks();
            let bits = u64::from_le_bytes(found[0]) & word.mask;
            changed |= bits ^ word.bits;
            word.bits = bits;
        }
        if differs || changed != 0 {
            (self.choice, self.shape) = (None, *call.shape());
            (self.is_aligned, self.striding) = (is_aligned, call.striding());
        }
        match &mut self.choice {
            Some(choice) => Ok(choice),
            none => Ok(none.insert(Choice::new(call, entries, multiprocessors)?)),
        }
    }
}

impl Choice {
    #[inline(never)]
    fn new(call: &Launch<'_>, entries: &Entries, multiprocessors: u32) -> Result<Self> {
        let (form, config) = shape::choose(call, entries, multiprocessors)?;
        let entry = entries.get(form);
        let workspace_bytes = match entries.needs_completion {
            true => completion::workspace_size(call, entry, config),
            false => 0,
        };
        Ok(Self {
            form,
            config,
            workspace_bytes,
            has_additions: entries.needs_completion || entry.handle_at.is_some(),
        })
    }
}

/// All that [`Launch::arguments`] reads for a parameter, but for the bits of an address that do not
/// bear on its alignment.
fn words_of(param: &Param) -> impl Iterator<Item = Word> {
    let word = |at: usize, mask| Word {
        at: at as u32,
        mask,
        bits: 0,
    };
    let first = match param.space {
        Space::Global => WIDE_ACCESS as u64 - 1,
        _ => u64::MAX,
    };
    let offsets = (param.offset..).step_by(size_of::<u64>());
    let record = (offsets.zip([first, u64::MAX, u64::MAX]))
        .take(param.record_size / size_of::<u64>())
        .map(move |(at, mask)| word(at, mask));
    // The flag may be the last byte of all, so its word reaches backwards.
    let flag = param.given_at.map(|at| {
        let before = at.min(size_of::<u64>() - 1);
        word(at - before, 0xff << (8 * before))
    });
    record.chain(flag)
}
