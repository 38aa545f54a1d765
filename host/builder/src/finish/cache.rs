//! Remembers each part's PTX, so that an edit recompiles only the kernels that it changes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs};

use warpsmith_abi::Target;

use super::backend::Emitted;
use super::cures::Cures;
use crate::error::io;
use crate::{Result, os};

pub struct Cache {
    dir: PathBuf,
    /// The digest of all that decides the PTX, but for the part and the targets.
    recipe: String,
    used: Mutex<BTreeSet<PathBuf>>,
}

impl Cache {
    pub fn open(dir: PathBuf, llvm: &Path, cures: &Cures) -> Result<Self> {
        fs::create_dir_all(&dir).map_err(io("create", &dir))?;
        let mut recipe = os::digest(cures);
        // The running program stands for the builder's own code.
        let builder = env::current_exe().map_err(io("find", "the build script"))?;
        for file in [llvm, &builder] {
            let metadata = fs::metadata(file).map_err(io("read", file))?;
            recipe = os::digest((recipe, file, metadata.len(), metadata.modified().ok()));
        }
        Ok(Self {
            dir,
            recipe,
            used: Mutex::default(),
        })
    }

    pub fn ptx(
        &self,
        bitcode: &[u8],
        targets: &[Target],
        compile: impl FnOnce() -> Result<Vec<Emitted>>,
    ) -> Result<Vec<Emitted>> {
        let key = os::digest((&self.recipe, bitcode, targets));
        let path = self.dir.join(&key);
        if let Ok(mut used) = self.used.lock() {
            used.insert(path.clone());
        }
        // A crash or a full disk can leave a file empty or short, so each begins with a checksum.
        let sealed = |json: &str| format!("{}\n{json}", os::digest((&key, json)));
        let kept = fs::read_to_string(&path).unwrap_or_default();
        if let Some((_, json)) = kept.split_once('\n')
            && sealed(json) == kept
            && let Ok(emitted) = serde_json::from_str(json)
        {
            return Ok(emitted);
        }
        let emitted = compile()?;
        let json = serde_json::json!(emitted).to_string();
        os::write(&path, sealed(&json).as_bytes())?;
        Ok(emitted)
    }

    /// Deletes what this build did not use.
    pub fn prune(self) -> Result<()> {
        let used = self.used.into_inner().unwrap_or_default();
        for file in os::list(&self.dir)? {
            if !used.contains(&file) {
                fs::remove_file(&file).map_err(io("remove", &file))?;
            }
        }
        Ok(())
    }
}
