//! Assembly that gives a value, in functions that the host builds too.

#![allow(unsafe_code)]

/// As `asm!`, and as `unsafe`. Its value is the first operand, and on the host `$host`.
macro_rules! asm_or {
    ($host:expr, $template:expr, out($class:ident), $($operands:tt)*) => {{
        let result;
        cfg_select! {
            target_os = "cuda" => { core::arch::asm!($template, out($class) result, $($operands)*); }
            _ => { result = $crate::asm_or::on_host($host); }
        }
        result
    }};
}

/// # Safety
///
/// Any call is sound. It makes [`asm_or!`] need an `unsafe` block in both builds.
#[cfg(not(target_os = "cuda"))]
#[inline(always)]
pub unsafe fn on_host<T>(value: T) -> T {
    value
}
