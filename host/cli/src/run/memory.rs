//! An array on the device.

use warpsmith::{Arg, Buffer, Result, Stream};

use crate::npy::Header;

/// A buffer whose elements have the array's size, so that a report counts them as NumPy does.
pub trait Memory {
    fn pointer(&mut self) -> Arg<'_>;
    fn download(&self, stream: &Stream) -> Result<Vec<u8>>;
}

impl<const N: usize> Memory for Buffer<[u8; N]> {
    fn pointer(&mut self) -> Arg<'_> {
        // Nothing stops a kernel from writing to an input. Its file stays as it is.
        Arg::pointer_mut(self)
    }

    fn download(&self, stream: &Stream) -> Result<Vec<u8>> {
        Ok(stream.download(self)?.into_flattened())
    }
}

/// Without `data`, it holds zeros.
pub fn allocate(stream: &Stream, header: &Header, data: Option<&[u8]>) -> Result<Box<dyn Memory>> {
    fn of<const N: usize>(
        stream: &Stream,
        bytes: usize,
        data: Option<&[u8]>,
    ) -> Result<Box<dyn Memory>> {
        Ok(Box::new(match data {
            Some(data) => stream.upload(data.as_chunks::<N>().0)?,
            None => stream.zeros(bytes / N)?,
        }))
    }
    let allocate = match header.dtype.bytes {
        2 => of::<2>,
        4 => of::<4>,
        8 => of::<8>,
        16 => of::<16>,
        _ => of::<1>,
    };
    allocate(stream, header.data_bytes, data)
}
