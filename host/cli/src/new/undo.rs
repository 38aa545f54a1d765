//! Takes back a project that could not be finished.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// What has been changed so far. Dropping it restores that.
#[derive(Default)]
pub struct Undo {
    /// From the outermost in.
    parents: Vec<PathBuf>,
    project: Option<PathBuf>,
    file: Option<(PathBuf, Vec<u8>)>,
}

impl Undo {
    /// Fails if `dir` exists, so that nothing but our own files is ever removed.
    pub fn create_dir(&mut self, dir: &Path) -> io::Result<()> {
        let parents = Vec::from_iter(dir.ancestors().skip(1));
        for parent in parents.into_iter().rev() {
            if !parent.exists() {
                fs::create_dir(parent)?;
                self.parents.push(parent.to_owned());
            }
        }
        fs::create_dir(dir)?;
        self.project = Some(dir.to_owned());
        Ok(())
    }

    /// Notes the contents of a file that is about to change.
    pub fn remember(&mut self, file: PathBuf) -> io::Result<()> {
        let contents = fs::read(&file)?;
        self.file = Some((file, contents));
        Ok(())
    }

    pub fn keep(mut self) {
        (self.parents, self.project, self.file) = Default::default();
    }
}

impl Drop for Undo {
    fn drop(&mut self) {
        // The failure that led here is the one to report.
        if let Some((file, contents)) = &self.file
            && fs::read(file).is_ok_and(|now| now != *contents)
        {
            _ = fs::write(file, contents);
        }
        if let Some(project) = &self.project {
            _ = fs::remove_dir_all(project);
        }
        for parent in self.parents.iter().rev() {
            _ = fs::remove_dir(parent);
        }
    }
}
