//! A grid's part in programmatic dependent launch.

/// What `griddepcontrol` sees and changes.
#[derive(Clone, Copy, Default)]
pub struct Dependency {
    /// It was launched early, and a grid that it depends on is not yet over.
    pub is_early: bool,
    /// Another grid may be launched once all its blocks allow that.
    pub has_dependents: bool,
    /// A thread has stopped at `griddepcontrol.wait`.
    pub is_waiting: bool,
}
