//! DLPack tensors, made and read through another crate's definitions of the structs.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::mpsc::{self, Receiver, Sender};
use std::{slice, thread};

use anyhow::Result;
use dlpk::sys::DLDataTypeCode::{self, kDLBfloat, kDLFloat, kDLInt, kDLUInt};
use dlpk::sys::DLDeviceType::{kDLCPU, kDLCUDA, kDLExtDev, kDLROCM};
use dlpk::sys::{DLDataType, DLDevice, DLManagedTensor, DLManagedTensorVersioned, DLTensor};
use dlpk::sys::{DLPACK_FLAG_BITMASK_READ_ONLY, DLPackVersion};
use warpsmith::dlpack::{Element, Imported, Tensor};
use warpsmith::{Buffer, Device, DeviceId, Error, Stream};
use warpsmith_fixtures::steps::add;
use warpsmith_std::{bf16, e4m3, e5m2, f16};
use warpsmith_tests::assert_mentions;

use crate::cases;
use crate::support::{Gate, LEN, PATIENCE, fails, holding, on_each_schedule, slow_copy, value_of};

cases! {
    an_exported_tensor_describes_its_view,
    each_element_has_its_code,
    empty_and_scalar_tensors_pass_both_ways,
    a_tensor_keeps_its_memory_and_its_order,
    what_cannot_be_exported_is_refused,
    a_tensor_is_imported_in_place_and_deleted_once,
    a_read_only_tensor_is_imported_only_to_be_read,
    a_bad_tensor_is_refused_and_deleted_once,
    a_view_is_exported_with_its_strides,
    a_tensor_is_imported_with_its_strides,
    strides_that_no_view_has_are_refused,
}

fn place(device: &Device) -> DLDevice {
    let (device_type, device_id) = match device.info().id {
        DeviceId::Gpu(index) => (kDLCUDA, index as i32),
        _ => (kDLExtDev, 0),
    };
    DLDevice {
        device_type,
        device_id,
    }
}

fn dtype(code: DLDataTypeCode, bits: u8) -> DLDataType {
    DLDataType {
        code,
        bits,
        lanes: 1,
    }
}

/// Looks at a tensor as a consumer does, with its shape and strides, and then deletes it.
fn consume(tensor: Tensor, look: impl FnOnce(&DLManagedTensorVersioned, [&[i64]; 2])) {
    let raw = tensor.into_raw().cast::<DLManagedTensorVersioned>();
    // SAFETY: it is valid until its deleter is called.
    unsafe {
        let DLTensor {
            ndim,
            shape,
            strides,
            ..
        } = (*raw).dl_tensor;
        look(
            &*raw,
            [shape, strides].map(|first| slice::from_raw_parts(first, ndim as usize)),
        );
        (*raw).deleter.unwrap()(raw);
    }
}

fn an_exported_tensor_describes_its_view(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut x = stream.zeros::<f32>(25)?;
    let second = (x.address() + 4) as *mut c_void;
    consume(
        stream.export(&x.view(1..)?, &[2, 3, 4])?,
        |managed, layout| {
            let plain = managed.dl_tensor;
            assert_eq!(
                (managed.version.major, managed.flags),
                (1, DLPACK_FLAG_BITMASK_READ_ONLY)
            );
            assert_eq!(
                (plain.data, plain.byte_offset, plain.device),
                (second, 0, place(device))
            );
            assert_eq!(layout, [[2, 3, 4], [12, 4, 1]]);
        },
    );
    consume(stream.export_mut(&mut x, &[25])?, |managed, _| {
        assert_eq!(managed.flags, 0)
    });

    let tensor = stream.export_mut(&mut x.view_mut(1..)?, &[24])?;
    let raw = tensor.into_legacy_raw()?.cast::<DLManagedTensor>();
    // SAFETY: it is valid until its deleter is called.
    unsafe {
        let plain = (*raw).dl_tensor;
        assert_eq!((plain.data, plain.ndim, *plain.shape), (second, 1, 24));
        (*raw).deleter.unwrap()(raw);
    }
    Ok(())
}

fn each_element_has_its_code(device: &Device) -> Result<()> {
    fn check<T: Element>(stream: &Stream, code: DLDataTypeCode, bits: u8) -> Result<()> {
        let tensor = stream.export(&stream.zeros::<T>(1)?, &[1])?;
        assert!(tensor.holds::<T>());
        consume(tensor, |managed, _| {
            assert_eq!(managed.dl_tensor.dtype, dtype(code, bits))
        });
        Ok(())
    }
    let stream = device.stream()?;
    check::<i8>(&stream, kDLInt, 8)?;
    check::<i64>(&stream, kDLInt, 64)?;
    check::<u16>(&stream, kDLUInt, 16)?;
    check::<e4m3>(&stream, DLDataTypeCode::kDLFloat8_e4m3fn, 8)?;
    check::<e5m2>(&stream, DLDataTypeCode::kDLFloat8_e5m2, 8)?;
    check::<f16>(&stream, kDLFloat, 16)?;
    check::<bf16>(&stream, kDLBfloat, 16)?;
    check::<f32>(&stream, kDLFloat, 32)?;
    check::<f64>(&stream, kDLFloat, 64)
}

fn empty_and_scalar_tensors_pass_both_ways(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (values, shape) in [(&[][..], &[3, 0, 2][..]), (&[5_u32], &[])] {
        let x = stream.upload(values)?;
        consume(stream.export(&x, shape)?, |managed, _| {
            assert_eq!(managed.dl_tensor.data.is_null(), values.is_empty());
        });
        // SAFETY: it is a new tensor, and is only read.
        let back = unsafe {
            let tensor = Tensor::from_raw(stream.export(&x, shape)?.into_raw())?;
            assert_eq!(tensor.shape(), shape);
            stream.import_read_only::<u32>(tensor)?
        };
        assert_eq!(stream.download(&back)?, values);
    }
    Ok(())
}

fn a_tensor_keeps_its_memory_and_its_order(device: &Device) -> Result<()> {
    on_each_schedule(device, |device, [ours, theirs, _]| {
        let (seven, mut x, mut seen) = (holding(&ours, 7)?, holding(&ours, 0)?, holding(&ours, 0)?);
        for keeps_the_buffer in [true, false] {
            ours.launch(slow_copy(device, &seven, &mut x))?;
            let (tensor, address) = (theirs.export(&x, &[LEN])?, x.address());
            // Then only the deletion can order later work after the consumer's.
            theirs.synchronize()?;
            if !keeps_the_buffer {
                x = holding(&ours, 0)?;
            }
            // SAFETY: this stands for the consumer, which reads it in the tensor's stream.
            let alias = unsafe { theirs.adopt::<u32>(address, LEN, ()) }?;
            // The emulator's slow kernels would end before the thread below has.
            let gate = (!device.is_gpu())
                .then(|| Gate::shut(&theirs))
                .transpose()?;
            theirs.launch(slow_copy(device, &alias, &mut seen))?;
            thread::spawn(|| drop(tensor)).join().unwrap();
            ours.launch(add(&mut x, 1))?;
            drop(gate);
            assert_eq!(value_of(&ours, &seen)?, 7);
        }
        Ok(())
    })
}

fn what_cannot_be_exported_is_refused(device: &Device) -> Result<()> {
    let (stream, elsewhere) = (device.stream()?, Device::emulator()?.stream()?);
    let x = stream.zeros::<u8>(6)?;
    for shape in [&[2, 2][..], &[], &[6, 0], &[usize::MAX], &[1 << 40; 3]] {
        assert_mentions(
            stream.export(&x, shape).unwrap_err(),
            &["6 elements do not make"],
        );
    }
    fails!(elsewhere.export(&x, &[6]), Error::WrongDevice { .. });
    let pinned = device.pinned::<u8>(1)?;
    assert_mentions(stream.export(&pinned, &[1]).unwrap_err(), &["pinned"]);
    let legacy = stream.export(&x, &[6])?.into_legacy_raw();
    assert_mentions(legacy.unwrap_err(), &["read-only", "versioned"]);
    Ok(())
}

/// Another library's array: 0 to 6, of which all but the first make 2 by 1 by 3.
struct Producer {
    managed: DLManagedTensorVersioned,
    shape: [i64; 3],
    strides: [i64; 3],
    deletions: Sender<()>,
    _memory: Buffer<u32>,
}

/// It frees nothing, so that a second call is seen.
unsafe fn count(producer: *mut c_void) {
    // SAFETY: the context is a producer, which lasts at least until the message is sent.
    let deletions = unsafe { (*producer.cast::<Producer>()).deletions.clone() };
    _ = deletions.send(());
}

unsafe extern "C" fn delete(managed: *mut DLManagedTensorVersioned) {
    // SAFETY: the consumer gives the pointer that it was given.
    unsafe { count((*managed).manager_ctx) }
}

unsafe extern "C" fn delete_legacy(managed: *mut DLManagedTensor) {
    // SAFETY: as above.
    unsafe { count((*managed).manager_ctx) }
}

/// Has `consumer` take a tensor, after `change`, and checks that it is then deleted just once.
fn produce(
    stream: &Stream,
    is_legacy: bool,
    change: impl FnOnce(&mut Producer),
    consumer: impl FnOnce(warpsmith::Result<Tensor>, &Receiver<()>) -> Result<()>,
) -> Result<()> {
    let (memory, (deletions, deleted)) = (stream.upload(&[0, 1, 2, 3, 4, 5, 6])?, mpsc::channel());
    let dl_tensor = DLTensor {
        data: memory.address() as _,
        device: place(stream.device()),
        ndim: 3,
        dtype: dtype(kDLUInt, 32),
        shape: null_mut(),
        strides: null_mut(),
        byte_offset: 4,
    };
    let producer = Box::into_raw(Box::new(Producer {
        managed: DLManagedTensorVersioned {
            version: DLPackVersion {
                major: 1,
                minor: 99,
            },
            manager_ctx: null_mut(),
            deleter: Some(delete),
            flags: 0,
            dl_tensor,
        },
        shape: [2, 1, 3],
        strides: [3, 77, 1],
        deletions,
        _memory: memory,
    }));
    // SAFETY: the producer lasts until it is deleted, and so does the legacy struct.
    unsafe {
        let managed = &raw mut (*producer).managed;
        (*managed).manager_ctx = producer.cast();
        (*managed).dl_tensor.shape = (&raw mut (*producer).shape).cast();
        (*managed).dl_tensor.strides = (&raw mut (*producer).strides).cast();
        change(&mut *producer);
        let mut legacy = DLManagedTensor {
            dl_tensor: (*managed).dl_tensor,
            manager_ctx: producer.cast(),
            deleter: Some(delete_legacy),
        };
        let tensor = match is_legacy {
            true => Tensor::from_legacy_raw((&raw mut legacy).cast()),
            false => Tensor::from_raw(managed.cast()),
        };
        let outcome = consumer(tensor, &deleted);
        deleted.recv_timeout(PATIENCE)?;
        assert!(deleted.try_recv().is_err(), "it was deleted twice");
        outcome?;
        drop(Box::from_raw(producer));
    }
    Ok(())
}

fn import(stream: &Stream, tensor: Tensor) -> warpsmith::Result<Buffer<u32>> {
    // SAFETY: the producer's upload has finished, and it does nothing more.
    unsafe { stream.import(tensor) }
}

fn a_tensor_is_imported_in_place_and_deleted_once(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (is_legacy, has_strides) in [(false, true), (true, true), (true, false)] {
        let change = |producer: &mut Producer| {
            if !has_strides {
                producer.managed.dl_tensor.strides = null_mut();
            }
        };
        produce(&stream, is_legacy, change, |tensor, deleted| {
            let tensor = tensor?;
            assert_eq!(
                (tensor.shape(), tensor.is_read_only()),
                (vec![2, 1, 3], false)
            );
            assert!(tensor.holds::<u32>() && !tensor.holds::<i32>());
            let mut x = import(&stream, tensor)?;
            stream.launch(add(&mut x, 10))?;
            // SAFETY: it is imported again in the same stream.
            let tensor = unsafe { stream.hand_back(&mut x) }?;
            let x = import(&stream, tensor)?;
            assert_eq!(stream.download(&x)?, [11, 12, 13, 14, 15, 16]);
            assert!(deleted.try_recv().is_err());
            Ok(())
        })?;
    }
    Ok(())
}

fn a_read_only_tensor_is_imported_only_to_be_read(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let forbid = |producer: &mut Producer| producer.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
    produce(&stream, false, forbid, |tensor, _| {
        assert_mentions(
            import(&stream, tensor?).unwrap_err(),
            &["`import_read_only`"],
        );
        Ok(())
    })?;
    produce(&stream, false, forbid, |tensor, _| {
        // SAFETY: as in `import`.
        let x = unsafe { stream.import_read_only::<u32>(tensor?) }?;
        assert_eq!(stream.download(&x.view(4..)?)?, [5, 6]);
        Ok(())
    })
}

fn a_bad_tensor_is_refused_and_deleted_once(device: &Device) -> Result<()> {
    type Change = fn(&mut Producer);
    let changes: [(Change, &str); 14] = [
        (|p| p.managed.version.major = 2, "DLPack 2.99"),
        (
            |p| p.managed.dl_tensor.device.device_type = kDLCPU,
            "on the host, not on",
        ),
        (
            |p| p.managed.dl_tensor.device.device_type = kDLROCM,
            "DLPack's type 10",
        ),
        (
            |p| {
                p.managed.dl_tensor.device = DLDevice {
                    device_type: kDLCUDA,
                    device_id: 99,
                }
            },
            "on gpu:99",
        ),
        (
            |p| p.managed.dl_tensor.dtype = dtype(kDLBfloat, 16),
            "bfloat16, not uint32",
        ),
        (
            |p| p.managed.dl_tensor.dtype.lanes = 4,
            "uint32 in vectors of 4, not uint32",
        ),
        (|p| p.strides = [1, 1, 2], "strides [1, 1, 2]"),
        (|p| p.strides = [0, 0, 1], "not contiguous"),
        (|p| p.shape[1] = -1, "an extent is negative"),
        (|p| p.shape = [1 << 30; 3], "too large"),
        (|p| p.managed.dl_tensor.ndim = -1, "dimensions is negative"),
        (|p| p.managed.dl_tensor.shape = null_mut(), "no shape"),
        (|p| p.managed.dl_tensor.byte_offset = 2, "aligned to 4"),
        (
            |p| p.managed.dl_tensor.byte_offset = u64::MAX,
            "past the last address",
        ),
    ];
    let stream = device.stream()?;
    for (change, reason) in changes {
        produce(&stream, false, change, |tensor, _| {
            let outcome = tensor.and_then(|tensor| import(&stream, tensor));
            assert_mentions(fails!(outcome, Error::Interop(_)), &[reason]);
            Ok(())
        })?;
    }
    // SAFETY: null is allowed.
    let nulls = unsafe {
        [
            Tensor::from_raw(null_mut()),
            Tensor::from_legacy_raw(null_mut()),
        ]
    };
    (nulls.into_iter()).for_each(|null| assert_mentions(null.unwrap_err(), &["null"]));
    Ok(())
}

fn a_view_is_exported_with_its_strides(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut x = stream.zeros::<f32>(24)?;
    let second = (x.address() + 4) as *mut c_void;
    let mut view = x.tensor_mut([2, 3, 4])?.slice(2, 1..)?.permute([1, 0, 2])?;
    let (shared, unique) = (
        stream.export_strided(&view)?,
        stream.export_strided_mut(&mut view)?,
    );
    for (tensor, flags) in [(shared, DLPACK_FLAG_BITMASK_READ_ONLY), (unique, 0)] {
        consume(tensor, |managed, layout| {
            assert_eq!((managed.dl_tensor.data, managed.flags), (second, flags));
            assert_eq!(layout, [[3, 2, 3], [4, 12, 1]]);
        });
    }
    Ok(())
}

fn import_strided<const N: usize>(
    stream: &Stream,
    tensor: Tensor,
) -> warpsmith::Result<Imported<u32, N>> {
    // SAFETY: as in `import`.
    unsafe { stream.import_strided(tensor) }
}

fn a_tensor_is_imported_with_its_strides(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let transpose = |p: &mut Producer| p.strides = [1, -77, 2];
    produce(&stream, false, transpose, |tensor, _| {
        let tensor = tensor?;
        assert_eq!(tensor.strides(), [1, -77, 2]);
        let mut x = import_strided::<3>(&stream, tensor)?;
        stream.fill(&mut x.view_mut()?.select(2, 1)?, 0)?;
        assert_eq!(stream.download(&x.view())?, [1, 0, 5, 2, 0, 6]);
        Ok(())
    })?;

    type Change = fn(&mut Producer);
    let inputs: [(Change, _, _); 2] = [
        (|p| p.strides = [0, 0, 2], [1, 3, 5, 1, 3, 5], "overlap"),
        (
            |p| p.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY,
            [1, 2, 3, 4, 5, 6],
            "read-only",
        ),
    ];
    for (change, elements, reason) in inputs {
        produce(&stream, false, change, |tensor, _| {
            let mut x = import_strided::<3>(&stream, tensor?)?;
            assert_eq!(stream.download(&x.view())?, elements);
            assert_mentions(x.view_mut().unwrap_err(), &[reason]);
            Ok(())
        })?;
    }
    Ok(())
}

fn strides_that_no_view_has_are_refused(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    for (strides, reason) in [
        ([3, 1, -1], "negative stride, in [3, 1, -1]"),
        ([i64::MAX; 3], "too large"),
    ] {
        produce(
            &stream,
            false,
            |p| p.strides = strides,
            |tensor, _| {
                assert_mentions(
                    import_strided::<3>(&stream, tensor?).unwrap_err(),
                    &[reason],
                );
                Ok(())
            },
        )?;
    }
    produce(
        &stream,
        false,
        |_| {},
        |tensor, _| {
            assert_mentions(
                import_strided::<2>(&stream, tensor?).unwrap_err(),
                &["2 axes, not 3"],
            );
            Ok(())
        },
    )
}
