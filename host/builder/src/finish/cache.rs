//! Remembers each part's PTX, so that an edit recompiles only the kernels that it changes.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs};

use super::cures::Cures;
use crate::error::io;
use crate::{Arch, Result, os};

pub struct Cache {
    dir: PathBuf,
    /// Has taken in all that decides the PTX, but for the part and the architecture.
    recipe: DefaultHasher,
    used: Mutex<BTreeSet<PathBuf>>,
}

impl Cache {
    pub fn open(dir: PathBuf, llvm: &Path, cures: &Cures) -> Result<Self> {
        fs::create_dir_all(&dir).map_err(io("create", &dir))?;
        let mut recipe = DefaultHasher::new();
        cures.hash(&mut recipe);
        // The running program stands for the builder's own code.
        let builder = env::current_exe().map_err(io("find", "the build script"))?;
        for file in [llvm, &builder] {
            let metadata = fs::metadata(file).map_err(io("read", file))?;
            (file, metadata.len(), metadata.modified().ok()).hash(&mut recipe);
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
        arch: Arch,
        compile: impl FnOnce() -> Result<String>,
    ) -> Result<String> {
        let mut key = self.recipe.clone();
        (bitcode, arch).hash(&mut key);
        let path = self.dir.join(format!("{:016x}", key.finish()));
        if let Ok(mut used) = self.used.lock() {
            used.insert(path.clone());
        }
        // A crash or a full disk can leave a file empty or short, so each begins with a checksum.
        let sealed = |ptx: &str| {
            let mut sum = key.clone();
            ptx.hash(&mut sum);
            format!("{:016x}\n{ptx}", sum.finish())
        };
        let kept = fs::read_to_string(&path).unwrap_or_default();
        if let Some((_, ptx)) = kept.split_once('\n').filter(|(_, ptx)| sealed(ptx) == kept) {
            return Ok(ptx.to_owned());
        }
        let ptx = compile()?;
        os::write(&path, sealed(&ptx).as_bytes())?;
        Ok(ptx)
    }

    /// Deletes what this build did not use.
    pub fn prune(self) -> Result<()> {
        let used = self.used.into_inner().unwrap_or_default();
        for file in fs::read_dir(&self.dir)
            .map_err(io("list", &self.dir))?
            .flatten()
        {
            if !used.contains(&file.path()) {
                fs::remove_file(file.path()).map_err(io("remove", file.path()))?;
            }
        }
        Ok(())
    }
}
