//! The driver's `malloc` and `free`.

use super::Stepped;
use super::path::Path;
use super::step::Machine;
use crate::alu::lanes;
use crate::program::{Register, Source};

impl Machine<'_, '_, '_> {
    pub(super) fn malloc(&mut self, path: &Path, active: u32, bytes: Source, to: Register) {
        for lane in lanes(active) {
            let bytes = self.row(path, bytes)[lane];
            let address = self.context.port.malloc(bytes);
            self.warp.storage.register(path.frame, to)[lane] = address.unwrap_or(0);
        }
    }

    pub(super) fn free(&mut self, path: &Path, active: u32, address: Source) -> Stepped<()> {
        for lane in lanes(active) {
            let address = self.row(path, address)[lane];
            if address != 0 {
                let freed = self.context.port.free(address);
                self.check_free(path, lane, freed.map_err(|fault| fault.in_lane(lane))?)?;
            }
        }
        Ok(())
    }
}
