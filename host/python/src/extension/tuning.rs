//! Tuning, and the package's choices. Each device that the package uses has them all.

use std::io;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use warpsmith::tune::{Choices, Options, Report, Trial};
use warpsmith::{Call, Device, Error, GuestStream, TuneError};

use super::{Launcher, errors, gpu};
use crate::catalogue::Body;

fn choices() -> MutexGuard<'static, Choices> {
    static CHOICES: LazyLock<Mutex<Choices>> = LazyLock::new(Mutex::default);
    CHOICES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Brings a device up to date.
pub fn share_with(device: &Device) {
    device.use_choices(&choices());
}

/// The emulator catches up at its next call, and a GPU that is not open yet when it is opened.
fn add(more: &Choices) {
    choices().add(more);
    (gpu::guests().into_iter()).for_each(|guest| share_with(guest.device()));
}

/// What a call does in place of its launch.
pub struct Tuning {
    options: Options,
    report: Option<Report>,
}

impl Tuning {
    pub fn run(&mut self, stream: &mut GuestStream<'_>, call: Call<'_>) -> warpsmith::Result<()> {
        let report = self.report.insert(stream.tune(call, self.options)?);
        let choice = report.best().and_then(|best| report.choose(&best.name));
        choice.inspect(add);
        Ok(())
    }
}

/// `tune` in `support.py` binds the arguments, and calls this.
#[pyfunction]
fn tune(
    launcher: &Launcher,
    given: &Bound<'_, PyTuple>,
    relative: f64,
    absolute: f64,
    progress: Option<bool>,
) -> PyResult<TuningReport> {
    if let Body::Algorithm(_) = launcher.function.instances[0].body {
        let name = &launcher.function.name;
        let message = format!("{name}() is an algorithm: tune each kernel that it launches");
        return Err(PyTypeError::new_err(message));
    }
    let options = Options::within(relative, absolute);
    let mut tuning = Tuning {
        options: progress.map_or(options, |is_shown| options.progress(is_shown)),
        report: None,
    };
    launcher.call(given, Some(&mut tuning))?;
    Ok(TuningReport(tuning.report.expect("a kernel was tuned")))
}

/// What `tune` found. It prints as a table.
#[pyclass(frozen)]
struct TuningReport(Report);

#[pymethods]
impl TuningReport {
    /// The name of the candidate that was chosen. The emulator chooses none.
    #[getter]
    fn best(&self) -> Option<&str> {
        self.0.best().map(|trial| &*trial.name)
    }

    /// Each candidate's name, from the default on, and its seconds if it was timed.
    #[getter]
    fn trials(&self) -> Vec<(&str, Option<f64>)> {
        let seconds = |trial: &Trial| trial.time.map(|time| time.as_secs_f64());
        Vec::from_iter(self.0.trials().iter().map(|it| (&*it.name, seconds(it))))
    }

    /// The names of those whose result differs, or that panicked.
    #[getter]
    fn rejected(&self) -> Vec<&str> {
        Vec::from_iter(self.0.rejected().map(|trial| &*trial.name))
    }

    /// Has later calls take this accepted candidate.
    fn choose(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        let unknown = || PyValueError::new_err(format!("no accepted candidate is named {name:?}"));
        let choice = self.0.choose(name).ok_or_else(unknown)?;
        py.detach(|| add(&choice));
        Ok(())
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}

/// Has later calls take the choices in a file.
#[pyfunction]
fn load_choices(py: Python<'_>, path: PathBuf) -> PyResult<()> {
    (py.detach(|| Choices::load(path).map(|found| add(&found)))).map_err(|error| raise(py, error))
}

/// Adds the package's choices to a file, which keeps its others.
#[pyfunction]
fn save_choices(py: Python<'_>, path: PathBuf) -> PyResult<()> {
    let all = choices().clone();
    (py.detach(|| all.save(path))).map_err(|error| raise(py, error))
}

fn raise(py: Python<'_>, error: Error) -> PyErr {
    let Error::Tune(cause) = &error else {
        return errors::exception(py, error);
    };
    match **cause {
        TuneError::Io { kind, .. } => io::Error::new(kind, error.to_string()).into(),
        _ => PyValueError::new_err(error.to_string()),
    }
}

/// Gives the module these functions.
pub fn fill(module: &Bound<'_, PyModule>, support: &Bound<'_, PyModule>) -> PyResult<()> {
    let class = module.py().get_type::<TuningReport>();
    class.setattr("__module__", support.getattr("PACKAGE")?)?;
    module.add("TuningReport", class)?;
    let run = wrap_pyfunction!(tune, module)?;
    module.add("tune", support.call_method1("wrap_tune", (run,))?)?;
    module.add_function(wrap_pyfunction!(load_choices, module)?)?;
    module.add_function(wrap_pyfunction!(save_choices, module)?)
}
