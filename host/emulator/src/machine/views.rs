//! The memory that a launch's arguments point to.

use std::ops::Range;

use super::access::read_word;
use crate::memory::is_same_allocation;
use crate::{Access, Argument, Element, Extent, FaultKind, Function, Space};

/// One argument of one launch, or one variable.
#[derive(Clone)]
struct View {
    name: String,
    space: Space,
    address: u64,
    /// `None` if only bytes are known.
    element_bytes: Option<u64>,
    len: Option<u64>,
}

impl View {
    fn range(&self) -> Option<Range<u64>> {
        let bytes = self.len?.saturating_mul(self.element_bytes.unwrap_or(1));
        Some(self.address..self.address.saturating_add(bytes))
    }

    /// How far `address` is from being inside. One of unknown length reaches all that follows it.
    fn distance(&self, address: u64) -> u64 {
        let end = self.range().map_or(u64::MAX, |range| range.end);
        (self.address.saturating_sub(address).saturating_mul(2))
            .max(address.saturating_add(1).saturating_sub(end))
    }
}

#[derive(Clone, Default)]
pub struct Views {
    all: Vec<View>,
    /// The ranges of the views that an access has been found in.
    used: Vec<Range<u64>>,
}

impl Views {
    pub fn new(function: &Function, params: &[u8]) -> Self {
        let kernel = function.kernel();
        let word = |at: usize| Some(read_word(params.get(at..)?.get(..8)?));
        let argument = |argument: &Argument| {
            let (space, start) = match argument.is_shared {
                true => (Space::Shared, kernel.dynamic_shared_offset),
                false => (Space::Global, 0),
            };
            let lengths = argument.lengths_at.iter().filter_map(|&at| word(at));
            Some(View {
                name: argument.name.clone(),
                space,
                address: word(argument.address_at)?.wrapping_add(start.into()),
                element_bytes: Some(argument.element_bytes as u64).filter(|&bytes| bytes != 0),
                len: lengths.reduce(u64::saturating_mul),
            })
        };
        let mut all: Vec<_> = function.arguments().iter().filter_map(argument).collect();

        // Any other word of the parameters may be a pointer too.
        for param in &kernel.signature.params {
            for at in (param.offset.next_multiple_of(8)..param.offset + param.size).step_by(8) {
                let is_described = function
                    .arguments()
                    .iter()
                    .any(|each| each.address_at == at);
                let Some(address) = word(at).filter(|_| !is_described) else {
                    continue;
                };
                all.push(View {
                    name: match param.size {
                        8 => param.name.clone(),
                        _ => format!("{}+{}", param.name, at - param.offset),
                    },
                    space: Space::Global,
                    address,
                    element_bytes: None,
                    len: None,
                });
            }
        }
        Self {
            all,
            used: Vec::new(),
        }
    }

    fn near(&self, access: Access) -> impl Iterator<Item = &View> {
        self.all.iter().filter(move |view| {
            view.space == access.space && is_same_allocation(view.address, access.address)
        })
    }

    /// Refuses an access to an allocation that lies outside every argument that points into it.
    #[inline]
    pub fn check(&mut self, access: Access) -> Result<(), FaultKind> {
        let holds = |range: &Range<u64>| {
            range.start <= access.address && access.address + access.width <= range.end
        };
        if self.used.iter().any(holds) {
            return Ok(());
        }
        let found = self.near(access).filter_map(View::range).find(holds);
        if let Some(range) = found {
            self.used.push(range);
            return Ok(());
        }
        let nearest = self
            .near(access)
            .min_by_key(|view| view.distance(access.address));
        match nearest.and_then(View::range) {
            Some(range) if self.near(access).all(|view| view.len.is_some()) => {
                let nearest = Some(Extent {
                    address: range.start,
                    bytes: range.end - range.start,
                });
                Err(FaultKind::OutOfBounds { access, nearest })
            }
            _ => Ok(()),
        }
    }

    /// Names what `access` touches, or comes nearest to.
    pub fn element(&self, function: &Function, access: Access) -> Option<Element> {
        let space = if access.space == Space::Shared {
            Space::Shared
        } else {
            Space::Global
        };
        let variables = match access.space {
            Space::Shared => &function.kernel().shared_names,
            Space::Global | Space::Const => &function.program().variable_names,
            _ => return None,
        };
        let variables: Vec<_> = (variables.iter())
            .map(|(name, extent)| View {
                name: name.clone(),
                space,
                address: extent.address,
                element_bytes: None,
                len: Some(extent.bytes).filter(|&bytes| bytes != 0),
            })
            .collect();
        // An underrun of shared memory wraps.
        let address = if space == Space::Shared {
            i128::from(access.address as i32)
        } else {
            access.address.into()
        };
        let nearby = address.max(0) as u64;
        let view = (self.all.iter().chain(&variables))
            .filter(|view| view.space == space && is_same_allocation(view.address, nearby))
            // Small numbers among the parameters are not pointers.
            .filter(|view| space == Space::Shared || !is_same_allocation(view.address, 0))
            .min_by_key(|view| (view.distance(nearby), nearby.abs_diff(view.address)))?;
        let offset = (address - i128::from(view.address)) as i64;
        Some(Element {
            name: view.name.clone(),
            offset,
            index: view
                .element_bytes
                .map(|bytes| offset.div_euclid(bytes as i64)),
            len: view.element_bytes.and(view.len),
        })
    }
}
