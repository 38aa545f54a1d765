//! Builds and calls the CUDA C++ peers.

#![allow(unsafe_code)]

use std::cell::{Cell, OnceCell};
use std::ffi::{CStr, c_char, c_void};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::thread::{self, JoinHandle};
use std::{env, fs, io};

use anyhow::{Context, Result, anyhow, ensure};
use warpsmith::{Buffer, Pinned, Stream, View, ViewMut};

pub fn write_header(dir: &Path) -> Result<()> {
    Ok(fs::write(
        dir.join("peer.cuh"),
        include_str!("../../peers/peer.cuh"),
    )?)
}

/// One file on its way to being a shared library.
pub struct Build {
    nvcc: Cell<Option<JoinHandle<io::Result<Output>>>>,
    output: OnceCell<Option<io::Result<Output>>>,
    library: OnceCell<Result<Option<Library>>>,
    path: PathBuf,
    gpu: usize,
}

impl Build {
    /// A line of `source` that begins `// nvcc: ` has more options for the compiler.
    pub fn start(
        dir: &Path,
        file: &str,
        source: &str,
        gpu: usize,
        (major, minor): (u32, u32),
    ) -> Result<Self> {
        let (code, path) = (
            dir.join(format!("{file}.cu")),
            dir.join(format!("{file}.so")),
        );
        fs::write(&code, source)?;
        let nvcc = find_nvcc().map(|program| {
            let options = source
                .lines()
                .filter_map(|line| line.strip_prefix("// nvcc: "));
            let mut nvcc = Command::new(&program);
            nvcc.args([
                "-O3",
                "-std=c++17",
                "-shared",
                "-Xcompiler=-fPIC,-fvisibility=hidden",
            ])
            .arg(format!("-arch=sm_{major}{minor}"))
            .args(options.flat_map(str::split_whitespace))
            .args([&code, Path::new("-o"), &path])
            .args(source.contains("<cuda.h>").then_some("-lcuda"));
            let needs_cublas = source.contains("<cublas_v2.h>");
            thread::spawn(move || {
                if needs_cublas {
                    nvcc.args(cublas_args(&program));
                }
                nvcc.output()
            })
        });
        Ok(Self {
            nvcc: Cell::new(nvcc),
            output: OnceCell::new(),
            library: OnceCell::new(),
            path,
            gpu,
        })
    }

    pub fn wait(&self) {
        self.output.get_or_init(|| self.nvcc.take()?.join().ok());
    }

    /// Waits for the library. It is `None` if there is no `nvcc`, or no cuBLAS for one that needs it.
    pub fn library(&self, stream: &Stream) -> Result<Option<&Library>> {
        match self.library.get_or_init(|| self.load(stream)) {
            Ok(library) => Ok(library.as_ref()),
            Err(error) => Err(anyhow!("{error:#}")),
        }
    }

    fn load(&self, stream: &Stream) -> Result<Option<Library>> {
        self.wait();
        let Some(Some(output)) = self.output.get() else {
            println!("There is no nvcc on the PATH, so the peer is skipped.");
            return Ok(None);
        };
        let output = output
            .as_ref()
            .map_err(|error| anyhow!("could not run nvcc: {error}"))?;
        let errors = String::from_utf8_lossy(&output.stderr);
        if errors.contains("cublas_v2.h: No such file") {
            println!("There is no cuBLAS, so the peer is skipped.");
            return Ok(None);
        }
        ensure!(
            output.status.success(),
            "nvcc could not build it (the peers need CUDA 12.8 or later):\n{errors}"
        );
        // SAFETY: this is the library that was just built. It stays loaded, as its runtime expects.
        let library = Library(Box::leak(Box::new(unsafe {
            libloading::Library::new(&self.path)
        }?)));
        library.call("start", stream, (self.gpu,))?;
        Ok(Some(library))
    }
}

fn find_nvcc() -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|dir| dir.join("nvcc"))
        .find(|program| program.is_file())
}

/// Links the toolkit's cuBLAS or, if it has none, the one that pip installs with PyTorch. Neither
/// need be on the loader's path.
fn cublas_args(nvcc: &Path) -> Vec<String> {
    let nvcc = nvcc.canonicalize().unwrap_or_else(|_| nvcc.to_owned());
    let in_toolkit =
        ["../lib64/libcublas.so", "../lib/libcublas.so"].map(|file| nvcc.with_file_name(file));
    let library = in_toolkit.into_iter().find(|file| file.exists());
    let Some(library) = library.or_else(cublas_from_pip) else {
        return vec!["-lcublas".to_owned()];
    };
    let beside = |name| library.with_file_name(name).display().to_string();
    vec![
        format!("-Xcompiler=-idirafter,{}", beside("../include")),
        // nvcc puts this ahead of the code that needs it.
        format!(
            "-Xlinker=--no-as-needed,{},-rpath={}",
            library.display(),
            beside(".")
        ),
    ]
}

fn cublas_from_pip() -> Option<PathBuf> {
    const LIST: &str = "from importlib.metadata import files\n\
        for file in files('nvidia-cublas'): print(file.locate())";
    let files = Command::new("python3")
        .args(["-c", LIST])
        .output()
        .ok()?
        .stdout;
    let files = String::from_utf8(files).ok()?;
    files
        .lines()
        .find(|file| file.contains("/libcublas.so"))
        .map(PathBuf::from)
}

/// Its work is not tracked, so the benchmark uses one stream for everything.
pub struct Library(&'static libloading::Library);

impl Library {
    pub fn call(&self, function: &str, stream: &Stream, args: impl Args) -> Result<()> {
        let stream = stream.raw().context("the peers need a GPU")?;
        // SAFETY: each case passes what its function in `peers/` declares, with its buffers' true
        // lengths, and all other use of those buffers is in the same stream.
        let code = unsafe { args.pass(self.0, function, stream) }?;
        ensure!(code == 0, "`{function}` failed with error {code}");
        Ok(())
    }
}

/// An argument of a peer. Memory is a pointer, and a `usize` is an `int`.
pub trait Arg {
    type C;

    fn to_c(self) -> Result<Self::C>;
}

macro_rules! arg {
    ($($(<$generic:ident>)? for $rust:ty as $c:ty, |$value:ident| $convert:expr;)*) => {$(
        impl$(<$generic: bytemuck::Pod>)? Arg for $rust {
            type C = $c;

            fn to_c(self) -> Result<$c> {
                let $value = self;
                Ok($convert)
            }
        }
    )*};
}

arg! {
    for usize as i32, |count| count.try_into()?;
    for f32 as f32, |number| number;
    for &Stream as *mut c_void, |stream| stream.raw().context("the peers need a GPU")?;
    for &[f32] as *const f32, |on_host| on_host.as_ptr();
    for &CStr as *const c_char, |text| text.as_ptr();
    <T> for &Buffer<T> as u64, |memory| memory.address();
    <T> for &mut Buffer<T> as u64, |memory| memory.address();
    <T> for &Pinned<T> as u64, |memory| memory.address();
    <T> for &mut Pinned<T> as u64, |memory| memory.address();
    <T> for &View<'_, T> as u64, |memory| memory.address();
    <T> for &mut ViewMut<'_, T> as u64, |memory| memory.address();
}

/// A tuple of [`Arg`].
pub trait Args {
    /// # Safety
    ///
    /// The function must take a stream and these arguments, and be sound with them.
    unsafe fn pass(
        self,
        library: &libloading::Library,
        function: &str,
        stream: *mut c_void,
    ) -> Result<i32>;
}

macro_rules! args {
    () => {};
    ($first:ident $($rest:ident)*) => {
        args!($($rest)*);
        args!(@impl $first $($rest)*);
    };
    (@impl $($arg:ident)*) => {
        impl<$($arg: Arg),*> Args for ($($arg,)*) {
            #[allow(non_snake_case)]
            unsafe fn pass(self, library: &libloading::Library, function: &str, stream: *mut c_void) -> Result<i32> {
                let ($($arg,)*) = self;
                $(let $arg = $arg.to_c()?;)*
                // SAFETY: the caller's word.
                Ok(unsafe {
                    library.get::<unsafe extern "C" fn(*mut c_void, $($arg::C),*) -> i32>(function.as_bytes())?(stream, $($arg),*)
                })
            }
        }
    };
}

args!(A B D E F G H);
