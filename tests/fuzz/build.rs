//! Writes the random functions and their kernels, and compiles those to PTX.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use warpsmith_fuzz_generator::{Function, PARAMETERS, RESULTS, SCALARS};

/// How many functions `cargo test` compares.
const SHORT_RUN: u64 = 200;
/// A module has a fixed cost, for LLVM and for the driver, which these functions share.
const FUNCTIONS_PER_KERNEL: usize = 10;

fn main() -> Result<(), Box<dyn Error>> {
    let first = setting("WARPSMITH_FUZZ_SEED", 0)?;
    let seeds = (0..setting("WARPSMITH_FUZZ_COUNT", SHORT_RUN)?).map(|i| first.wrapping_add(i));
    let functions = Vec::from_iter(seeds.map(Function::new));

    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    let sources = functions.iter().map(|function| function.source.as_str());
    fs::write(out_dir.join("functions.rs"), String::from_iter(sources))?;
    fs::write(out_dir.join("kernels.rs"), kernels(&functions))?;
    warpsmith_builder::embed();
    Ok(())
}

fn setting(name: &str, default: u64) -> Result<u64, String> {
    println!("cargo:rerun-if-env-changed={name}");
    env::var(name).map_or(Ok(default), |value| {
        (value.parse()).map_err(|_| format!("{name} is `{value}`, and must be a whole number"))
    })
}

/// A call of the library's `kernels!`.
fn kernels(functions: &[Function]) -> String {
    let scalars = SCALARS.iter().enumerate().map(|(slot, ty)| {
        let value = ty.unpack(&format!("scalars[{slot}]"));
        format!("s{slot}: {ty} = {value}")
    });
    let scalars = Vec::from_iter(scalars).join(", ");
    let mut text = format!("kernels! {{\n[{PARAMETERS}] -> [{RESULTS}], x, scalars;\n");
    for (index, functions) in functions.chunks(FUNCTIONS_PER_KERNEL).enumerate() {
        text += &format!("k{index}({scalars}) {{\n");
        for Function {
            seed, parameters, ..
        } in functions
        {
            let (mut on_host, mut in_kernel) = (Vec::new(), Vec::new());
            for (i, parameter) in parameters.iter().enumerate() {
                let loaded = parameter.ty.unpack(&format!("x[{i}]"));
                in_kernel
                    .push((parameter.scalar).map_or(loaded.clone(), |slot| format!("s{slot}")));
                on_host.push(loaded);
            }
            let [on_host, in_kernel] = [on_host, in_kernel].map(|arguments| arguments.join(", "));
            text += &format!("    {seed} => f{seed}({on_host}) ({in_kernel});\n");
        }
        text += "}\n";
    }
    text + "}\n"
}
