//! `#[kernel]` and the raw tier's attributes.
//!
//! This crate is internal: its macros are promised only through `warpsmith-std` and `warpsmith-python`.

mod associated;
mod candidates;
mod carrier;
mod derive;
mod embedded;
mod expand;
mod export;
mod failure;
mod features;
mod host_build;
mod instances;
mod options;
mod raw;
mod signature;

use proc_macro::TokenStream;

use crate::options::Options;
use crate::signature::Kernel;

/// Makes a function a CUDA kernel.
///
/// On the device the function becomes an entry point with the same name. On the host the name
/// stands for a function that takes the arguments and returns a call, for a stream to launch. The
/// body is still checked there, but never run.
///
/// | Parameter | Argument on the host |
/// |---|---|
/// | `In<T>`, `InPerColumn<T>`, `InPerRow<T>`, `&[T]` | `&` of a buffer or view |
/// | `Out<T>`, `InOut<T>`, `OutPerRow<T>`, `InOutPerRow<T>`, `Total<T>`, `Scan<T>`, `Global<T>`, `Tally<T>` | `&mut` of one |
/// | `InRows<T>`, `Matrix<T>` | `buffer.matrix(rows, cols)?` |
/// | `OutRows<T>`, `InOutRows<T>`, `OutTiles<T, ROWS, COLS>`, `InOutTiles<T, ROWS, COLS>` | `buffer.matrix_mut(rows, cols)?` |
/// | `Tensor<T, N>`, `OutTensor<T, N>` | `buffer.tensor(shape)?`, `buffer.tensor_mut(shape)?` |
/// | `IndexRange`, `IndexBox<N>` | `start..end`, `[usize; N]` |
/// | `Shared<T>` | its number of elements |
/// | plain data (`bytemuck::Pod`), `bool` | the value |
/// | `Option` of a parameter | `None`, or `Some` of its argument |
/// | an enum or a struct that derives [`KernelParam`] | as described there |
///
/// | Option | Means |
/// |---|---|
/// | `block = 256`, `block = (32, 8)` | The kernel's only block, which the compiler then knows |
/// | `max_block = 512` | The most threads in a block |
/// | `min_blocks = 2` | Use so few registers that this many blocks fit a multiprocessor |
/// | `target = "sm_80"` | The oldest target with all the kernel's instructions: `sm_80`, `sm_90` or `sm_90a`. A launch on a GPU that lacks it is an error |
/// | `fma_contraction` | `a * b + c` may round once, here and in all that the kernel calls but the float methods |
/// | `ftz`, `fast_div`, `fast_sqrt` | Likewise for `f32`: subnormals count as zero, a division may be out by 2 ULP, and a square root by 2^-23 of itself |
/// | `fast_math` | All four of those |
/// | `require(a.cols() == b.rows(), ..)` | Conditions on the host's arguments. A launch that fails one is an error |
/// | `instances(scale_f32 = <f32>, ..)` | A name and the generic arguments for each kernel to make of a generic function |
/// | `tune(TILE = [32, 64], block = [128, 256])` | Candidates for `Stream::tune`: each combination of these constants and bounds. The first values are the default |
///
/// An `unsafe fn` is a raw kernel. It takes `&[T]`, `&T`, `*const T`, `*mut T` and `Copy` values.
/// Its host function is `unsafe` too, and takes a `LaunchConfig` first.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    or_error(try_kernel(options, item))
}

/// Lets an enum with no fields, or a struct of parameters, be a parameter of a safe kernel.
///
/// The host passes an enum as it is, and so too a struct of values. A struct `Name<'a>` that holds
/// buffers has one lifetime, and the host passes a `NameArgs`: this macro defines that beside it, with
/// the argument for each field under the field's name.
#[proc_macro_derive(KernelParam)]
pub fn kernel_param(item: TokenStream) -> TokenStream {
    or_error(syn::parse(item).and_then(|input| derive::kernel_param(&input)))
}

/// Puts a static in `shared`, `constant` or `global` memory. On the host it does nothing.
///
/// Each block has its own copy of a static in shared memory, which must be a `static mut`. Its initial
/// value is not used, so its type should be `[MaybeUninit<T>; N]`. No kernel may write constant memory.
#[proc_macro_attribute]
pub fn address_space(space: TokenStream, item: TokenStream) -> TokenStream {
    or_error(raw::address_space(space.into(), item.into()))
}

/// Compiles a function's body for the GPU alone. On the host the function panics.
#[proc_macro_attribute]
pub fn gpu_only(options: TokenStream, item: TokenStream) -> TokenStream {
    or_error(raw::gpu_only(options.into(), item.into()))
}

/// Marks a `no_mangle` function that other PTX will be linked to. `CudaBuilder` keeps it in the module
/// under its name, even if no kernel calls it.
#[proc_macro_attribute]
pub fn externally_visible(options: TokenStream, item: TokenStream) -> TokenStream {
    or_error(raw::externally_visible(options.into(), item.into()))
}

// `warpsmith-python` has it as `export`, and documents it.
#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn export_algorithm(options: TokenStream, item: TokenStream) -> TokenStream {
    or_error(syn::parse(item).and_then(|function| export::algorithm(&options.into(), &function)))
}

/// Fails with an error that points at this syntax.
fn refuse<T>(syntax: impl quote::ToTokens, message: impl std::fmt::Display) -> syn::Result<T> {
    Err(syn::Error::new_spanned(syntax, message))
}

fn or_error(tokens: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    tokens.unwrap_or_else(syn::Error::into_compile_error).into()
}

fn try_kernel(options: TokenStream, item: TokenStream) -> syn::Result<proc_macro2::TokenStream> {
    failure::report()?;
    features::compare();
    let options = Options::parse(options.into())?;
    let mut function: syn::ItemFn = syn::parse(item)?;
    if Kernel::is_raw(&function) {
        raw::simplify(&mut function)?;
    }
    if options.instances.is_empty()
        && options.tuned.is_empty()
        && function.sig.generics.params.is_empty()
    {
        return expand::expand(&Kernel::new(options, function)?);
    }
    let (mut tokens, kernels) = instances::instantiate(&options, &function)?;
    for kernel in &kernels {
        tokens.extend(expand::expand(kernel)?);
    }
    Ok(tokens)
}
