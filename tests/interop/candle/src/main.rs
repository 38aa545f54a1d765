//! A kernel as a candle custom operator. With the CUDA toolkit and a GPU, `cargo run` here checks it against candle's own.

use std::array;

use candle_core::cuda::cudarc::driver::{DevicePtr, DevicePtrMut};
use candle_core::{
    CpuStorage, CudaStorage, CustomOp1, Device, Error, Layout, Result, Shape, Tensor, bail,
};
use warpsmith::{DeviceId, Foreign, Guest};

/// The most axes that a view has.
const RANK: usize = 6;

/// `gain * x / sqrt(1 + x * x)`.
struct Softsign<'a> {
    /// That of the tensors' GPU, which the program keeps.
    guest: &'a Guest,
    gain: f32,
}

impl CustomOp1 for Softsign<'_> {
    fn name(&self) -> &'static str {
        "softsign"
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        bail!("softsign takes a tensor on a GPU")
    }

    fn cuda_fwd(&self, x: &CudaStorage, layout: &Layout) -> Result<(CudaStorage, Shape)> {
        let (device, len) = (x.device.clone(), layout.shape().elem_count());
        let stream = device.cuda_stream();
        if self.guest.device().info().id != DeviceId::Gpu(stream.context().ordinal()) {
            bail!("softsign's guest is of another GPU")
        }
        let Some(missing) = RANK.checked_sub(layout.dims().len()) else {
            bail!("softsign takes at most {RANK} axes")
        };
        let padded = |axes: &[usize]| -> [usize; RANK] {
            array::from_fn(|axis| axis.checked_sub(missing).map_or(1, |axis| axes[axis]))
        };
        let x = x.as_cuda_slice::<f32>()?.slice(layout.start_offset()..);
        let mut y = device.alloc_zeros::<f32>(len)?;

        // Until these guards are dropped, candle counts the stream's work as a read and a write.
        let ((from, reading), (to, writing)) = (x.device_ptr(&stream), y.device_ptr_mut(&stream));
        let launch = || {
            // SAFETY: both slices are this long, and candle orders their use and their release by this stream.
            let (mut queue, from, mut to) = unsafe {
                (
                    self.guest.stream(stream.cu_stream().cast())?,
                    Foreign::new(from, x.len())?,
                    Foreign::new(to, len)?,
                )
            };
            let from = from.tensor_with_strides(padded(layout.dims()), padded(layout.stride()))?;
            queue.launch(kernels::softsign_f32(self.gain, &from, &mut to))
        };
        launch().map_err(Error::wrap)?;
        drop((reading, writing));
        Ok((
            CudaStorage::wrap_cuda_slice(y, device),
            layout.shape().clone(),
        ))
    }
}

fn main() -> Result<()> {
    let guest = &Guest::open(DeviceId::Gpu(0)).map_err(Error::wrap)?;
    let softsign = Softsign { guest, gain: 1.5 };
    // The first works in the per-thread default stream.
    for device in [Device::new_cuda(0)?, Device::new_cuda_with_stream(0)?] {
        let whole = Tensor::randn(0.0_f32, 3.0, (8, 300, 500), &device)?;
        for (name, x) in [
            ("contiguous", whole.clone()),
            ("transposed", whole.t()?),
            ("narrowed", whole.narrow(2, 7, 99)?),
            ("broadcast", whole.get(3)?.broadcast_left(2)?),
        ] {
            let expected = ((&x * 1.5)? / (x.sqr()? + 1.0)?.sqrt()?)?;
            let errors = (x.apply_op1_no_bwd(&softsign)? - expected)?.abs()?;
            let errors = errors.flatten_all()?.to_vec1::<f32>()?;
            guest.check().map_err(Error::wrap)?;
            if !errors.iter().all(|error| *error < 1e-6) {
                bail!("the result for a {name} tensor differs from candle's")
            }
            println!("ok      {name}, {} elements", errors.len());
        }
    }
    Ok(())
}
