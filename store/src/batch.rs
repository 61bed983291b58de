//! Making an operation's accesses: one at a time on any store, or together on a built-in one.

use std::time::Duration;

use ghpace_core::{Access, Slot};

use crate::{Backend, Error};

/// A store that makes all of an operation's accesses in one transaction or round trip.
pub(crate) trait Batch: Backend {
    /// The accesses take effect in order.
    fn make_all(&self, accesses: Vec<Access<'_>>) -> Result<(), Error>;

    /// Gives each slot its record, if that takes no wait. Returns whether it has.
    fn read_at_once(&self, _: Vec<&mut Slot>) -> bool {
        false
    }
}

pub(crate) fn make_one(store: &dyn Backend, access: Access<'_>) -> Result<(), Error> {
    match access {
        Access::Read(slot) => store
            .read(slot.key())
            .map(|(found, clock)| drop(slot.apply(found.as_deref(), clock))),
        Access::Update(slot) => {
            let key = slot.key().to_owned();
            store.update(&key, &mut |found, clock| slot.apply(found, clock))
        }
        Access::Load(slot) => store
            .load(slot.key())
            .map(|found| drop(slot.apply(found.as_deref(), Duration::ZERO))),
        Access::Save { key, value, .. } => store.save(key, value),
    }
}
