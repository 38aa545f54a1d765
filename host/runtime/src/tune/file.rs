//! The file of choices. It is JSON Lines: the format's version, and then a line for each choice, in order. So it merges as source does.

use std::collections::btree_map::Entry;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{array, fmt};

use miniserde::json::{self, Number, Object, Value};

use super::Choices;
use crate::launch::tuned::{Chosen, Key};
use crate::{Error, Result, TuneError, lock};

const VERSION: u64 = 1;
const HEADER: &str = "warpsmith_choices";
const FIELDS: [&str; 5] = ["kernel", "gpu", "class", "code", "choice"];

impl Choices {
    /// Reads a file that [`save`](Self::save) wrote. For one that is part of the program, `parse` its `include_str!`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = fs::read(path).map_err(failed("read", path))?;
        Ok(parse(&bytes, Some(path))?)
    }

    /// Adds them to a file, which is made if need be. It keeps the file's other choices, also while other processes save.
    ///
    /// What this process has chosen replaces the file's, stale ones too, the first time that it is saved there. What it has only
    /// loaded replaces nothing. A reader finds the old file or the new one, whole.
    /// A damaged or newer file is an error, and is left as it is.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let given = path.as_ref();
        let failed = failed("save", given);
        let mut draft = Draft::lock(given).map_err(failed)?;
        let mut all = match draft.read_old().map_err(failed)? {
            bytes if bytes.is_empty() => Self::default(),
            bytes => parse(&bytes, Some(given))?,
        };
        let made = (self.0.iter()).filter_map(|(key, it)| Some((key, it.saved_to.as_ref()?)));
        let made = Vec::from_iter(made);
        let new = (made.iter()).filter(|(_, files)| !lock(files).contains(&draft.target));
        let new = Vec::from_iter(new);
        (all.0).retain(|old, _| !new.iter().any(|(key, _)| key.is_rival_of(old)));
        for (key, chosen) in &self.0 {
            // A stale choice that was loaded must not come back beside the one that has replaced it.
            if chosen.saved_to.is_some() || !made.iter().any(|(own, _)| own.is_rival_of(key)) {
                all.0.entry(key.clone()).or_insert_with(|| chosen.clone());
            }
        }
        draft.publish(&all.to_string()).map_err(failed)?;
        if let Ok(real) = fs::canonicalize(&draft.target) {
            (new.iter()).for_each(|(_, files)| lock(files).push(real.clone()));
        }
        Ok(())
    }
}

fn failed<'a>(action: &'static str, path: &'a Path) -> impl Fn(io::Error) -> Error + Copy + 'a {
    move |error| {
        Error::from(TuneError::Io {
            action,
            path: path.to_owned(),
            kind: error.kind(),
            cause: error.to_string(),
        })
    }
}

/// The text of their file.
impl fmt::Display for Choices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{{\"{HEADER}\": {VERSION}}}")?;
        for (key, Chosen { name, .. }) in &self.0 {
            let fields = (FIELDS
                .iter()
                .zip([&key.kernel, &key.gpu, &key.class, &key.code, name]))
            .map(|(field, text)| format!("\"{field}\": {}", json::to_string(text)));
            writeln!(f, "{{{}}}", Vec::from_iter(fields).join(", "))?;
        }
        Ok(())
    }
}

impl FromStr for Choices {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(parse(text.as_bytes(), None)?)
    }
}

fn parse(bytes: &[u8], path: Option<&Path>) -> Result<Choices, TuneError> {
    let path = path.map(Path::to_owned);
    let damaged = |line, reason: String| TuneError::Damaged {
        path: path.clone(),
        line,
        reason,
    };
    let text = str::from_utf8(bytes).map_err(|error| {
        let lines = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n');
        damaged(lines.count(), "it is not UTF-8".to_owned())
    })?;
    // Editors on Windows add a byte-order mark.
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    let mut objects = (lines.filter(|(_, line)| !line.trim().is_empty()))
        .map(|(number, line)| (number, json::from_str::<Object>(line).ok()));

    let (line, header) = objects.next().unwrap_or((1, None));
    match header
        .as_ref()
        .map(|header| (header.get(HEADER), header.len()))
    {
        Some((Some(Value::Number(Number::U64(VERSION))), 1)) => {}
        Some((Some(&Value::Number(Number::U64(found))), _)) if found > VERSION => {
            let known = VERSION;
            return Err(TuneError::Newer { path, found, known });
        }
        _ => {
            let reason = format!("it must begin with the line `{{\"{HEADER}\": {VERSION}}}`");
            return Err(damaged(line, reason));
        }
    }

    let mut choices = Choices::default();
    for (line, object) in objects {
        let (key, chosen) = choice(object).map_err(|reason| damaged(line, reason))?;
        match choices.0.entry(key) {
            Entry::Vacant(room) => drop(room.insert(chosen)),
            Entry::Occupied(it) if it.get().name == chosen.name => {}
            Entry::Occupied(_) => {
                let reason =
                    "an earlier line has another choice for the same kernel, code, GPU and class";
                return Err(damaged(line, reason.to_owned()));
            }
        }
    }
    Ok(choices)
}

/// A field that is not known is refused, since saving would drop it.
fn choice(object: Option<Object>) -> Result<(Key, Chosen), String> {
    let mut object = object.ok_or("it is not one whole JSON object")?;
    let [kernel, gpu, class, code, name] = array::from_fn(|at| match object.remove(FIELDS[at]) {
        Some(Value::String(text)) => Ok(text),
        _ => Err(format!("it has no string \"{}\"", FIELDS[at])),
    });
    let (kernel, gpu, class, code, name) = (kernel?, gpu?, class?, code?, name?);
    let (key, saved_to) = (
        Key {
            kernel,
            gpu,
            class,
            code,
        },
        None,
    );
    match object.keys().next() {
        Some(other) => Err(format!("a choice has no field {other:?}")),
        None => Ok((key, Chosen { name, saved_to })),
    }
}

/// The next version of a file, beside it. Its lock is what writers take turns by, so nothing else is left there.
struct Draft {
    file: File,
    /// It has none once it has become the file.
    path: Option<PathBuf>,
    target: PathBuf,
}

impl Draft {
    fn lock(target: &Path) -> io::Result<Self> {
        // A link must stay one.
        let target = match fs::canonicalize(target) {
            Ok(real) if !real.is_file() => return Err(io::Error::other("it is not a plain file")),
            Err(_) if target.is_symlink() => return Err(io::Error::other("it is a broken link")),
            found => found.unwrap_or_else(|_| target.to_owned()),
        };
        let path = target.with_added_extension("warpsmith-draft");
        loop {
            if path.is_symlink() {
                return Err(io::Error::other(format!("{} is a link", path.display())));
            }
            let file = (File::options().write(true).create(true).truncate(false)).open(&path)?;
            file.lock()?;
            // The writer before has renamed or removed what this one waited for.
            match fs::symlink_metadata(&path) {
                Ok(named) if named.ino() == file.metadata()?.ino() => {
                    let path = Some(path);
                    return Ok(Self { file, path, target });
                }
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
    }

    /// A file that is not there yet is empty.
    fn read_old(&self) -> io::Result<Vec<u8>> {
        match fs::read(&self.target) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            bytes => bytes,
        }
    }

    fn publish(&mut self, text: &str) -> io::Result<()> {
        if let Ok(old) = fs::metadata(&self.target) {
            if old.permissions().readonly() {
                return Err(io::Error::new(
                    ErrorKind::PermissionDenied,
                    "it is read-only",
                ));
            }
            self.file.set_permissions(old.permissions())?;
        }
        self.file.set_len(0)?;
        self.file.write_all(text.as_bytes())?;
        self.file.sync_all()?;
        if let Some(path) = &self.path {
            fs::rename(path, &self.target)?;
        }
        self.path = None;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(path) = &self.path {
            _ = fs::remove_file(path);
        }
    }
}
