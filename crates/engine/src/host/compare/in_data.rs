//! Checks the containers in data sections that `--trim` has cleared.

use super::Comparison;
use crate::base::error::{Result, fail};
use crate::device::container::Container;
use crate::device::cuda::trim::{Trim, cleared_cubin};
use crate::host::Region;
use crate::host::links::Placed;
use kernpress_binary::Expected;

impl Comparison<'_> {
    /// Checks what the `new` container has made of the room of the `old`. Its images are compared like any others.
    pub(super) fn check_cleared(&self, new: &Container, old: &Container, trims: &[Trim]) -> Result<()> {
        let is_cleared = match (new, old) {
            _ if new.stored().len() != old.stored().len() => false,
            (Container::Fatbin(_), Container::Fatbin(old)) => {
                new.stored() == old.with_only(|position| trims[position].removal.is_none())
            }
            _ => {
                let expected = cleared_cubin(self.blame_old(old.read(false, self.work))?.get(0));
                expected.as_deref() == Some(new.read(false, self.work)?.get(0))
            }
        };
        if !is_cleared {
            fail!(
                Mismatch,
                "{}: it does not have the original's length, with zeros in place of the code",
                new.place()
            );
        }
        Ok(())
    }

    /// Leaves the room of each container that has lost an image to `check_cleared`. None may have moved.
    pub(super) fn expect_cleared(
        &self,
        expected: &mut Expected,
        region: &Region,
        old_region: &Region,
    ) -> Result<()> {
        let (Some(new), Some(old)) = (Placed::new(self.new, region), Placed::new(self.old, old_region))
        else {
            return Ok(());
        };
        let containers = self.new.containers_of(region).iter().zip(self.old.containers_of(old_region));
        for ((own, old_own), (addresses, room)) in
            containers.zip(new.containers.into_iter().zip(old.containers))
        {
            if own.images().len() == old_own.images().len() {
                continue;
            }
            if addresses.start != room.start {
                fail!(Mismatch, "{}: it does not have the original's address", own.place());
            }
            expected.cleared.push(room);
        }
        Ok(())
    }
}
