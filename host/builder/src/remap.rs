//! The host build's `--remap-path-prefix` flags, which keep a machine's paths out of the PTX too.

use std::path::{Path, PathBuf};

const FLAG: &str = "--remap-path-prefix";

/// Each prefix, and what replaces it.
#[derive(Clone, Debug, Default)]
pub struct Remaps(Vec<(String, String)>);

impl Remaps {
    /// Picks them out of `CARGO_ENCODED_RUSTFLAGS`.
    pub fn among(encoded: &str) -> Self {
        let joined = encoded.replace(&format!("{FLAG}\x1f"), &format!("{FLAG}="));
        let remap = |flag: &str| {
            let (from, to) = flag
                .strip_prefix(FLAG)?
                .strip_prefix('=')?
                .rsplit_once('=')?;
            Some((from.into(), to.into()))
        };
        Self(joined.split('\x1f').filter_map(remap).collect())
    }

    pub fn flags(&self) -> Vec<String> {
        let flag = |(from, to): &_| format!("{FLAG}={from}={to}");
        self.0.iter().map(flag).collect()
    }

    /// What rustc calls `path`, if it is remapped to anything. The last match wins.
    pub fn apply(&self, path: &Path) -> Option<PathBuf> {
        let remapped = (self.0.iter().rev())
            .find_map(|(from, to)| Some(Path::new(to).join(path.strip_prefix(from).ok()?)));
        remapped.filter(|path| !path.as_os_str().is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_count_and_the_last_match_wins() {
        let remaps = Remaps::among(&format!("{FLAG}=/a=/x\x1f-O\x1f{FLAG}\x1f/a/b=c="));
        assert_eq!(
            remaps.flags(),
            [format!("{FLAG}=/a=/x"), format!("{FLAG}=/a/b=c=")]
        );
        for (path, remapped) in [
            ("/a/d", Some("/x/d")),
            ("/a/b=c/d", Some("d")),
            ("/a/b=c", None),
            ("/ab", None),
        ] {
            assert_eq!(remaps.apply(path.as_ref()), remapped.map(PathBuf::from));
        }
    }
}
