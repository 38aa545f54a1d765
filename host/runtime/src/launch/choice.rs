//! Remembers how a kernel was last launched, since its next call usually differs only in values and
//! addresses.

use std::iter;
use std::sync::Arc;

use warpsmith_abi::{Form, Param, Sharing, Space, Striding, WIDE_ACCESS};

use super::embedded::Entries;
use super::tuned::Loaded;
use super::{completion, products, shape};
use crate::{Dim3, Kernel, Launch, LaunchConfig, Result, TuneError};

/// How a call is launched. It has passed every check of [`shape::choose`].
pub struct Choice {
    pub form: Form,
    pub config: LaunchConfig,
    pub workspace_bytes: usize,
    /// Whether the runtime fills in any parameter.
    pub has_additions: bool,
    /// The candidate that it is for, if tuning has chosen one.
    pub tuned: Option<Arc<Loaded>>,
}

/// A kernel's last [`Choice`], with all of the call that it followed from.
pub struct LastChoice {
    /// There is none if the call was refused.
    choice: Option<Choice>,
    shape: LaunchConfig<Option<Dim3>>,
    is_aligned: Option<bool>,
    striding: Striding,
    words: Vec<Word>,
    preferred: Option<Arc<Loaded>>,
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
            preferred: None,
        }
    }

    /// Has later calls take this candidate if they can, or else the default.
    pub fn prefer(&mut self, candidate: Option<Arc<Loaded>>) {
        (self.choice, self.preferred) = (None, candidate);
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
            none => {
                let default = Choice::new(call, entries, multiprocessors)?;
                Ok(none.insert(default.or_better(call, &self.preferred, multiprocessors)?))
            }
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
            tuned: None,
        })
    }

    /// The default is always worked out first, so that no choice changes which calls are refused.
    #[inline(never)]
    fn or_better(
        self,
        call: &Launch<'_>,
        preferred: &Option<Arc<Loaded>>,
        multiprocessors: u32,
    ) -> Result<Self> {
        let Some(loaded) = preferred else {
            return Ok(self);
        };
        let other = match call.of_candidate(loaded.candidate.number) {
            Some(call) => Self::new(&call, &loaded.entries, multiprocessors),
            None => Err(TuneError::Unmet.into()),
        };
        let mut other = match other {
            Err(_) if !loaded.is_forced => return Ok(self),
            other => other?,
        };
        if call.shape().grid.is_none() {
            let blocks = products::tuned_blocks(call, loaded.candidate.schedule, multiprocessors);
            other.config.grid.x = other.config.grid.x.max(blocks);
        }
        other.tuned = Some(Arc::clone(loaded));
        Ok(other)
    }
}

/// All that [`Launch::arguments`] reads for a parameter, but for the bits of an address that do not
/// bear on its alignment. Another candidate's bricks or tiles also follow from the shape after that.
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
    let count = match param.sharing {
        Sharing::Tiles(_) => 6,
        Sharing::Product => 5,
        _ => 3,
    };
    let record = (offsets.zip(iter::once(first).chain(iter::repeat(u64::MAX))))
        .take(count.min(param.record_size / size_of::<u64>()))
        .map(move |(at, mask)| word(at, mask));
    // The flag may be the last byte of all, so its word reaches backwards.
    let flag = param.given_at.map(|at| {
        let before = at.min(size_of::<u64>() - 1);
        word(at - before, 0xff << (8 * before))
    });
    record.chain(flag)
}
