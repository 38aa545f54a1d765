//! `cudarc`'s cuBLAS, between two of our kernels. Only the later rounds can show lost ordering, since
//! loading a kernel waits for all others.

use std::ffi::c_void;
use std::ptr::null_mut;

use anyhow::Result;
use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use cudarc::cublas::{CudaBlas, result, sys};
use cudarc::driver::CudaContext;
use kernels::SLOW;
use warpsmith::{Arg, Buffer, Stream};

use crate::{Setting, check_equal, checks, numbers, odd, product};

checks! {
    cublas_runs_between_kernels_in_one_stream,
    cublas_runs_between_kernels_in_other_streams,
    cublas_runs_between_kernels_in_cudarcs_stream,
    cublas_runs_between_kernels_in_a_graph,
}

const N: usize = 64;
/// As NVIDIA advises for an H100. Without one of its own, cuBLAS allocates inside a capture.
const WORKSPACE: usize = 32 << 20;

/// `out = odd(odd(input) * b)`.
struct Work {
    blas: CudaBlas,
    input: Buffer<f32>,
    a: Buffer<f32>,
    b: Buffer<f32>,
    c: Buffer<f32>,
    out: Buffer<f32>,
    workspace: Buffer<u8>,
}

impl Work {
    fn new(stream: &Stream) -> Result<Self> {
        Ok(Self {
            blas: CudaBlas::new(CudaContext::new(0)?.default_stream())?,
            input: stream.zeros(N * N)?,
            a: stream.zeros(N * N)?,
            b: stream.upload(&numbers(N * N, 5))?,
            c: stream.zeros(N * N)?,
            out: stream.zeros(N * N)?,
            workspace: stream.zeros(WORKSPACE)?,
        })
    }

    /// The memory of `c = a * b`, and the calls that submit it to a `CUstream`.
    fn multiply(&mut self) -> ([Arg<'_>; 4], impl FnOnce(*mut c_void) -> Result<()> + use<>) {
        let (handle, n, workspace) = (*self.blas.handle(), N as i32, self.workspace.address());
        let [a, b, c] = [&self.a, &self.b, &self.c].map(|matrix| matrix.address() as *mut f32);
        // SAFETY: the matrices and the workspace are this large.
        let calls = move |stream: *mut c_void| unsafe {
            result::set_stream(handle, stream.cast())?;
            sys::cublasSetWorkspace_v2(handle, workspace as _, WORKSPACE).result()?;
            // cuBLAS has one column after another, so the factors change places.
            let op = CUBLAS_OP_N;
            Ok(result::sgemm(
                handle, op, op, n, n, n, &1.0, b, n, a, n, &0.0, c, n,
            )?)
        };
        let memory = [
            Arg::pointer(&self.a),
            Arg::pointer(&self.b),
            Arg::pointer_mut(&mut self.c),
            Arg::pointer_mut(&mut self.workspace),
        ];
        (memory, calls)
    }

    fn check(
        &mut self,
        stream: &Stream,
        mut submit: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        for round in 0..3 {
            let input = numbers(N * N, round);
            stream.write(&mut self.input, &input)?;
            submit(self)?;
            let expected = odd(&product(&odd(&input), &numbers(N * N, 5)));
            check_equal(&stream.download(&self.out)?, &expected)?;
        }
        Ok(())
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        // SAFETY: the handle is alive. Its last stream may not be.
        _ = unsafe { result::set_stream(*self.blas.handle(), null_mut()) };
    }
}

fn in_streams([first, second, third]: [&Stream; 3]) -> Result<()> {
    Work::new(first)?.check(third, |work| {
        first.launch(kernels::odd(SLOW, &work.input, &mut work.a))?;
        let (memory, calls) = work.multiply();
        // SAFETY: cuBLAS uses just this memory, in this stream.
        unsafe { second.lend(&memory, calls) }?;
        Ok(third.launch(kernels::odd(0, &work.c, &mut work.out))?)
    })
}

fn cublas_runs_between_kernels_in_one_stream(Setting { device, .. }: &Setting) -> Result<()> {
    in_streams([&device.stream()?; 3])
}

fn cublas_runs_between_kernels_in_other_streams(Setting { device, .. }: &Setting) -> Result<()> {
    in_streams([&device.stream()?, &device.stream()?, &device.stream()?])
}

fn cublas_runs_between_kernels_in_cudarcs_stream(Setting { device, .. }: &Setting) -> Result<()> {
    let theirs = CudaContext::new(0)?.new_stream()?;
    // SAFETY: the owner keeps it, and nothing captures it.
    let adopted = unsafe { device.adopt_stream(theirs.cu_stream().cast(), theirs) }?;
    in_streams([&device.stream()?, &adopted, &device.stream()?])
}

fn cublas_runs_between_kernels_in_a_graph(Setting { device, .. }: &Setting) -> Result<()> {
    let (stream, reader, mut g) = (device.stream()?, device.stream()?, device.recording());
    let mut work = Work::new(&stream)?;
    // A handle's first call sets it up, which a capture must not see.
    let (memory, calls) = work.multiply();
    // SAFETY: cuBLAS uses just this memory, in this stream.
    unsafe { stream.lend(&memory, calls) }?;

    g.launch(kernels::odd(SLOW, &work.input, &mut work.a))?;
    let (memory, calls) = work.multiply();
    // SAFETY: cuBLAS uses just this memory, and its handle outlasts each replay.
    unsafe { g.capture(&memory, calls) }?;
    g.launch(kernels::odd(0, &work.c, &mut work.out))?;
    let mut graph = g.instantiate()?;
    work.check(&reader, |_| Ok(stream.replay(&mut graph)?))
}
