//! Mends the addresses in a static's initial value that lie before another static. LLVM writes
//! `table-8`, and `ptxas` reads only `table+-8`.

use super::text::map_lines;

pub fn mend(ptx: &str) -> String {
    map_lines(ptx, |line| {
        let (name, values) = line.split_once(" = ").filter(|_| line.starts_with('.'))?;
        let mut mended = format!("{name} = ");
        for c in values.chars() {
            // After one of these, it is a number's own sign.
            if c == '-' && !mended.ends_with([' ', '{', '+']) {
                mended.push('+');
            }
            mended.push(c);
        }
        Some(mended)
    })
}
