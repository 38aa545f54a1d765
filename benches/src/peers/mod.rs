//! What warpsmith is held against. All the peers of a run are compiled at once, in the background.

mod cuda;
mod torch;

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Context, Result};
use tempfile::TempDir;
use warpsmith::{Device, DeviceId, Stream};

pub use self::cuda::Args;
use self::cuda::{Build, Library};
use self::torch::Torch;
use crate::cases::{Case, Shape};

#[derive(Clone, Copy)]
pub enum Peer {
    /// Made by [`cuda!`].
    Cuda {
        label: &'static str,
        file: &'static str,
        source: &'static str,
    },
    /// A function of `peers/pytorch.py`, and the rows and columns of its input. A product knows its own.
    Torch(&'static str, Shape),
    /// One that needs only the driver, with its label.
    Driver(&'static str),
    None,
}

/// The peer in `peers/FILE.cu`, which is embedded, and its label.
macro_rules! cuda_peer {
    ($file:literal, $label:expr) => {
        $crate::peers::Peer::Cuda {
            label: $label,
            file: $file,
            source: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/peers/", $file, ".cu")),
        }
    };
}
pub(crate) use cuda_peer as cuda;

impl Peer {
    pub fn label(&self) -> &'static str {
        match self {
            Self::Cuda { label, .. } | Self::Driver(label) => label,
            Self::Torch(..) => "PyTorch",
            Self::None => "none",
        }
    }

    pub fn is_cuda(&self) -> bool {
        matches!(self, Self::Cuda { .. })
    }

    pub fn is_torch(&self) -> bool {
        matches!(self, Self::Torch(..))
    }
}

pub struct Peers {
    /// By file.
    builds: HashMap<&'static str, Build>,
    /// By case.
    torches: HashMap<String, Torch>,
    dir: TempDir,
}

impl Peers {
    /// Starts compiling what these cases need.
    pub fn start(device: &Device, cases: &[Case]) -> Result<Self> {
        let mut peers = Self {
            builds: HashMap::new(),
            torches: HashMap::new(),
            dir: tempfile::tempdir()?,
        };
        let DeviceId::Gpu(gpu) = device.info().id else {
            return Ok(peers);
        };
        let capability = device.info().compute_capability.context("a GPU has one")?;
        let dir = peers.dir.path();
        cuda::write_header(dir)?;
        torch::write_script(dir)?;
        for case in cases {
            match case.peer {
                Peer::Cuda { file, source, .. } => {
                    if let Entry::Vacant(entry) = peers.builds.entry(file) {
                        entry.insert(Build::start(dir, file, source, gpu, capability)?);
                    }
                }
                Peer::Torch(function, shape) => {
                    let torch = Torch::start(dir, function, shape, gpu)?;
                    peers
                        .torches
                        .extend(torch.map(|torch| (case.name.clone(), torch)));
                }
                Peer::Driver(_) | Peer::None => {}
            }
        }
        Ok(peers)
    }

    /// Waits for the case's CUDA C++. It is `None` if it cannot be built here.
    pub fn library(&self, case: &Case, stream: &Stream) -> Result<Option<&Library>> {
        match case.peer {
            Peer::Cuda { file, .. } => self
                .builds
                .get(file)
                .map_or(Ok(None), |build| build.library(stream)),
            _ => Ok(None),
        }
    }

    pub fn torch(&self, case: &Case) -> Option<&Torch> {
        self.torches.get(&case.name)
    }

    /// Has the process of a finished case end, without waiting for it.
    pub fn dismiss(&mut self, case: &Case) {
        if let Some(torch) = self.torches.get_mut(&case.name) {
            torch.stop();
        }
    }

    /// Waits until no peer has a process.
    pub fn settle(&mut self) {
        self.torches.clear();
        self.builds.values().for_each(Build::wait);
    }
}
