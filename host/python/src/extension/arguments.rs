//! The checks that Rust's types and borrows would have made. All of them come before anything is written.

use std::ops::Range;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use smallvec::SmallVec;
use warpsmith::__ByteSet as ByteSet;
use warpsmith_abi::{Layout, MAX_RANK, Sharing};
use warpsmith_export::{Axes, Tensor, Value};

use super::errors::Site;
use super::lent::{Lent, NO_MEMORY, Place};
use super::numbers;
use crate::catalogue::{Function, Instance, Kind, Parameter, TensorKind};
use crate::element::dtype_name;

/// For each parameter, its tensor if it has one.
type Tensors<'a, 'py> = &'a [Option<Lent<'py>>];

/// Each tensor that is given, with its parameter.
fn given<'a, 'py>(
    parameters: &'a [Parameter],
    tensors: Tensors<'a, 'py>,
) -> impl Iterator<Item = (&'a str, &'a TensorKind, &'a Lent<'py>)> + Clone {
    (parameters.iter().zip(tensors))
        .filter_map(|(it, tensor)| Some((&*it.name, it.tensor()?, tensor.as_ref()?)))
}

/// The instance that takes these dtypes.
pub fn choose<'a>(function: &'a Function, tensors: Tensors<'_, '_>) -> PyResult<&'a Instance> {
    let first_wrong = |instance: &Instance| {
        let mut all = given(&instance.parameters, tensors);
        all.position(|(_, kind, tensor)| kind.element.scalar.dtype() != tensor.dtype)
    };
    if let [only] = &function.instances[..]
        && first_wrong(only).is_none()
    {
        return Ok(only);
    }
    let name = |instance: &Instance| instance.body.signature().name;
    let mut suitable = (function.instances.iter()).filter(|it| first_wrong(it).is_none());
    match (suitable.clone().next(), suitable.clone().nth(1)) {
        (Some(only), None) => return Ok(only),
        (Some(_), Some(_)) => {
            let names = Vec::from_iter(suitable.clone().map(name)).join("`, `");
            let (own, message) = (&function.name, "has several instances for these dtypes");
            return (suitable.find(|it| name(it) == own)).ok_or_else(|| {
                PyTypeError::new_err(format!("{own}() {message}: call one of `{names}`"))
            });
        }
        (None, _) => {}
    }

    // The blame goes to the argument at which the last instances drop out.
    let at = function.instances.iter().filter_map(first_wrong).max();
    let last = (function.instances.iter()).filter(|instance| first_wrong(instance) == at);
    let wrong = Vec::from_iter(last.filter_map(|it| given(&it.parameters, tensors).nth(at?)));
    let mut wanted = Vec::from_iter(wrong.iter().map(|(_, kind, _)| match kind.element {
        element if element.is_opaque => format!("uint8, as the bytes of `{}`", element.rust.name),
        element => element.scalar.to_string(),
    }));
    wanted.sort();
    wanted.dedup();
    let (argument, _, tensor) = wrong[0];
    let (wanted, found) = (wanted.join(" or "), dtype_name(tensor.dtype));
    Err(Site::new(&function.name, argument)
        .type_error(format_args!("must have dtype {wanted}, not {found}")))
}

/// The one place of all the tensors.
pub fn place(function: &Function, tensors: Tensors<'_, '_>) -> PyResult<Place> {
    let mut all = given(function.parameters(), tensors).map(|(name, _, it)| (name, it.place));
    let Some((first, place)) = all.next() else {
        let message = format!("{}() has no tensor to take its device from", function.name);
        return Err(PyValueError::new_err(message));
    };
    let Some((other, its)) = all.find(|(_, its)| *its != place) else {
        return Ok(place);
    };
    Err(Site::new(&function.name, other).value_error(match (its, place) {
        (Place::Gpu { index, .. }, Place::Gpu { index: same, .. }) if index == same => {
            format!("is of a library whose current stream is not that of `{first}`: give both the same one")
        }
        _ => format!("is on {its}, but `{first}` is on {place}"),
    }))
}

/// Gives `values`, which must be empty, one for each parameter. Those of tensors are left as `None`.
pub fn convert_others(
    function: &str,
    instance: &Instance,
    objects: &[Option<Bound<'_, PyAny>>],
    values: &mut SmallVec<[Value; 8]>,
) -> PyResult<()> {
    for (parameter, object) in instance.parameters.iter().zip(objects) {
        let site = Site::new(function, &parameter.name);
        values.push(match (&parameter.kind, object) {
            (Kind::Data(element), Some(object)) => {
                Value::Bytes(numbers::data(element, object, site)?)
            }
            (Kind::Bool, Some(object)) => Value::Bytes(numbers::boolean(object, site)?),
            (Kind::Variant(names), Some(object)) => {
                Value::Bytes(numbers::variant(names, object, site)?)
            }
            _ => Value::None,
        });
    }
    Ok(())
}

/// Sets the values of the tensors, whose dtypes must be the instance's.
///
/// It runs none of the user's Python, which could take a tensor's memory away. None may run after it either.
pub fn convert_tensors(
    py: Python<'_>,
    function: &str,
    instance: &Instance,
    tensors: Tensors<'_, '_>,
    values: &mut [Value],
) -> PyResult<()> {
    for ((parameter, lent), value) in instance.parameters.iter().zip(tensors).zip(&mut *values) {
        if let (Some(kind), Some(lent)) = (parameter.tensor(), lent) {
            let site = Site::new(function, &parameter.name);
            // A layout is large, so it is made where it stays.
            let (address, layout) = (0, Layout::vector(0));
            *value = Value::Tensor(Tensor { address, layout });
            if let Value::Tensor(tensor) = value {
                let bytes =
                    set_tensor(tensor, kind, lent).map_err(|fault| site.value_error(fault))?;
                lent.check_memory(bytes, site)?;
            }
        }
    }

    let all = instance.parameters.iter().zip(&*values).enumerate();
    let all = all.filter_map(|(position, (it, value))| match value {
        Value::Tensor(tensor) => Some((position, &*it.name, it.tensor()?, tensor)),
        _ => None,
    });
    for (count, (position, name, kind, tensor)) in all.clone().enumerate() {
        for (its_position, earlier, its_kind, its) in all.clone().take(count) {
            let (shape, its_shape) = (tensor.layout.shape(), its.layout.shape());
            if have_one_shape(kind, its_kind) && !shape.iter().eq(its_shape) {
                return Err(Site::new(function, name).value_error(format_args!(
                    "has shape {shape:?}, but `{earlier}` has shape {its_shape:?}"
                )));
            }
            if (kind.is_written || its_kind.is_written)
                && overlap([(kind, tensor), (its_kind, its)])
            {
                let (output, other, others_position) = match kind.is_written {
                    true => (name, earlier, its_position),
                    false => (earlier, name, position),
                };
                let error = Site::new(function, output)
                    .value_error(format_args!("is written, and overlaps `{other}`"));
                if kind.is_written != its_kind.is_written {
                    // An operator tries again with a copy of it.
                    (error.value(py)).setattr("_overlapped_input", others_position)?;
                }
                return Err(error);
            }
        }
    }
    Ok(())
}

/// The runtime would let a flat buffer fit any shape, and compares only the numbers of rows and columns.
/// An array has a shape of its own, so a difference there is a mistake.
fn have_one_shape(a: &TensorKind, b: &TensorKind) -> bool {
    use Sharing::{Elements, Rows, Scan};
    matches!(
        (a.sharing, b.sharing),
        (Elements | Scan, Elements | Scan) | (Rows, Rows)
    )
}

/// Whether two tensors have a byte in common, or may have.
fn overlap(both: [(&TensorKind, &Tensor); 2]) -> bool {
    let [a, b] = both.map(|(kind, Tensor { address, layout })| {
        (
            *address..address + (layout.span() * kind.element.rust.size) as u64,
            layout,
        )
    });
    let bytes = |(span, layout): (Range<u64>, &Layout)| ByteSet::new(span, Some(layout));
    a.0.start < b.0.end && b.0.start < a.0.end && bytes(a).overlaps(&bytes(b))
}

/// Makes it the tensor as the kernel sees it, and gives the bytes that it spans, or else what is wrong with it.
fn set_tensor(tensor: &mut Tensor, kind: &TensorKind, lent: &Lent<'_>) -> Result<u64, String> {
    match (kind.element.lanes, lent.rank, lent.strides[0]) {
        (None, 1, 1) => tensor.layout = Layout::vector(lent.shape[0]),
        _ => tensor.layout = layout(kind, lent)?,
    }
    let (layout, rust) = (&tensor.layout, kind.element.rust);
    let (rank, shape) = (
        lent.rank - usize::from(kind.element.lanes.is_some()),
        &lent.shape[..lent.rank],
    );
    match kind.axes {
        Axes::Dense if !layout.is_dense() => return Err("must be contiguous".to_owned()),
        Axes::Exactly(2) if kind.sharing == Sharing::Rows && rank < 2 => {
            return Err(format!(
                "must have at least 2 axes, but has shape {shape:?}"
            ));
        }
        Axes::Exactly(axes) if kind.sharing != Sharing::Rows && rank != axes => {
            return Err(format!(
                "must have {axes} axes of `{}`, but has shape {shape:?}",
                rust.name
            ));
        }
        _ => {}
    }
    if kind.is_written && lent.is_read_only {
        return Err("is written, and is read-only".to_owned());
    }
    if kind.is_written && !layout.is_dense() && layout.may_overlap() {
        return Err("is written, and its own elements may overlap".to_owned());
    }
    let bytes = layout.span() as u128 * rust.size as u128;
    tensor.address = match lent.address {
        // An empty tensor's address is often null, which a slice's may not be.
        _ if bytes == 0 => rust.align.max(256) as u64,
        0 => return Err(NO_MEMORY.to_owned()),
        address if u128::from(address) + bytes > isize::MAX as u128 => {
            return Err("reaches past the last address".to_owned());
        }
        address if !address.is_multiple_of(rust.align as u64) => {
            return Err(format!("must be aligned to {} bytes", rust.align));
        }
        address => address,
    };
    Ok(bytes as u64)
}

/// In whole elements, whose lanes are the tensor's last axis.
fn layout(kind: &TensorKind, lent: &Lent<'_>) -> Result<Layout, String> {
    let (mut shape, mut strides) = (&lent.shape[..lent.rank], lent.strides);
    if let Some(lanes) = kind.element.lanes {
        let name = kind.element.rust.name;
        let Some((_, leading)) = shape.split_last().filter(|(last, _)| **last == lanes) else {
            return Err(format!(
                "must have a last axis of {lanes} for `{name}`, but has shape {shape:?}"
            ));
        };
        let is_adjacent = lanes == 1 || shape.contains(&0) || strides[leading.len()] == 1;
        if !is_adjacent
            || strides[..leading.len()]
                .iter()
                .any(|it| !it.is_multiple_of(lanes))
        {
            return Err(format!(
                "must have strides that are whole elements of `{name}`"
            ));
        }
        (shape, strides) = (leading, strides.map(|stride| stride / lanes.max(1)));
    }
    match shape {
        [] => Ok(Layout::vector(1)),
        _ if shape.len() > MAX_RANK => Err(format!(
            "has {} axes, and the most is {MAX_RANK}",
            shape.len()
        )),
        _ => Layout::new(shape, &strides[..shape.len()])
            .map_err(|error| format!("is refused: {error}")),
    }
}
