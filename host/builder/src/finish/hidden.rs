//! Prepares the parameters that the runtime adds to an entry point, and other hosts do without.
//!
//! An entry point sets each such value to 0, in a marked line. The runtime turns that line into the load
//! of a new last parameter.

use warpsmith_abi::compiled::{HANDLE_PARAM, MAPS_PARAM, SPILL_PARAM, Splice};
use warpsmith_abi::products::MAPS_BYTES;

/// Begins the line that sets the address of the workspace for kept rows. A register and `, 0;` follow.
pub const NO_SPILL: &str = "/* warpsmith spill */ mov.u64 ";
/// The same for the handle by which a panic is reported.
pub const NO_HANDLE: &str = "/* warpsmith handle */ mov.u64 ";
/// The same for the address of the tensor maps. The number of parameters with maps follows the line, as a comment.
const NO_MAPS: &str = "/* warpsmith maps */ mov.u64 ";

/// The assembly that stands for the address of so many parameters' tensor maps.
pub fn no_maps(count: u64) -> String {
    format!("{NO_MAPS}$0, 0; // {count}")
}

/// The changes that give each entry point the hidden parameters that it needs, in order of their places.
pub fn splices(ptx: &str) -> Vec<Splice<String>> {
    const ENTRY: &str = "\n.visible .entry ";
    const ZERO: &str = ", 0;";
    let (mut splices, mut offset) = (Vec::new(), 0);
    for entry in ptx.split(ENTRY) {
        let header = entry.split(')').next().unwrap_or_default();
        let mut has_params = header.contains(".param");
        for (mark, name) in [
            (NO_MAPS, MAPS_PARAM),
            (NO_SPILL, SPILL_PARAM),
            (NO_HANDLE, HANDLE_PARAM),
        ] {
            let Some((before, rest)) = entry.split_once(mark) else {
                continue;
            };
            let register = rest.split(ZERO).next().unwrap_or_default();
            let count = rest.lines().next().and_then(|line| line.split_once("// "));
            let (declaration, load) = match count
                .and_then(|(_, count)| count.trim().parse::<usize>().ok())
            {
                // The copy engine reads them where the launch has put them, as from CUDA's `__grid_constant__`.
                Some(count) if mark == NO_MAPS => (
                    format!(".align 64 .b8 {name}[{}]", count * MAPS_BYTES),
                    format!("mov.u64 {register}, {name}; cvta.param.u64 {register}, {register};"),
                ),
                _ => (
                    format!(".u64 {name}"),
                    format!("ld.param.u64 {register}, [{name}];"),
                ),
            };
            let comma = if has_params { "," } else { "" };
            let (close, start) = (offset + header.len(), offset + before.len());
            splices.push(Splice {
                start: close,
                end: close,
                text: format!("{comma} .param {declaration}"),
            });
            splices.push(Splice {
                start,
                end: start + mark.len() + register.len() + ZERO.len(),
                text: load,
            });
            has_params = true;
        }
        offset += entry.len() + ENTRY.len();
    }
    splices.sort_by_key(|splice| splice.start);
    splices
}

/// The PTX as the runtime loads it.
pub fn with_hidden_params(mut ptx: String) -> String {
    for Splice { start, end, text } in splices(&ptx).into_iter().rev() {
        ptx.replace_range(start..end, &text);
    }
    ptx
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_entry_point_gets_the_parameters_that_it_sets_and_the_handle_last() {
        let ptx = format!(
            "\n.visible .entry a()\n{{ {NO_HANDLE}%rd1, 0; {NO_SPILL}%rd22, 0; }}\
             \n.visible .entry b(.param .u32 x)\n{{ mov.u64 %rd1, 0; }}\
             \n.visible .entry c(.param .u32 x)\n{{ {NO_HANDLE}%rd3, 0; }}"
        );
        assert_eq!(
            with_hidden_params(ptx),
            "\n.visible .entry a( .param .u64 warpsmith_spill, .param .u64 warpsmith_handle)\
             \n{ ld.param.u64 %rd1, [warpsmith_handle]; ld.param.u64 %rd22, [warpsmith_spill]; }\
             \n.visible .entry b(.param .u32 x)\n{ mov.u64 %rd1, 0; }\
             \n.visible .entry c(.param .u32 x, .param .u64 warpsmith_handle)\
             \n{ ld.param.u64 %rd3, [warpsmith_handle]; }"
        );
    }
}
