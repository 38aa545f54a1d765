//! Refuses what LLVM would compile wrongly or abort on, and PTX that no GPU could load or launch.

use crate::llvm::opcode::{FLOAT_ARITHMETIC, FNEG, FP_TO_UI, FREM, SI_TO_FP};
use crate::llvm::{Module, Type};
use crate::{Error, Result};

const PARAM_BYTES: u64 = 4096;
const LOCAL_BYTES: u64 = 512 << 10;

/// Only Rust's unstable types get this far: the routines cover `f32` and `f64`.
pub fn check_operations(module: &Module) -> Result<()> {
    for instruction in module.instructions() {
        let types = || [instruction.input_type(), instruction.result_type()];
        let computes = |opcode| {
            matches!(opcode, FNEG | FP_TO_UI..=SI_TO_FP) || FLOAT_ARITHMETIC.contains(&opcode)
        };
        let problem = match instruction.opcode() {
            FREM => "takes the remainder of SIMD vectors or of `core`'s `f16`",
            opcode if computes(opcode) && types().contains(&Type::F128) => "computes with `f128`",
            _ => continue,
        };
        let problem = format!("{problem}, which a GPU cannot");
        return Err(unsupported(&instruction.function().name(), problem));
    }
    Ok(())
}

/// It reads the text, which has the last word on each function's parameters and frame.
pub fn check_sizes(ptx: &str) -> Result<()> {
    let (mut function, mut params) = ("", None);
    for line in ptx.lines() {
        if line.starts_with('.') && (line.contains(".entry ") || line.contains(".func ")) {
            let name = line.trim_end_matches(['(', ')']).rsplit(' ').next();
            (function, params) = (
                name.unwrap_or_default(),
                line.contains(".entry ").then_some(0),
            );
        } else if line.starts_with('{') {
            if let Some(bytes) = params.take().filter(|&bytes| bytes > PARAM_BYTES) {
                let problem = format!(
                    "has {bytes} bytes of parameters, and the most is {PARAM_BYTES}. Pass large values in a buffer"
                );
                return Err(unsupported(function, problem));
            }
        } else if let Some(end) = &mut params
            && line.starts_with("\t.param")
        {
            let (bytes, align) = layout(line);
            *end = u64::next_multiple_of(*end, align) + bytes;
        } else if line.starts_with("\t.local")
            && let (bytes, _) = layout(line)
            && bytes > LOCAL_BYTES
        {
            let problem = format!(
                "has {bytes} bytes of local variables, and a thread's stack holds {LOCAL_BYTES} at most"
            );
            return Err(unsupported(function, problem));
        }
    }
    Ok(())
}

/// The size and alignment of `.SPACE .align A .b8 NAME[N]`, or of `.SPACE .u32 ...` and its like.
pub fn layout(declaration: &str) -> (u64, u64) {
    let number = |text: Option<&str>| text.and_then(|text| text.parse().ok());
    let mut words = declaration.split_whitespace().skip(1);
    match words.next() {
        Some(".align") => {
            let bytes = number(declaration.split(['[', ']']).nth(1));
            (bytes.unwrap_or(0), number(words.next()).unwrap_or(1))
        }
        ty => {
            let bytes = number(ty.and_then(|ty| ty.get(2..)))
                .unwrap_or(8_u64)
                .div_ceil(8);
            (bytes, bytes)
        }
    }
}

fn unsupported(function: &str, problem: String) -> Error {
    Error::unsupported(warpsmith_abi::Form::kernel_of(function), problem)
}
